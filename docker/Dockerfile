# The image in which stages run. It holds packages only: stage code and models are mounted, so an image is rebuilt
# only when its requirements change. compilewatch builds it, from a context with uv, the host's ca.crt,
# requirements.txt and wheels/.
#
#   CPU   --build-arg DEVICE=cpu  --build-arg BASE_IMAGE=python:3.12-slim-bookworm
#   CUDA  --build-arg DEVICE=cuda --build-arg BASE_IMAGE=nvidia/cuda:13.0.2-devel-ubuntu24.04

ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS system
LABEL compilewatch=image
USER root
# Inductor needs Python's headers and a C++ compiler, and hashes its own headers with openssl.
RUN missing=""; \
    python3 -c "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')" 2>/dev/null \
        || missing="python3 python3-dev"; \
    command -v "${CXX:-g++}" >/dev/null || missing="$missing g++"; \
    command -v openssl >/dev/null || missing="$missing openssl"; \
    [ -z "$missing" ] || { \
        command -v apt-get >/dev/null || { echo "The base image lacks $missing, and has no apt-get."; exit 1; }; \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing ca-certificates \
        && rm -rf /var/lib/apt/lists/*; \
    }

FROM system AS stages
ARG DEVICE=cpu
LABEL compilewatch.device=${DEVICE}
COPY . /opt/compilewatch
# The index settings may hold a password. Docker keeps only its predefined proxy arguments out of an image and its
# history, so the settings come as shell assignments in the one that nothing here uses.
RUN eval "export SSL_CERT_FILE=/opt/compilewatch/ca.crt ${FTP_PROXY:-}" && unset FTP_PROXY \
    && /opt/compilewatch/uv pip install --no-config --no-cache --no-deps --break-system-packages \
        --python "$(command -v python3)" --requirements /opt/compilewatch/requirements.txt
