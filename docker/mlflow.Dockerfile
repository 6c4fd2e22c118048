FROM python:3.14-slim
COPY constraints.txt /constraints.txt
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /constraints.txt mlflow "psycopg[binary]" \
    && useradd --create-home --uid 1000 mlflow \
    && install -d -o mlflow /artifacts
USER 1000
WORKDIR /home/mlflow
ENV MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
ENTRYPOINT ["mlflow", "server", "--host", "0.0.0.0", "--artifacts-destination", "/artifacts"]
