# Makes `postgres` a Citus coordinator with two workers: see docs/postgres.md.
#
#   docker compose --file compose.yaml --file compose.citus.yaml up --build

x-node: &node
  image: backstory-citus:14
  build:
    dockerfile_inline: |
      FROM citusdata/citus:14.0
      RUN apt-get update && apt-get install --yes postgresql-$${PG_MAJOR}-pgvector
  restart: unless-stopped
  command:
    - postgres
    - --shared_preload_libraries=citus
    # Lets shards move while they are written to.
    - --wal_level=logical
    - --citus.node_conninfo=sslmode=prefer
    - --max_connections=200
    # A failed statement, and an error's detail, may quote what a user wrote.
    - --log_min_error_statement=panic
    - --log_error_verbosity=terse
  environment: &login
    POSTGRES_USER: backstory
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    # With this the nodes log in to each other.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, backstory]
    interval: 2s
    retries: 60

services:
  postgres: *node
  worker-1:
    <<: *node
    volumes: [worker-1:/var/lib/postgresql]
  worker-2:
    <<: *node
    volumes: [worker-2:/var/lib/postgresql]

  # Joins the nodes, and exits. It is safe to repeat.
  cluster:
    image: backstory-citus:14
    environment: *login
    entrypoint: [sh, -euc]
    command:
      - |
        psql --host postgres --username backstory --set ON_ERROR_STOP=on <<SQL
        CREATE EXTENSION IF NOT EXISTS citus;
        SELECT citus_set_coordinator_host('postgres', 5432);
        SELECT citus_add_node('worker-1', 5432), citus_add_node('worker-2', 5432);
        SELECT 'CREATE ROLE backstory_service' WHERE to_regrole('backstory_service') IS NULL \gexec
        ALTER ROLE backstory_service LOGIN PASSWORD '$${PGPASSWORD}';
        SQL
    depends_on:
      postgres: {condition: service_healthy}
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}

  memory:
    depends_on:
      cluster: {condition: service_completed_successfully}

volumes:
  worker-1:
  worker-2:
