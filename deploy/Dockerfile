# From the repository's root: docker build -f deploy/Dockerfile -t irisgrid .
FROM python:3.11-slim-bookworm

# Compose's health check uses wget.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends wget \
 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /source/
COPY cluster /source/cluster
COPY irisgrid /source/irisgrid
COPY scheduler /source/scheduler
COPY workers /source/workers
# Ray's `default` extra has the agent that answers KubeRay's probes.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir "/source[mosip]" "ray[default]" \
 && useradd --create-home --uid 1000 irisgrid

USER 1000
WORKDIR /home/irisgrid
# With this file in its home, Ray does not ask which cloud it is on.
RUN echo '{}' > ray_bootstrap_config.yaml
# Kernels are compiled for the processor that they run on, so not while the image is built.
ENV NUMBA_CACHE_DIR=/home/irisgrid/kernels
ENTRYPOINT ["irisgrid"]
CMD ["--help"]
