# SPDX-License-Identifier: MIT
# From the top of the source tree:
#   docker build -f deploy/kubernetes/Dockerfile -t rmtool:0.1.0 .
# The image has nothing of NVIDIA's; the container runtime adds the device nodes and NVML.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    gcc libc6-dev make meson ninja-build pkg-config python3 \
    libsmartcols-dev libexpat1-dev libjson-c-dev zlib1g-dev \
    libmicrohttpd-dev libcurl4-openssl-dev libinih-dev libnghttp2-dev libgnutls28-dev
COPY . /source
RUN make -C /source install BUILD=/build PREFIX=/opt/rmtool \
    OPTIONS='-Dauto_features=enabled -Dtop=disabled -Ddisk=disabled'

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends \
    libsmartcols1 libexpat1 libjson-c5 zlib1g libmicrohttpd12 libcurl4 libinih1 \
    libnghttp2-14 libgnutls30 ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/rmtool /usr/local
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=utility
USER 65534:65534
EXPOSE 9400
ENTRYPOINT ["rmtool"]
CMD ["serve", "--listen=:9400"]
