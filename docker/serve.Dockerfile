# Build from the repository's root: docker build -f docker/serve.Dockerfile .
# The full image has the compiler that pyjpegls needs.
FROM python:3.14 AS build
# "registry" follows an MLflow alias. "registry,explain" adds attention maps, and torch with them.
ARG EXTRAS=registry
COPY . /source
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.14-slim
COPY --from=build /opt/venv /opt/venv
RUN useradd --create-home --uid 1000 lesionboard
USER 1000
WORKDIR /home/lesionboard
ENV PATH=/opt/venv/bin:$PATH
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["lesionboard", "serve", "--host", "0.0.0.0"]
CMD ["/model"]
