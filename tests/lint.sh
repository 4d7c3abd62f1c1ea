#!/usr/bin/env bash
# tests/lint.sh [FILE...]: checks those files, or all tracked ones. Every warning is an error.
# clang-tidy reads build/compile_commands.json and the generated headers, so build first.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
if (($# > 0)); then
  files=$(realpath --canonicalize-existing --relative-to="$root" "$@")
else
  files=$(git -C "$root" ls-files)
fi
cd "$root"

headers=() sources=() shell=() python=()
while read -r file; do
  case $file in
    *.h) headers+=("$file") ;;
    *.cc) sources+=("$file") ;;
    *.py) python+=("$file") ;;
    *.sh) shell+=("$file") ;;
    *) if sed q "$file" | grep -qE '^#!.*[/ ](ba)?sh$'; then shell+=("$file"); fi ;;
  esac
done <<<"$files"

# check COMMAND... <<<FILES: runs the command on each file, one per core, and remembers a failure.
status=0
check() {
  echo "lint: $1"
  xargs --no-run-if-empty --max-args=1 --max-procs="$(nproc)" "$@" || status=1
}

check clang-format-19 --dry-run --Werror <<<"${headers[*]} ${sources[*]}"
check shellcheck --external-sources <<<"${shell[*]}"
check flake8 <<<"${python[*]}"
# From version 22 on, its checks skip system headers, which saves two fifths of the time.
check clang-tidy-22 -p build --quiet <<<"${sources[*]}"
exit "$status"
