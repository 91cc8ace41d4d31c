# `docker compose up --scale worker=3` for more fits at once; `docker compose exec api rbfcast key` for the key.
x-rbfcast: &rbfcast
  build: .
  init: true
  read_only: true
  restart: unless-stopped
  environment: &settings
    RBFCAST_DATABASE_URL: postgresql://rbfcast@database/rbfcast
    PGPASSWORD: ${POSTGRES_PASSWORD:-rbfcast}
    RBFCAST_API_KEY: ${RBFCAST_API_KEY:-}
    RBFCAST_WORKERS: ${RBFCAST_WORKERS:-2}
  depends_on:
    database:
      condition: service_healthy

services:
  api:
    <<: *rbfcast
    command: [serve, --workers, "0"]
    environment:
      <<: *settings
      # Only here, since the workers reach no other network. The API delivers their events too.
      RBFCAST_WEBHOOK_URL: ${RBFCAST_WEBHOOK_URL:-}
      RBFCAST_WEBHOOK_SECRET: ${RBFCAST_WEBHOOK_SECRET:-}
    ports:
      - "127.0.0.1:${RBFCAST_PORT:-8000}:8000"
    networks: [default, private]

  worker:
    <<: *rbfcast
    command: [worker]
    healthcheck:
      disable: true  # the image's check is the API's; /health there counts live workers
    networks: [private]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rbfcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-rbfcast}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rbfcast]
      interval: 2s
      retries: 60
    volumes:
      - database:/var/lib/postgresql/data
    networks: [private]

networks:
  private:
    internal: true

volumes:
  database:
