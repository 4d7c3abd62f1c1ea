#!/usr/bin/env bash
# build.sh ARCH BIN_DIR ARCHIVE: packs the programs in BIN_DIR as the image accelslice:VERSION, as root
# and without a registry. Its base is bootstrapped from this machine's Debian mirror, and kept for a
# week in IMAGE_CACHE.
set -euo pipefail

fail() {
  echo "build.sh: $1" >&2
  exit 1
}

(($# == 3)) || fail "expected ARCH, BIN_DIR and ARCHIVE"
((EUID == 0)) || fail "building the image needs root"
root=$(realpath "$(dirname "$0")/../..")
arch=$1
bin=$(realpath "$2")
archive=$(realpath -m "$3")
release=trixie
base=${IMAGE_CACHE:-$HOME/.cache/accelslice}/$release-$arch.tar
version=$(sed -n 's/^appVersion: //p' "$root/deploy/helm/accelslice/Chart.yaml")
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT

# The sources are only lent to the build, so that the image names no mirror.
mkdir -p "$work/sources" "$(dirname "$base")" "$(dirname "$archive")"
"$root/deploy/setup/debian-sources.sh" "$release" main >"$work/sources/host.list"
eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
export http_proxy

if [[ ! -e $base || -n $(find "$base" -mtime +6) ]]; then
  # shellcheck disable=SC2016 # the hook's shell expands this
  mmdebstrap --quiet --variant=apt --format=tar --architectures="$arch" --skip=check/qemu \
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
"${buildah[@]}" config --arch="$arch" "$container"
"${buildah[@]}" commit --quiet --rm "$container" base >/dev/null
"${buildah[@]}" build --quiet --pull-never --platform="linux/$arch" --build-arg=BASE=base \
  --build-context="programs=$bin" --volume="$work/sources:/etc/apt/sources.list.d:ro" \
  --tag="docker-archive:$work/image.tar:accelslice:$version" "$root" >/dev/null
mv "$work/image.tar" "$archive"
echo "Wrote accelslice:$version for $arch to $archive"
