#!/bin/bash
# Usage: fetch-debs.sh FOLDER SUITE ARCH PACKAGE...
# Unpacks Debian packages of any release and architecture into FOLDER, without installing them and without
# root. SUITE "host" is this system's release on Debian, and Debian 12 elsewhere. "PACKAGE+" stands for the
# first dependency of a metapackage. Does nothing if FOLDER already holds the same request.
set -euo pipefail

request="${*:2}"
folder=$(realpath -m "$1") suite=$2 arch=$3
shift 3
[[ -f $folder/.request && $(<"$folder/.request") == "$request" ]] && exit

# The system's own mirror where it has one of Debian's, since that is known to be reachable.
debian_mirror() {
    # shellcheck disable=SC2016 # apt's field syntax
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | grep -m 1 . ||
        echo http://deb.debian.org/debian
}

host_suite() {
    # shellcheck source=/dev/null
    (. /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME:-sid}") || echo bookworm
}

mkdir -p "$(dirname "$folder")"
state=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,cache,parts,debs,root}
: >"$state/status"
[[ $suite != host ]] || suite=$(host_suite)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${DEBIAN_MIRROR:-$(debian_mirror)}" \
    "$suite main" >"$state/sources.list"

# The system's proxy settings still apply; its lists and its record of installed packages stay untouched.
private=(-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache"
    -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "APT::Sandbox::User=$(id -un)"
    -o Acquire::Languages=none -o Acquire::Retries=3)

echo "fetching $* ($suite, $arch)"
apt-get "${private[@]}" -qq update
packages=()
for package; do
    if [[ $package == *+ ]]; then
        package=$(LC_ALL=C apt-cache "${private[@]}" depends "${package%+}" | sed -n '2s/.*Depends: //p')
    fi
    packages+=("$package")
done
(cd "$state/debs" && apt-get "${private[@]}" -qq download "${packages[@]}")
for deb in "$state"/debs/*.deb; do
    dpkg-deb -x "$deb" "$state/root"
done
echo "$request" >"$state/root/.request"
rm -rf "$folder"
mv "$state/root" "$folder"
