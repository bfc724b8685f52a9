# docker build -f inference_service/Dockerfile --target cpu -t backstory-inference:0.3.0-cpu .
# The other targets are `cuda`, and `upstream`, which has no llama.cpp and compiles nothing.
ARG CUDA_VERSION=12.8.1

FROM python:3.12-slim-bookworm AS build-upstream
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[inference,tracing]"

FROM python:3.12-bookworm AS build-cpu
RUN python -m venv /opt/venv
# For any CPU with AVX2, and not only the one that builds the image.
ENV PATH=/opt/venv/bin:$PATH CMAKE_ARGS=-DGGML_NATIVE=OFF
WORKDIR /src
# Only what the compilation needs, so that a change to the code doesn't repeat it.
COPY pyproject.toml ./
COPY scripts scripts
COPY backstory/paths.py backstory/
RUN python -m scripts.install_llama
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[inference,llama,tracing]"

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build-cuda
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH CMAKE_ARGS=-DGGML_NATIVE=OFF
WORKDIR /src
COPY pyproject.toml ./
COPY scripts scripts
COPY backstory/paths.py backstory/
RUN python -m scripts.install_llama --cuda
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[inference,llama,tracing]"

FROM nvidia/cuda:${CUDA_VERSION}-runtime-ubuntu24.04 AS cuda
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libgomp1 python3 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 backstory && install -d -o 10001 -g 10001 /cache
COPY --from=build-cuda /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH BACKSTORY_HOST=0.0.0.0
ENV BACKSTORY_CACHE_DIR=/cache HF_HOME=/cache/huggingface
USER 10001
EXPOSE 8080 50051
CMD ["python", "-m", "backstory_inference"]

FROM python:3.12-slim-bookworm AS slim
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 backstory && install -d -o 10001 -g 10001 /cache
ENV PATH=/opt/venv/bin:$PATH BACKSTORY_HOST=0.0.0.0
ENV BACKSTORY_CACHE_DIR=/cache HF_HOME=/cache/huggingface
USER 10001
EXPOSE 8080 50051
CMD ["python", "-m", "backstory_inference"]

FROM slim AS upstream
COPY --from=build-upstream /opt/venv /opt/venv

FROM slim AS cpu
COPY --from=build-cpu /opt/venv /opt/venv
