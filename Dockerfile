# `docker build .` compiles the programs. To pack those that are built already, name their directory:
# --build-context=programs=DIR

# A vendor's library is loaded from the node, and may need a glibc as new as the node's.
ARG BASE=docker.io/library/debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY deploy/setup/install-packages.sh deploy/setup/
RUN deploy/setup/install-packages.sh product
COPY . .
RUN cmake --preset release -DBUILD_TESTING=OFF && \
    cmake --build build --parallel "$(nproc)" --target accelslice accelslice-sim && \
    cmake --install build --strip --prefix /installed

FROM scratch AS programs
COPY --from=build /installed/bin/ /

FROM ${BASE}
RUN apt-get -qq update && \
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends libcurl4t64 \
      libevent-extra-2.1-7t64 libevent-pthreads-2.1-7t64 libprometheus-cpp-core1.0 mount && \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/* /var/log/*

# Ascend's library runs these to find its cards. Without mount it takes the container for bare metal,
# and misses the cards of a virtual machine.
RUN for program in /bin/sh /usr/bin/awk /usr/bin/cut /usr/bin/find /usr/bin/grep /usr/bin/mount; do \
      test -x "$program" || { echo "the image lacks $program" >&2; exit 1; }; \
    done

# Ascend's library reads this to make or destroy a vNPU, and cannot create it on a read-only root.
RUN echo vnpu_config_recover:disable >/etc/vnpu.cfg

COPY deploy/image/host-paths /usr/share/accelslice/
RUN grep ^/ /usr/share/accelslice/host-paths | while read -r path; do \
      mkdir -p "/host${path%/*}" && ln -s "/host/proc/1/root$path" "/host$path" || exit; \
    done

COPY --from=programs /accelslice /accelslice-sim /usr/bin/
# Fails if they need a library that the image lacks.
RUN accelslice --version && accelslice-sim --help >/dev/null

# The chart mounts the node's /usr/local, whose programs must not stand in for these.
ENV PATH=/usr/sbin:/usr/bin
ENTRYPOINT ["accelslice"]
CMD ["serve"]
