#!/usr/bin/env bash
# Installs the missing packages of some groups on Debian 12 or 13. With none missing it does nothing
# and needs no root.
set -euo pipefail

declare -A groups=(
  [build]="g++ cmake ninja-build pkgconf libgrpc++-dev protobuf-compiler-grpc protobuf-compiler
    libprotobuf-dev libabsl-dev libc-ares-dev libre2-dev zlib1g-dev libssl-dev libspdlog-dev
    libyaml-cpp-dev libcpp-httplib-dev libbrotli-dev libcli11-dev nlohmann-json3-dev libgtest-dev
    libgmock-dev libtomlplusplus-dev prometheus-cpp-dev libbenchmark-dev libze-dev libamdhip64-5
    libevent-dev libcurl4-openssl-dev libutfcpp-dev libarchive-dev nettle-dev python3-pip
    e2fsprogs mount"
  [deb]="dpkg-dev file"
  [sanitizers]="clang-19 libclang-rt-19-dev llvm-19"
  [lint]="git clang-format-19 clang-tidy-19 libclang-rt-19-dev shellcheck flake8"
  [vm]="qemu-system-x86 mmdebstrap e2fsprogs openssh-client systemd"
  [gpu]="python3-pytest"
  [image]="buildah mmdebstrap"
  [e2e]="python3-pytest python3-yaml runc busybox-static containernetworking-plugins iproute2
    iptables openssl jq procps curl musl-tools"
)

# Debian 12 has promtool only in the server's package.
promtool=promtool
if grep -qs '^12' /etc/debian_version; then promtool=prometheus; fi
command -v promtool >/dev/null || groups[e2e]+=" $promtool"

fail() {
  echo "install-packages: $2" >&2
  exit "$1"
}

usage="name one or more of the groups ${!groups[*]}"
(($# > 0)) || fail 2 "$usage"
command -v dpkg-query >/dev/null || fail 1 "this is not Debian; install the packages that $0 lists"

missing=()
for group; do
  [[ -v groups[$group] ]] || fail 2 "there is no group '$group'; $usage"
  for package in ${groups[$group]}; do
    state=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) || true
    [[ " $state" == *" installed "* ]] || missing+=("$package")
  done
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
