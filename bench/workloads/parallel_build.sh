#!/bin/sh
# Compile many small files, four at a time: three short processes for each.
# usage: parallel_build.sh FILES
set -eu
mkdir sources
cd sources
for number in $(seq "$1"); do
    printf 'int sum%s(int *v, int n) { int s = 0; while (n--) s += v[n] * %s; return s; }\n' \
        "$number" "$number" >"$number.c"
done
echo ./*.c | xargs -n 1 -P 4 cc -O2 -c
