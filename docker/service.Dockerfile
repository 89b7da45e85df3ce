# The image of the service itself, for compose.yaml. It has no torch: stages run in containers of their own.

ARG BASE_IMAGE=python:3.12-slim-bookworm
FROM ${BASE_IMAGE}
LABEL compilewatch=service
USER root
# git tells which revision of the models a run measured.
RUN missing="git tzdata"; \
    python3 -c "import ensurepip" 2>/dev/null || missing="$missing python3-venv"; \
    apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/compilewatch/source
# The package index's URL may hold a password. Docker keeps only its predefined proxy arguments out of an image's
# history, so the URL comes in the one that nothing here uses.
# Behind a proxy with its own certificates, put their bundle beside this file as ca.crt.
RUN INDEX_URL="${FTP_PROXY:-}" && unset FTP_PROXY && cd /opt/compilewatch/source \
    && { [ ! -f docker/ca.crt ] || export SSL_CERT_FILE="$PWD/docker/ca.crt" PIP_CERT="$PWD/docker/ca.crt"; } \
    && { [ -z "$INDEX_URL" ] || export PIP_INDEX_URL="$INDEX_URL" UV_DEFAULT_INDEX="$INDEX_URL"; } \
    && python3 -m venv /opt/compilewatch/venv \
    && /opt/compilewatch/venv/bin/pip install --quiet --no-cache-dir --constraint constraints.txt uv \
    && printf 'torch\n' > /tmp/left-out \
    && /opt/compilewatch/venv/bin/uv pip install --quiet --no-cache --compile-bytecode \
        --python /opt/compilewatch/venv/bin/python --constraints constraints.txt --excludes /tmp/left-out . \
    && ln -s /opt/compilewatch/venv/bin/compilewatch /usr/local/bin/compilewatch

ENTRYPOINT ["compilewatch"]
CMD ["serve"]
