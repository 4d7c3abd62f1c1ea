#!/usr/bin/env bash
# install-sysroot.sh DIR: unpacks this machine's Debian release for arm64 into DIR, with what the
# build links and the tests run. It needs no root, and does nothing if DIR has those packages.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
sysroot=$(realpath --canonicalize-missing "${1:?name the directory to fill}")
# shellcheck source=/dev/null
read -r system release < <(. /etc/os-release && echo "$ID $VERSION_CODENAME")
if [[ $system != debian ]]; then
  echo "install-sysroot: cross-compiling needs Debian, and this is $system;" \
    "build on an arm64 machine, or run: docker build --platform=linux/arm64 ." >&2
  exit 1
fi
read -ra packages < <("$here/install-packages.sh" --list sysroot)
if grep -qsxF "$release ${packages[*]}" "$sysroot/packages"; then exit; fi

echo "Unpacking Debian $release for arm64 into $sysroot"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$here/fetch-packages.sh" "$release" main arm64 \
  install --download-only --no-install-recommends '?essential' "${packages[@]}"

rm -rf "$sysroot"
mkdir -p "$sysroot"/{DEBIAN,usr/{bin,lib,sbin}}
ln -s usr/{bin,lib,sbin} "$sysroot"
for deb in *.deb; do
  dpkg-deb --fsys-tarfile "$deb" | tar --extract --keep-directory-symlink --directory="$sysroot"
  dpkg-deb --control "$deb" "$deb.control"
done
# dpkg-shlibdeps looks here for the package that a library is from.
cat ./*.control/shlibs >"$sysroot/DEBIAN/shlibs"
cat ./*.control/symbols >"$sysroot/DEBIAN/symbols"

# The linker would follow an absolute link to this machine's own library.
find "$sysroot/usr/lib" -name '*.so' -lname '/*' -printf "$sysroot%l\0%p\0" |
  xargs --null --no-run-if-empty --max-args=2 ln --symbolic --force --relative
qemu-aarch64-static "$sysroot/sbin/ldconfig" -r "$sysroot"
echo "$release ${packages[*]}" >"$sysroot/packages"
