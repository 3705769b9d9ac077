#!/bin/sh
# Usage: probe-deps.sh build|test COMPILER [FLAG...]
# Prints one line that names the packages of whatever the compiler can't find, or nothing if all is there.
set -eu

group=$1
shift
compiler=$*
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
names='' apt='' dnf=''

# links HEADER FUNCTION [FLAG...]
links() {
    printf '#include <%s>\nint main(void) { void *volatile f = (void *)%s; return !f; }\n' "$1" "$2" \
        >"$scratch/probe.c"
    shift 2
    # shellcheck disable=SC2086 # the compiler comes with its flags
    $compiler -w -o "$scratch/probe" "$scratch/probe.c" "$@" >/dev/null 2>&1
}

# lacks NAME APT_PACKAGE DNF_PACKAGE
lacks() {
    names="${names:+$names and }$1" apt="$apt $2" dnf="$dnf $3"
}

probe_openmp() {
    links omp.h omp_get_max_threads -fopenmp && return
    case $($compiler --version) in
    *clang*) lacks OpenMP libomp-dev libomp-devel ;;
    *) lacks OpenMP libgomp1 libgomp ;;
    esac
}

probe_build() {
    if ! links stdio.h puts; then
        lacks "a C compiler that works as '$compiler'" "gcc libc6-dev" gcc
        return
    fi
    probe_openmp
    links cjson/cJSON.h cJSON_Parse -lcjson || lacks cJSON libcjson-dev cjson-devel
    links hwloc.h hwloc_cpukinds_get_info -lhwloc || lacks "hwloc 2.4 or later" libhwloc-dev hwloc-devel
    case $($compiler -dumpmachine) in
    x86_64*) links libcpuid/libcpuid.h cpu_identify -lcpuid || lacks libcpuid libcpuid-dev libcpuid-devel ;;
    esac
}

if [ "$group" = build ]; then
    goal=deps
    probe_build
else
    goal=test-deps
    links cmocka.h print_message -include stdarg.h -include stddef.h -include stdint.h -include setjmp.h \
        -lcmocka || lacks cmocka libcmocka-dev libcmocka-devel
fi
[ -z "$names" ] || echo "kbench needs $names: install$apt (dnf:$dnf), or run \`make $goal\`"
