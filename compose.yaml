# PostgreSQL and two servers. docs/deployment.md has the steps.
x-server: &server
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    database:
      condition: service_healthy
  environment:
    SOLVI_WORKSPACE: postgresql://solvi@database/solvi
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    SOLVI_PUBLIC_URL: ${SOLVI_PUBLIC_URL:-}
    # A variable without a value is passed on from .env or the shell, if it is set there.
    SOLVI_OIDC_ISSUER:
    SOLVI_OIDC_CLIENT_ID:
    SOLVI_OIDC_CLIENT_SECRET:
    SOLVI_ENCODER:
    DECISION_BACKEND:
    DECISION_BASE_URL:
    DECISION_API_KEY:
    DECISION_MODEL:
    DECISION_MODE:
    DECISION_SAMPLES:
    DECISION_TEMPERATURE:
    DECISION_MAX_TOKENS:
    DECISION_TIMEOUT:
    DECISION_RETRIES:
    DECISION_CONCURRENCY:
    DECISION_PRICE:
    DECISION_BUDGET:
    DECISION_TOKEN_BUDGET:
    DECISION_NEEDLE_GENERATION:
    DECISION_LAYA_MODEL:
    DECISION_LAYA_WARMUP:
    DECISION_LOG:
  volumes:
    - state:/data # the signing key and the latest checkpoint

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: solvi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
      POSTGRES_INITDB_ARGS: --encoding UTF8 --data-checksums
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, solvi]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data
  one:
    <<: *server
    ports: ["127.0.0.1:8001:8000"]
  two:
    <<: *server
    ports: ["127.0.0.1:8002:8000"]

volumes:
  database:
  state:
