# For a Citus cluster that you already run. The Secret holds its coordinator's URL.
database:
  secret: backstory-citus
memory:
  # Each has up to 10 connections to the coordinator, and each of those one to every worker.
  replicas: {min: 3, max: 16}
