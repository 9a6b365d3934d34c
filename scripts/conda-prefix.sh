#!/usr/bin/env bash
# usage: conda-prefix.sh PACKAGE[=VERSION]..
# Print a folder that holds those conda-forge packages, installing them on first use.
# Exits with 3 if that needs micromamba and there is none.
set -euo pipefail

cache=${CGPERF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cgperf-dev}/conda
name=$*
prefix=$cache/${name//[^A-Za-z0-9.]/-}
mkdir -p "$cache"
exec 9>"$prefix.lock"
flock 9

if [[ ! -f $prefix/.complete ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "$name comes from conda-forge, and micromamba is not installed" >&2
        exit 3
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
    touch "$prefix/.complete"
fi
echo "$prefix"
