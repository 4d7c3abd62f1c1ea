#!/usr/bin/env bash
# tests/gpu/run.sh [PYTEST_ARG...]: runs the tests in a mount namespace of their own, as root. There
# /dev is a copy, because NVIDIA's libraries make device nodes.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then exec unshare --mount "$0" --inside "$@"; fi
shift

dev=$(mktemp -d)
mount -t tmpfs -o mode=755 none "$dev"
shopt -s nullglob
cp -a /dev/{null,zero,random,urandom,fd,stdin,stdout,stderr} /dev/nvidia* "$dev"
mkdir -m 1777 "$dev/shm"
mount --move "$dev" /dev
rmdir "$dev"

exec python3 -B -m pytest --verbose -rsP --tb=short -p no:cacheprovider "$(dirname "$0")" "$@"
