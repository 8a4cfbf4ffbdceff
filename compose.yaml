# docker compose run --rm forktale init
# docker compose up -d
# For PostgreSQL, see docs/operations.md.
services:
  forktale:
    build: .
    restart: unless-stopped
    init: true
    # Longer than operations.shutdown_seconds and the 4 s that follow it.
    stop_grace_period: 15s
    env_file:
      - path: .env
        required: false
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - state:/var/lib/forktale
    # With host = "0.0.0.0" under [web] or [metrics]:
    # ports: ["127.0.0.1:8377:8377", "127.0.0.1:9377:9377"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres:
        condition: service_healthy
        required: false

  postgres:
    profiles: [postgres]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: forktale
      # It refuses to start without one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=forktale]
      interval: 5s
      retries: 12

volumes:
  state:
  postgres:
