#!/usr/bin/env bash
# tests/bench/limiter.sh BUILD_DIR: the CPU time that the limiter adds to a call, as medians of five.
set -euo pipefail

container=$(mktemp -d)
trap 'rm -r "$container"' EXIT
cp "$1/backends/limiter/liblimiter.so" "$container/"
echo $((1 << 30)) >"$container/limit"
truncate --size=8192 "$container/counters"

measure() {
  env "${@:2}" "$1/tests/bin/limiter_bench" --benchmark_repetitions=5 --benchmark_min_time=0.2 \
    --benchmark_format=csv 2>/dev/null | awk -F, '/_median/ { gsub(/"|_median/, ""); print $1, $4 }'
}

plain=$(measure "$1")
limited=$(measure "$1" "LD_PRELOAD=$container/liblimiter.so")
printf '%-14s %10s %10s %10s\n' "call, ns" plain limited added
paste -d' ' <(echo "$plain") <(echo "$limited") |
  awk '{ printf "%-14s %10.1f %10.1f %10.1f\n", $1, $2, $4, $4 - $2 }'
