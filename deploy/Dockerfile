# From the project's root: docker build -f deploy/Dockerfile -t stream-iforest:0.2.0 .

# Kernels are compiled for one level of processor, so every node finds them in the cache.
FROM python:3.11-slim AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx2,+bmi2,+crc32,+fma

FROM python:3.11-slim AS arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=+neon

FROM $TARGETARCH AS base
ENV PATH=/opt/stream-iforest/bin:$PATH NUMBA_CACHE_DIR=/opt/stream-iforest/kernels

FROM base AS build
COPY pyproject.toml README.md LICENSE /source/
COPY stream_iforest /source/stream_iforest
RUN python -m venv /opt/stream-iforest && /opt/stream-iforest/bin/pip install --no-cache-dir "/source[apprise]"
RUN stream-iforest compile

FROM base
COPY --from=build /opt/stream-iforest /opt/stream-iforest
RUN useradd --uid 10001 --create-home detector
USER 10001
WORKDIR /home/detector

EXPOSE 9464 8464
ENTRYPOINT ["stream-iforest"]
CMD ["--help"]
