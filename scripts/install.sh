#!/usr/bin/env bash
# Usage: install.sh install BUILD VERSION | install.sh uninstall
# Run by mk/install.mk, which puts DESTDIR, PREFIX and the folders in the environment. It writes nothing in the
# source tree and runs nothing that was built, so it suits sudo and cross builds.
set -euo pipefail
shopt -s nullglob
umask 022

fail() {
    echo "$*" >&2
    exit 1
}

# Not every shell expands the tilde in `make PREFIX=~/.local`.
for name in DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR DOCDIR PKGCONFIGDIR COMPLETIONDIR; do
    path=${!name/#\~\//${HOME:-}/}
    [[ $path != *$'\n'* ]] || fail "$name has a line break in it"
    [ -z "$path" ] || path=$(realpath --canonicalize-missing --no-symlinks -- "$path")
    printf -v "$name" %s "${path%/}"
done

# The binary lives here, beside its plugins as in the build folder, and BINDIR gets a link. So it finds them whatever
# LIBDIR is, with no path compiled in.
home=$DESTDIR$LIBDIR/kbench
# Each file and folder that was made, relative to $home, so that the list survives staging and moving.
manifest=$home/installed-files

record() {
    realpath --canonicalize-missing --relative-to="$home" -- "$@" >>"$manifest"
}

make_folder() {
    local path=$1 missing=()
    while [ -n "$path" ] && [ "$path" != "$DESTDIR" ] && [ ! -d "$path" ]; do
        missing+=("$path")
        path=${path%/*}
    done
    mkdir -p -- "$1" || fail "can't install in $1; use sudo, or a PREFIX of your own such as ~/.local"
    ((${#missing[@]} == 0)) || record "${missing[@]}"
}

# Clears the way for a file, which may be a running program or a link.
claim() {
    make_folder "${1%/*}"
    rm -f -- "$1"
    record "$1"
}

# put MODE PATH, with the content on standard input
put() {
    claim "$DESTDIR$2"
    cat >"$DESTDIR$2"
    chmod "$1" "$DESTDIR$2"
}

# put_files FOLDER FILE...
put_files() {
    local file
    for file in "${@:2}"; do
        put 644 "$1/${file##*/}" <"$file"
    done
}

# A path as a value in a .pc file: under ${prefix} where it can be, which lets --define-prefix move it.
pc_path() {
    local lead='' path=$1
    # shellcheck disable=SC2016 # pkg-config expands it
    [[ $path != "$PREFIX"/* ]] || lead='${prefix}' path=${path#"$PREFIX"}
    printf '%s%s' "$lead" "$(printf %s "$path" | sed "s/[[:space:]\\\\\"'#]/\\\\&/g")"
}

print_pc_file() {
    cat <<END
prefix=$(pc_path "$PREFIX")
includedir=$(pc_path "$INCLUDEDIR")
plugindir=$(pc_path "$LIBDIR/kbench/plugins")

Name: kbench
Description: Headers for kbench plugins, which link against nothing of kbench's
Version: $1
Cflags: -I\${includedir}
END
}

print_man_page() {
    local page name path
    page=$(<docs/kbench.1)
    for name in LIBDIR INCLUDEDIR DATADIR DOCDIR; do
        path=${!name//\\/\\e}
        page=${page//@$name@/"${path// /\\ }"}
    done
    printf '%s\n' "$page"
}

install_program() {
    local name plugins=("$1"/plugins/*.so)
    put 755 "$LIBDIR/kbench/kbench" <"$1/kbench"
    for name in kbench kbench-ci-gate; do
        claim "$DESTDIR$BINDIR/$name"
        ln --symbolic --relative -- "$home/kbench" "$DESTDIR$BINDIR/$name"
    done
    make_folder "$home/plugins"
    put_files "$LIBDIR/kbench/plugins" "${plugins[@]}"
    plugins=("${plugins[@]##*/}")
    plugin_names=${plugins[*]%.so}
}

install_all() {
    local plugin_names
    [[ $BINDIR != "$LIBDIR" && $BINDIR != "$LIBDIR/kbench" ]] || fail "BINDIR can't be LIBDIR or LIBDIR/kbench"
    make_folder "$home"
    [ -w "$home" ] || fail "can't install in $home; use sudo, or a PREFIX of your own such as ~/.local"
    install_program "$1"
    put 755 "$BINDIR/kbench-slurm" <scripts/slurm.sh
    put_files "$INCLUDEDIR" kernels/kbench.h
    put_files "$INCLUDEDIR/kbench" kernels/kbench/*.h
    print_pc_file "$2" | put 644 "$PKGCONFIGDIR/kbench.pc"
    print_man_page | put 644 "$MANDIR/man1/kbench.1"
    put 644 "$COMPLETIONDIR/kbench" <scripts/completion.bash
    put_files "$DATADIR/kbench/configs" configs/*.json
    put_files "$DOCDIR" README.md CHANGELOG.md
    put_files "$DOCDIR/docs" docs/*.{md,png,svg}
    put_files "$DOCDIR/examples" plugins/{example,rmsnorm}/*.c
    LC_ALL=C sort --unique --output="$manifest" "$manifest"
    echo "Installed $DESTDIR$BINDIR/kbench, with the plugins: ${plugin_names:-none (\`make plugins\` builds them)}"
}

uninstall_all() {
    local paths path
    if [ ! -f "$manifest" ]; then
        echo "Nothing to remove: there is no $manifest. Give the PREFIX or LIBDIR that \`make install\` had."
        return
    fi
    # Made absolute, since $home itself goes. The reverse order puts each folder after what it holds.
    mapfile -t paths < <(cd -P -- "$home" &&
        xargs --delimiter='\n' realpath --canonicalize-missing --no-symlinks -- <"$manifest" | LC_ALL=C sort --reverse)
    for path in "${paths[@]}"; do
        [[ -d $path && ! -L $path ]] || rm -f -- "$path"
    done
    rm -- "$manifest"
    for path in "${paths[@]}"; do
        [ ! -d "$path" ] || rmdir --ignore-fail-on-non-empty -- "$path"
    done
    echo "Removed $DESTDIR$BINDIR/kbench and what was installed with it"
}

"$1_all" "${@:2}"
