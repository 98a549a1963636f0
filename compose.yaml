# PostgreSQL, a server and two workers. docs/operations.md says how to start them.
x-habilitalo: &habilitalo
  build: .
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://habilitalo:${POSTGRES_PASSWORD:?}@database/habilitalo
    HABILITALO_SECRET_KEY: ${HABILITALO_SECRET_KEY:?}
  volumes: ["${PROJECT:-.}:/project:ro"]
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: habilitalo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: pg_isready --host 127.0.0.1 --username habilitalo
      interval: 2s
      retries: 30

  migrate:
    <<: *habilitalo
    command: migrate
    restart: "no"
    depends_on:
      database: { condition: service_healthy }

  web:
    <<: *habilitalo
    command: serve --no-workers --listen 0.0.0.0:8080
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *habilitalo
    command: worker
    stop_grace_period: 1m
    deploy: { replicas: 2 }

volumes:
  database:
