# compilewatch as a service. docs/operations.md says which variables to set.
services:
  compilewatch:
    build:
      context: ..
      dockerfile: docker/service.Dockerfile
      network: host
      args:
        BASE_IMAGE: ${SERVICE_BASE_IMAGE:-python:3.12-slim-bookworm}
        FTP_PROXY: ${PIP_INDEX_URL:-}  # service.Dockerfile says why
    image: compilewatch-service
    restart: unless-stopped
    init: true
    stop_grace_period: 45s
    # So that 127.0.0.1 is the host's loopback, and the rule on passwords means what it says.
    network_mode: host
    user: "${SERVICE_USER:?Set it to UID:GID of whoever owns the project}"
    group_add:
      - "${DOCKER_GID:?Set it to the group of /var/run/docker.sock}"
    working_dir: ${PROJECT:?Set it to the absolute path of the folder with compilewatch.toml}
    environment:
      HOME: /tmp
      COMPILEWATCH_CACHE: ${CACHE:?Set it to the absolute path of a folder for caches}
      PREFECT_API_AUTH_STRING:  # if it is not set, the password is in the project's .compilewatch/service/password
      HF_TOKEN:
      PIP_INDEX_URL:
      SSL_CERT_FILE:
    # The engine looks a stage's mounts up on the host, so each folder must have the same path in here.
    volumes:
      - type: bind
        source: ${PROJECT}
        target: ${PROJECT}
      - type: bind
        source: ${CACHE}
        target: ${CACHE}
      - /var/run/docker.sock:/var/run/docker.sock
    # On a host with GPUs, add this, so that the service sees them:
    # deploy:
    #   resources: { reservations: { devices: [{ driver: nvidia, count: all, capabilities: [gpu, utility] }] } }
