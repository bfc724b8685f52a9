# docker build -f memory_service/Dockerfile -t backstory-memory:0.3.0 .
FROM python:3.12-slim-bookworm AS build
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[memory,tracing]"

FROM python:3.12-slim-bookworm
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH BACKSTORY_HOST=0.0.0.0
# The default embedder is part of the image, so that a new replica never waits for the hub.
# For another one, set HF_HOME=/cache/huggingface.
ENV HF_HOME=/opt/huggingface BACKSTORY_CACHE_DIR=/cache TIKTOKEN_CACHE_DIR=/cache/tiktoken
RUN python -c "from backstory_memory.models.embedder import Embedder; \
from backstory_memory.recall.settings import RetrievalSettings; \
Embedder(RetrievalSettings.load().embedding_model)"
RUN chmod -R a+rX /opt/huggingface && install -d -o 10001 -g 10001 /cache
RUN useradd --uid 10001 backstory
USER 10001
EXPOSE 8080 50051
CMD ["python", "-m", "backstory_memory"]
