#!/usr/bin/env bash
# runtime-packages.sh PROGRAM...: prints the Debian packages of the libraries that they load.
set -euo pipefail

# dpkg knows a library under /lib or /usr/lib, depending on the release, hence the pattern.
ldd "$@" | awk '$2 == "=>" { sub("^(/usr)?", "*", $3); print $3 }' | sort -u |
  xargs dpkg-query --search | cut -d: -f1 | sort -u | paste -sd' '
