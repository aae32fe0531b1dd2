# CaloArena with PostgreSQL, Redis and any number of workers: see docs/operating.md.
# Secrets and all other CALOARENA_* settings go in a file .env beside this one.

name: caloarena

x-caloarena: &caloarena
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-services: &services
  CALOARENA_HOME: /data
  CALOARENA_DATABASE_URL: postgresql://caloarena@postgres:5432/caloarena
  CALOARENA_BROKER_URL: redis://redis:6379/0
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 32}

services:
  # The web server and the workers each bring the database up to date as they start, one at a time.
  web:
    <<: *caloarena
    command: [caloarena, serve]
    environment:
      <<: *services
      CALOARENA_HOST: 0.0.0.0
      CALOARENA_PORT: "8000"
      CALOARENA_BASE_URL: ${CALOARENA_BASE_URL:-http://localhost:8000}
      CALOARENA_SECRET_KEY: ${CALOARENA_SECRET_KEY:?set it in .env, for example to the output of openssl rand -hex 32}
    ports:
      - ${WEB_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as r; r.urlopen(f"http://127.0.0.1:{os.environ['CALOARENA_PORT']}/readyz", timeout=10)
      interval: 15s
      timeout: 15s
      start_period: 60s

  worker:
    <<: *caloarena
    command: [caloarena, worker]
    environment:
      <<: *services
    healthcheck:
      test: [CMD, caloarena, worker, --check]
      interval: 60s
      timeout: 30s
      start_period: 60s

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: caloarena
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's first, temporary server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=caloarena]
      interval: 5s
      start_period: 60s

  # Only a doorbell, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  database:
