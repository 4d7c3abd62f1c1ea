#!/usr/bin/env bash
# tests/install-nvidia.sh DIR CPU: unpacks NVIDIA's own headers and libraries for x86_64 or aarch64
# into DIR/include and DIR/lib. The build runs it for the tests that need them. They are proprietary,
# so nothing shipped uses them. It needs no root, and changes nothing outside DIR.
set -euo pipefail

wheels=(nvidia-nvml-dev==13.4.92 nvidia-cuda-runtime==13.5.37 nvidia-cuda-runtime-cu12==12.9.79
  nvidia-cuda-runtime-cu11==11.8.89)
# Debian keeps only the last version of a driver series.
release=bookworm
debs=('libcuda1=535.*' 'libnvidia-ml1=535.*')
declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)

target=$(realpath --canonicalize-missing "${1:?name the directory to fill}")
cpu=${2:?name the CPU}
fetch=$(realpath "$(dirname "$0")/../deploy/setup/fetch-packages.sh")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
  --platform="manylinux2014_$cpu" "${wheels[@]}"
for wheel in *.whl; do python3 -m zipfile --extract "$wheel" .; done
"$fetch" "$release" non-free "${debian_name[$cpu]}" download "${debs[@]}"
for deb in *.deb; do dpkg-deb --extract "$deb" .; done

mkdir -p "$target"/{include,lib}
cp nvidia/cu13/include/{cuda,nvml}.h "$target/include/"
cp nvidia/*/lib/libcudart.so.* nvidia/cuda_runtime/lib/libcudart_static.a \
  usr/lib/*/nvidia/current/lib{cuda,nvidia-ml}.so.1 "$target/lib/"
