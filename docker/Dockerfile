# The image in which stages run. It holds packages only: stage code and models are mounted, so that an image is
# rebuilt only when its requirements change. compilewatch builds it, from a context that it fills:
#   uv, ca.crt         the installer, and the host's certificates
#   requirements.txt   exact versions
#   wheels/            local wheels among them
#   index.env          the index settings. They may hold a password, so they stay out of the final image.

ARG DEVICE=cpu
ARG BASE_IMAGE=default-${DEVICE}

FROM python:3.12-slim-bookworm AS default-cpu
FROM nvidia/cuda:13.0.2-devel-ubuntu24.04 AS default-cuda

FROM ${BASE_IMAGE} AS system
