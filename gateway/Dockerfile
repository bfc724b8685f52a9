# docker build -f gateway/Dockerfile -t backstory-gateway:0.3.0 .
FROM python:3.12-slim-bookworm AS build
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[gateway,tracing]"

FROM python:3.12-slim-bookworm
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH BACKSTORY_HOST=0.0.0.0
RUN useradd --uid 10001 backstory
USER 10001
EXPOSE 8080 50051
CMD ["python", "-m", "backstory_gateway"]
