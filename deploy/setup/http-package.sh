#!/usr/bin/env bash
# Prints the Debian package of httplib. The program loads it late, so ldd does not show it.
set -euo pipefail

library=$(realpath "$(pkgconf --variable=libdir cpp-httplib)/libcpp-httplib.so")
dpkg-query --search "$library" | cut -d: -f1
