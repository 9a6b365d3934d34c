#!/usr/bin/env bash
# Run different work in two cgroups with their own namespaces, record it, print the report
# and write a flame graph.
# Whatever this user may not do is left out, with a word on why.
set -euo pipefail
cd "$(dirname "$0")/.."

cgperf=${CGPERF:-build/cgperf}
recording=build/demo.data
page=build/demo.html
scratch=$(mktemp -d)
demo_cgroup=
isolate=()

clean_up() {
    rm -rf "$scratch"
    [[ -n $demo_cgroup ]] || return 0
    # After Ctrl-C the work takes a moment to leave.
    for _ in {1..50}; do
        find "$demo_cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && return
        sleep 0.1
    done
    echo "Could not remove $demo_cgroup" >&2
}
trap clean_up EXIT

show() {
    printf '\n$ cgperf %s\n' "$*"
    "$cgperf" "$@"
}

# Where we may make cgroups: at the top of perf_event's hierarchy for root, else below our own.
cgroup_parent() {
    local mount own=
    mount=$(findmnt -n -f -o TARGET -t cgroup -O perf_event || findmnt -n -f -o TARGET -t cgroup2) ||
        return
    if ((EUID != 0)); then
        own=$(sed -En 's/^[0-9]+:([^:]*\<perf_event\>[^:]*)?://p' /proc/self/cgroup | head -n 1)
    fi
    echo "$mount${own%/}"
}

make_cgroups() {
    local parent
    parent=$(cgroup_parent) && mkdir "$parent/cgperf-demo-$$" || return
    demo_cgroup=$parent/cgperf-demo-$$
    mkdir "$demo_cgroup/web" "$demo_cgroup/batch" && (echo 0 >"$demo_cgroup/web/cgroup.procs")
}

choose_namespaces() {
    isolate=(unshare --cgroup --ipc --mount --net --uts --pid --fork)
    "${isolate[@]}" true && return
    isolate+=(--map-root-user)
    "${isolate[@]}" true && return
    isolate=()
    false
}

# usage: add_service CGROUP FUNCTION:SECONDS..
# Adds a line to the work script that burns CPU time in those functions, one after the other.
add_service() {
    local name=$1 step program steps='' join=''
    shift
    for step; do
        program=$scratch/${step%:*}
        cc -O1 -g -pthread "-ffile-prefix-map=$PWD=." "-DNAME=${step%:*}" "-DSALT=$RANDOM" \
            tests/programs/burn.c -o "$program"
        steps+="${program@Q} ${step#*:}; "
    done
    if $in_cgroups; then printf -v join 'echo 0 >%q; ' "$demo_cgroup/$name/cgroup.procs"; fi
    echo "($join${isolate[*]} sh -c ${steps@Q}) &" >>"$scratch/work"
}

in_cgroups=true
if ! make_cgroups 2>/dev/null; then
    in_cgroups=false
    echo "This user cannot make cgroups, so both services share ours. Root would see two."
fi
choose_namespaces 2>/dev/null || echo "This user cannot make namespaces, so both services share ours."

echo "Two services: web parses requests and renders pages, batch compresses logs."
add_service web parse_request:1.0 render_page:0.5
add_service batch compress_logs:0.75
echo wait >>"$scratch/work"

# Watching a cgroup takes privileges; anybody may watch a command of their own.
target=()
if $in_cgroups && ((EUID == 0)); then target=(--cgroup "/${demo_cgroup##*/}"); fi
rm -f "$recording"
if ! show record -o "$recording" "${target[@]}" -- bash "$scratch/work"; then
    printf '\nNothing could be recorded here. This is why, and what would cure it:\n'
    show doctor || true
    printf '\nInstead, here is a recording of the same demo, made elsewhere:\n'
    recording=tests/data/demo.data
fi
show report -i "$recording" | cat
show flame -i "$recording" -o "$page"

cat <<END

Open file://$PWD/$page in a browser.

More to try:
  $cgperf report -i $recording --cgroup-tree
  $cgperf script -i $recording
END
