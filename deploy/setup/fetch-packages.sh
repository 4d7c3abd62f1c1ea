#!/usr/bin/env bash
# fetch-packages.sh RELEASE COMPONENT ARCH APT_ARGUMENT...: leaves in the current directory the Debian
# packages that apt-get fetches with those arguments. It needs no root, and changes nothing in this
# machine's own apt.
set -euo pipefail

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,parts}
touch "$state/status"
"$(dirname "$0")/debian-sources.sh" "$1" "$2" >"$state/list"

apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/list" -o "Dir::Etc::SourceParts=$state/parts"
  -o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state"
  -o "Dir::Cache::Archives=$PWD" -o "APT::Architecture=$3" -o "APT::Architectures=$3"
  -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update --error-on=any
"${apt[@]}" "${@:4}"
