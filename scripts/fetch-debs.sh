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

# The system's own mirror, since that is known to be reachable. Labels exist only once apt has its lists.
# shellcheck disable=SC2016 # apt's field syntax
debian_mirror() {
    local targets=(apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages')
    "${targets[@]}" 'Label: Debian' | sed -n 1p | grep . ||
        { grep -qx ID=debian /etc/os-release && "${targets[@]}" --no-release-info | grep -v security | sed -n 1p; }
}

mirror=${DEBIAN_MIRROR:-$(debian_mirror || true)}
if [[ ! $mirror ]]; then
    echo "fetch-debs: apt has no Debian source here; set DEBIAN_MIRROR to the address of a Debian mirror" >&2
    exit 1
fi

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
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"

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
