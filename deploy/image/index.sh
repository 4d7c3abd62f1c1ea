#!/usr/bin/env bash
# index.sh ARCHIVE IMAGE...: joins the archives that build.sh wrote for several CPUs in one OCI
# archive, from which a runtime picks the image for its own. It needs root.
set -euo pipefail

archive=${1:?name the archive to write}
version=$(sed -n 's/^appVersion: //p' "$(dirname "$0")/../helm/accelslice/Chart.yaml")
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT

buildah=(buildah --storage-driver=vfs --root="$work/storage" --runroot="$work/run")
"${buildah[@]}" manifest create index >/dev/null
for image in "${@:2}"; do
  "${buildah[@]}" manifest add index "docker-archive:$image" >/dev/null
done
"${buildah[@]}" manifest push --quiet --all --format=oci index \
  "oci-archive:$work/index.tar:docker.io/library/accelslice:$version"
mv "$work/index.tar" "$archive"
echo "Wrote the index accelslice:$version to $archive"
