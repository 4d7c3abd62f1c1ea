#!/usr/bin/env bash
# install-packages.sh [--list] GROUP...: installs the missing packages of those groups on Debian 12 or
# 13, or on Ubuntu. With none missing it does nothing and needs no root. --list only prints them all.
set -euo pipefail

fail() {
  echo "install-packages: $2" >&2
  exit "$1"
}

tools="g++ cmake ninja-build pkgconf protobuf-compiler protobuf-compiler-grpc"
libraries="libgrpc++-dev libprotobuf-dev libabsl-dev libc-ares-dev libre2-dev zlib1g-dev libssl-dev
  libspdlog-dev libyaml-cpp-dev libcpp-httplib-dev libbrotli-dev libcli11-dev nlohmann-json3-dev
  libtomlplusplus-dev prometheus-cpp-dev libevent-dev libcurl4-openssl-dev libutfcpp-dev
  libarchive-dev nettle-dev"
for_tests="libgtest-dev libgmock-dev libbenchmark-dev libamdhip64-5 binutils e2fsprogs mount"

command -v apt-get >/dev/null || fail 1 "make installs packages only on Debian and Ubuntu.
To build the image on any system, run: docker build --tag=accelslice .
To build on this Linux, install its counterparts of
  $tools
  $libraries
and run: cmake --preset release -DBUILD_TESTING=OFF && cmake --build build"

declare -A groups=(
  [product]="$tools $libraries"
  [build]="$tools $libraries $for_tests python3-pip debian-archive-keyring"
  [cross]="$tools g++-aarch64-linux-gnu qemu-user-static python3-pip"
  [sysroot]="$libraries $for_tests"
  [deb]="dpkg-dev file"
  [sanitizers]="clang-19 libclang-rt-19-dev llvm-19"
  [lint]="git clang-format-19 clang-tidy-22 libclang-rt-22-dev shellcheck flake8"
  [vm]="qemu-system-x86 mmdebstrap e2fsprogs openssh-client systemd"
  [gpu]="python3-pytest"
  [image]="buildah mmdebstrap debian-archive-keyring"
  [e2e]="python3-pytest python3-yaml runc busybox-static containernetworking-plugins iproute2
    iptables openssl jq procps curl musl-tools"
)

# Debian 12 has promtool only in the server's package.
promtool=promtool
if grep -qs '^12' /etc/debian_version; then promtool=prometheus; fi
command -v promtool >/dev/null || groups[e2e]+=" $promtool"

# Level Zero is packaged for no other CPU.
if [[ $(dpkg --print-architecture) == amd64 ]]; then groups[build]+=" libze-dev"; fi

list=false
if [[ ${1-} == --list ]]; then list=true && shift; fi
usage="name one or more of the groups ${!groups[*]}"
(($# > 0)) || fail 2 "$usage"

wanted=()
for group; do
  [[ -v groups[$group] ]] || fail 2 "there is no group '$group'; $usage"
  for package in ${groups[$group]}; do wanted+=("$package"); done
done
if $list; then echo "${wanted[*]}" && exit; fi

missing=()
for package in "${wanted[@]}"; do
  state=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) || true
  [[ " $state" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
  command -v sudo >/dev/null || fail 1 "there is no sudo; as root, run: apt-get install ${missing[*]}"
  as_root=(sudo)
fi
echo "Installing ${missing[*]}"
if [[ " ${missing[*]} " == *" prometheus "* && -d /run/systemd/system ]]; then
  echo "Masking prometheus.service, so that installing promtool starts no server"
  "${as_root[@]}" systemctl mask prometheus.service
fi
"${as_root[@]}" "${apt[@]}" update
"${as_root[@]}" "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
