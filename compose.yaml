# Backstory on one Docker host. It reads four secrets from .env: see docs/operations.md.
name: backstory

x-service: &service
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    start_period: 10m

x-settings: &settings
  BACKSTORY_HOST: 0.0.0.0
  BACKSTORY_PEER_TOKEN: ${PEER_TOKEN:?set it in .env}
  BACKSTORY_INFERENCE_ADDRESS: inference:50051
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

services:
  gateway:
    <<: *service
    image: backstory-gateway:0.3.0
    build: {context: ., dockerfile: gateway/Dockerfile}
    command: [python, -m, backstory_gateway]
    environment:
      <<: *settings
      BACKSTORY_API_KEYS: default:${API_KEY:?set it in .env}
      BACKSTORY_MEMORY_ADDRESS: memory:50051
    # Plain text, so for this host only. Put a proxy with TLS in front, or set BACKSTORY_TLS_CERT.
    ports: [127.0.0.1:8080:8080, 127.0.0.1:50051:50051]
    # Also the order of a stop: running turns end before memory and the model do.
    depends_on: [memory, inference]

  memory:
    <<: *service
    image: backstory-memory:0.3.0
    build: {context: ., dockerfile: memory_service/Dockerfile}
    command: [python, -m, backstory_memory]
    environment:
      <<: *settings
      BACKSTORY_DATABASE_URL: postgresql://backstory:${POSTGRES_PASSWORD:?set it in .env}@postgres/backstory
      BACKSTORY_SERVER_KEY: ${SERVER_KEY:?set it in .env}
    volumes: [memory-cache:/cache]
    depends_on:
      postgres: {condition: service_healthy}

  inference:
    <<: *service
    image: backstory-inference:0.3.0-cpu
    build: {context: ., dockerfile: inference_service/Dockerfile, target: cpu}
    command: [python, -m, backstory_inference]
    environment:
      <<: *settings
      BACKSTORY_MODEL: ${MODEL:-Qwen/Qwen2.5-1.5B-Instruct-GGUF}
    volumes: [models:/cache]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    # A failed statement, and an error's detail, may quote what a user wrote.
    command: [postgres, --log_min_error_statement=panic, --log_error_verbosity=terse]
    environment:
      POSTGRES_USER: backstory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, backstory]
      interval: 2s
      retries: 60

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.compose.yml, --storage.tsdb.path=/prometheus]
    volumes: [./monitoring:/etc/prometheus:ro, prometheus:/prometheus]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    ports: [127.0.0.1:3000:3000]
    volumes:
      - ./monitoring/grafana/datasource.yml:/etc/grafana/provisioning/datasources/backstory.yml:ro
      - ./monitoring/grafana/provider.yml:/etc/grafana/provisioning/dashboards/backstory.yml:ro
      - ./monitoring/grafana/dashboard.json:/etc/grafana/dashboards/backstory.json:ro

volumes:
  memory-cache:
  models:
  postgres:
  prometheus:
