#!/usr/bin/env bash
# emulate-arm64.sh COMMAND...: runs the command, as root, while the kernel starts arm64 programs in
# QEMU. Under systemd, installing QEMU has arranged that; in a container it is arranged here.
set -euo pipefail

# Debian 12's QEMU can fork while a thread holds the lock of GLib's slice allocator, and the child
# then hangs (QEMU issue 285).
export G_SLICE=always-malloc

formats=/proc/sys/fs/binfmt_misc
if [[ -e $formats/qemu-aarch64 ]]; then exec "$@"; fi

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --mount sh -ec '
  if ! mount -t binfmt_misc binfmt_misc "$0"; then
    echo "emulate-arm64: this needs root, and a kernel with binfmt_misc" >&2
    exit 1
  fi
  test -e "$0/qemu-aarch64" || cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$0/register"
  exec "$@"' "$formats" "$@"
