#!/usr/bin/env bash
# usage: fuzz.sh [SECONDS] [NAME..]
# CGPERF_FUZZ_RUNS, if set, makes the run repeatable: a fixed seed and at most that many inputs.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=10
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    seconds=$1
    shift
fi
names=("${@%_fuzz}")
if (($# == 0)); then
    mapfile -t names < <(scripts/list-sources.sh fuzz | sed 's|^fuzz/||; s|_fuzz\.c$||')
fi
options=("-max_total_time=$seconds" -timeout=25)
if [[ -n ${CGPERF_FUZZ_RUNS:-} ]]; then options+=(-seed=1 "-runs=$CGPERF_FUZZ_RUNS"); fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fuzz_one() {
    local name=$1 corpus=$scratch/$1 log=$scratch/$1.log
    scripts/build.sh fuzz "tests/${name}_fuzz" || return
    mkdir -p "$corpus" build-fuzz/findings
    if [[ -d tests/fuzz/seeds/$name ]]; then cp -RL "tests/fuzz/seeds/$name/." "$corpus"; fi
    if ! "build-fuzz/tests/${name}_fuzz" "${options[@]}" \
        "-artifact_prefix=build-fuzz/findings/$name-" "$corpus" >"$log" 2>&1; then
        tail -n 100 "$log"
        return 1
    fi
    echo "$name: $(grep -a DONE "$log" | tail -n 1)"
}

status=0
for name in "${names[@]}"; do
    fuzz_one "$name" || { echo "$name: FAILED" && status=1; }
done
exit "$status"
