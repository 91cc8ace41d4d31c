services:
  rbfcast:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:${RBFCAST_PORT:-8000}:8000"
    environment:
      RBFCAST_WORKERS: ${RBFCAST_WORKERS:-}
    volumes:
      - data:/data

volumes:
  data:
