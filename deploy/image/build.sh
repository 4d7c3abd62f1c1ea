#!/usr/bin/env bash
# build.sh BIN_DIR ARCHIVE: writes the image accelslice:VERSION to ARCHIVE, as root and without a
# registry. Its base is this machine's Debian release, bootstrapped from this machine's apt sources
# and kept for a week in IMAGE_CACHE.
set -euo pipefail

fail() {
  echo "build.sh: $1" >&2
  exit 1
}

(($# == 2)) || fail "expected BIN_DIR and ARCHIVE"
((EUID == 0)) || fail "building the image needs root"
here=$(realpath "$(dirname "$0")")
bin=$(realpath "$1")
archive=$(realpath -m "$2")
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
base=${IMAGE_CACHE:-$HOME/.cache/accelslice}/$release.tar
version=$(sed -n 's/^appVersion: //p' "$here/../helm/accelslice/Chart.yaml")
packages=$("$here/runtime-packages.sh" "$bin/accelslice" "$bin/accelslice-sim")
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT

# The sources are only lent to the build, so that the image names no mirror.
mkdir -p "$work/sources" "$(dirname "$base")" "$(dirname "$archive")"
# shellcheck disable=SC2016 # apt expands this
apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
  grep -E " $release(-updates|-security)? " | sort -u >"$work/sources/host.list" ||
  fail "apt knows no mirror of Debian $release; run apt-get update"
eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
export http_proxy

if [[ ! -e $base || -n $(find "$base" -mtime +6) ]]; then
  # shellcheck disable=SC2016 # the hook's shell expands this
  mmdebstrap --quiet --variant=apt --format=tar \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --customize-hook='cd "$1/etc" && rm -f apt/sources.list apt/sources.list.d/* hostname resolv.conf' \
    "$release" "$base.$$" "$work/sources/host.list"
  mv "$base.$$" "$base"
fi

# These settings need no user namespace and no overlay mount, so they work in a container too.
export BUILDAH_ISOLATION=chroot
buildah=(buildah --storage-driver=vfs --root="$work/storage" --runroot="$work/run")
container=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$container" "$base" /
"${buildah[@]}" commit --quiet --rm "$container" base >/dev/null
"${buildah[@]}" build --quiet --pull-never --file="$here/Containerfile" --build-arg=BASE=base \
  --build-arg="PACKAGES=$packages" --volume="$work/sources:/etc/apt/sources.list.d:ro" \
  --tag="docker-archive:$work/image.tar:accelslice:$version" "$bin" >/dev/null
mv "$work/image.tar" "$archive"
echo "Wrote accelslice:$version to $archive"
