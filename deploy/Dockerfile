# From the repository's root: docker build -f deploy/Dockerfile -t framelore .
FROM python:3.11-slim-bookworm AS build

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/framelore/bin:$PATH
WORKDIR /source

# PyTorch comes first and by itself. Otherwise pip would take the build with 4 GB of CUDA libraries.
COPY constraints.txt .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/framelore \
    && pip install --index-url "$TORCH_INDEX" --constraint constraints.txt torch torchvision

ARG EXTRAS=pages
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends libsrt1.5-gnutls tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home framelore \
    && install -d -o framelore -g framelore /data /models
COPY --from=build /opt/framelore /opt/framelore

# Every library keeps its downloads under XDG_CACHE_HOME.
ENV PATH=/opt/framelore/bin:$PATH \
    XDG_CACHE_HOME=/models \
    FRAMELORE_DATA=/data \
    FRAMELORE_HOST=0.0.0.0 \
    FRAMELORE_PORT=8420

USER 10001
WORKDIR /home/framelore
VOLUME ["/data", "/models"]
EXPOSE 8420
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['FRAMELORE_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "framelore"]
CMD ["serve"]
