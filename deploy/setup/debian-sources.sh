#!/usr/bin/env bash
# debian-sources.sh RELEASE COMPONENT: prints apt's sources for a Debian release, on the mirrors that
# this machine uses. A machine that uses none gets Debian's own.
set -euo pipefail

release=${1:?name a release of Debian}
component=${2:?name a component, such as main}

# shellcheck disable=SC2016 # apt expands these
known=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)')

# print_source SUFFIX DEFAULT_MIRROR
print_source() {
  local mirror
  mirror=$(awk -v suite="^(bookworm|trixie|stable)$1\$" \
    '$1 ~ suite && $2 ~ /\/debian(-security)?\/$/ && !found++ { print $2 }' <<<"$known")
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-$2} $release$1 $component"
}

print_source "" http://deb.debian.org/debian/
print_source -security http://deb.debian.org/debian-security/
