# Build from the repository's root: docker build -f docker/train.Dockerfile .
FROM python:3.14-slim
# DVC needs git, LightGBM needs OpenMP, and pyjpegls is compiled.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends g++ git libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[train]" \
    && useradd --create-home --uid 1000 lesionboard
USER 1000
WORKDIR /work
ENTRYPOINT ["lesionboard"]
