#!/usr/bin/env bash
# tests/in-sysroot.sh SYSROOT COMMAND...: runs a cross-compiled test, as root, with the sysroot's /usr
# in place of this machine's. The shell, loader and ldconfig that it meets are then of its own CPU.
set -euo pipefail

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --mount sh -ec '
  mount --bind "$0/etc/ld.so.cache" /etc/ld.so.cache
  mount --bind "$0/usr" /usr
  exec "$@"' "$@"
