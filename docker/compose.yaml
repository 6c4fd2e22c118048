# See docs/serving.md. Ports are published on loopback only: MLflow has no login.
name: lesionboard
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, mlflow]
      interval: 5s
    restart: unless-stopped

  mlflow:
    build: {context: .., dockerfile: docker/mlflow.Dockerfile}
    command: [--backend-store-uri, "postgresql+psycopg://mlflow@postgres/mlflow", --workers, "2"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
    volumes: [artifacts:/artifacts]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  api:
    build: {context: .., dockerfile: docker/serve.Dockerfile}
    command: ["models:/${MODEL_NAME:?name the study to serve}@champion"]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      LESIONBOARD_API_KEY: ${LESIONBOARD_API_KEY:?choose an API key}
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      mlflow: {condition: service_healthy}
    restart: unless-stopped  # it exits until there is a champion

  train:
    profiles: [train]
    build: {context: .., dockerfile: docker/train.Dockerfile}
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes: ["${STUDIES:-../demo}:/work"]
    depends_on:
      mlflow: {condition: service_healthy}

volumes:
  database:
  artifacts:
