#!/usr/bin/env bash
# tests/install-nvidia.sh DIR: unpacks NVIDIA's own headers and libraries into DIR/include and DIR/lib.
# The build runs it for the tests that need them. They are proprietary, so nothing shipped uses them.
# It needs no root, and changes nothing outside DIR.
set -euo pipefail

wheels=(nvidia-nvml-dev==13.4.92 nvidia-cuda-runtime==13.5.37 nvidia-cuda-runtime-cu12==12.9.79
  nvidia-cuda-runtime-cu11==11.8.89)
# Debian keeps only the last version of a driver series.
release=bookworm
debs=('libcuda1=535.*' 'libnvidia-ml1=535.*')

target=$(realpath --canonicalize-missing "${1:?name the directory to fill}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: "${wheels[@]}"
for wheel in *.whl; do python3 -m zipfile --extract "$wheel" .; done

# The driver is in non-free, which the host's own sources need not list.
# shellcheck disable=SC2016 # apt expands these
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
  awk '$1 ~ /^(bookworm|trixie|stable)$/ && $2 ~ /\/debian/ && !found++ { print $2 }')
: "${mirror:?apt knows no Debian mirror to fetch the driver from}"
mkdir -p lists/partial parts
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release non-free" >list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/list" -o "Dir::Etc::SourceParts=$PWD/parts"
  -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download "${debs[@]}"
for deb in *.deb; do dpkg-deb --extract "$deb" .; done

mkdir -p "$target"/{include,lib}
cp nvidia/cu13/include/{cuda,nvml}.h "$target/include/"
cp nvidia/*/lib/libcudart.so.* nvidia/cuda_runtime/lib/libcudart_static.a \
  usr/lib/*/nvidia/current/lib{cuda,nvidia-ml}.so.1 "$target/lib/"
