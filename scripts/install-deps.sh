#!/bin/sh
# Usage: install-deps.sh GROUP...
# Installs what is missing of each group in packages.txt, with apt or dnf, as root or through sudo.
set -eu

list=$(dirname "$0")/packages.txt

die() {
    echo "install-deps: $*" >&2
    exit 1
}

# Sets `manager`, and `column` to its place in the list.
choose_manager() {
    if command -v apt-get >/dev/null; then
        manager=apt column=3
    elif command -v dnf >/dev/null; then
        manager=dnf column=4
    else
        column=3
        die "found neither apt-get nor dnf; install your system's equivalents of:$(wanted "$@" | tr -d '?')"
    fi
}

wanted() {
    grep -v '^#' "$list" | while read -r group arch apt dnf _; do
        if [ "$column" = 3 ]; then package=$apt; else package=$dnf; fi
        case " $* " in *" $group "*) ;; *) continue ;; esac
        if [ "$package" != - ] && { [ "$arch" = any ] || [ "$arch" = "$(uname -m)" ]; }; then
            printf ' %s' "$package"
        fi
    done
}

apt_installed() {
    dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

apt_available() {
    LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep -q 'Candidate: [0-9]'
}

# One dead third-party source fails the update, though the lists that matter did arrive.
apt_refresh() {
    as_root apt-get -qq update || echo "install-deps: going on with the package lists at hand" >&2
}

apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \
        --no-install-recommends install "$@"
}

dnf_installed() {
    rpm -q --whatprovides "$1" >/dev/null 2>&1
}

dnf_available() {
    [ -n "$(dnf -q repoquery --whatprovides "$1" 2>/dev/null)" ]
}

# dnf refreshes its own lists.
dnf_refresh() {
    :
}

dnf_install() {
    as_root dnf -q -y install "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Prints the packages to install. An optional one counts only if this release has it.
missing() {
    for entry in $(wanted "$@"); do
        package=${entry%\?}
        if ! "${manager}_installed" "$package" && { [ "$package" = "$entry" ] ||
            "${manager}_available" "$package"; }; then
            printf ' %s' "$package"
        fi
    done
}

set -f # "NAME?" is no glob
choose_manager "$@"
packages=$(missing "$@")
[ -n "$packages" ] || exit 0
[ "$(id -u)" = 0 ] || command -v sudo >/dev/null || die "there is no sudo; as root, install:$packages"

"${manager}_refresh"
packages=$(missing "$@")
echo "installing$packages"
# shellcheck disable=SC2086 # a list of words
"${manager}_install" $packages || die "$manager could not install:$packages"

for entry in $(wanted "$@"); do
    "${manager}_installed" "${entry%\?}" || echo "install-deps: this release has no ${entry%\?}" >&2
done
