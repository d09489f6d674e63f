# The HTTP server, on the CPU, for linux/amd64 and linux/arm64. See docs/how-to/serve.md.
FROM python:3.12-slim AS base
# The image runs on other processors than the one that builds it, so its kernels must suit them all.
ENV PATH=/opt/edge-decode/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/edge-decode \
    && /opt/edge-decode/bin/pip install --no-cache-dir --only-binary :all: \
        --constraint requirements-dev.txt ".[cpu,server]" \
    && edge-decode cache-kernels

FROM base
COPY --from=build /opt/edge-decode /opt/edge-decode
USER 65532:65532
EXPOSE 8000
HEALTHCHECK --start-period=60s --timeout=10s \
    CMD ["python", "-c", "import urllib.request as it; it.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["edge-decode", "serve", "/bundle", "--host", "0.0.0.0"]
