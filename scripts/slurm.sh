#!/usr/bin/env bash
# Runs kbench as a Slurm array job, a shard a task, and joins the shards. docs/machines.md has examples.
set -euo pipefail
self=${0##*/}

usage() {
    cat <<END
Usage: $self [OPTION...] [OPTION FOR sbatch...] -- run|check|ab [ARGUMENT FOR kbench...]

Submits an array job with one shard in each task, and a job that joins them once every task has ended, however
it ended. The nodes must see this folder, the output folder and kbench at the same paths.

  --shards N        how many (4)
  --out FOLDER      gets the shards, the logs, and report.json, .html and .txt (results/slurm-DATE-PID)
  --array LIST      only these shards, as sbatch spells it: 3,5 runs those again, and 1-8%2 runs two at a time
  --kbench PATH     the binary (the one that came with this script)
  --shared          let other jobs use a task's node, which spoils timing
  --wait            wait, print the report, and exit as an unsharded run would have; 3 if it is incomplete
  --no-preflight    don't try the arguments here first, as when only the nodes have an ISA or a library
  --allow-different-cpu, --allow-different-build   as for kbench report

Example:
  $self --shards 8 --wait --partition=cpu --constraint=genoa -- run resnet50 --variant best
END
}

fail() {
    echo "$self: $*" >&2
    exit 2
}

shards=4 out='' array='' kbench='' wait=() preflight=true exclusive=(--exclusive) for_sbatch=() for_report=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --shards=* | --out=* | --array=* | --kbench=*) set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
    -a) set -- "$1" --array "${@:2}" ;;
    -a?*) set -- "$1" --array "${1#-a}" "${@:2}" ;;
    --shards | --out | --array | --kbench)
        [ -n "${2:-}" ] || fail "$1 needs a value"
        printf -v "${1#--}" %s "$2"
        shift
        ;;
    --shared) exclusive=() ;;
    --exclusive | --exclusive=*) exclusive=("$1") ;;
    --wait | -W) wait=(--wait) ;;
    --no-preflight) preflight=false ;;
    --allow-different-cpu | --allow-different-build) for_report+=("$1") ;;
    *) for_sbatch+=("$1") ;;
    esac
    shift
done
[[ ${2:-} =~ ^(run|check|ab)$ ]] || fail "after --, give a kbench command: run, check or ab; see $self --help"
shift
[[ $shards =~ ^[1-9][0-9]{0,3}$ ]] || fail "--shards takes a number from 1 to 9999, not \"$shards\""
range='[0-9]{1,4}(-[0-9]{1,4}(:[1-9][0-9]{0,3})?)?'
[[ ${array:-1} =~ ^$range(,$range)*(%[0-9]+)?$ ]] || fail "--array takes a list such as 3,5-9:2%4, not \"$array\""
chosen=()
IFS=, read -ra ranges <<<"${array%\%*}"
for range in "${ranges[@]}"; do
    IFS=-: read -r first last step <<<"$range"
    mapfile -t -O ${#chosen[@]} chosen < <(seq "$first" "${step:-1}" "${last:-$first}")
done
for index in "${chosen[@]}"; do
    ((index >= 1 && index <= shards)) || fail "--array names shard $index, but --shards is $shards"
done
for argument; do
    case $argument in
    -) fail "the nodes can't read a spec from standard input; name a file" ;;
    -o* | --output | --output=*) fail "every task would write the same file; use --out FOLDER instead of $argument" ;;
    --shard | --shard=*) fail "each task gets its own --shard; use --shards N, before --" ;;
    esac
done
command -v sbatch >/dev/null || fail "can't find sbatch; run this where Slurm's commands are"

# Installed, it lies beside the binary; in a checkout, in scripts/.
here=$(dirname "$(realpath "$0")")
for candidate in "$here/kbench" "$here/../build/kbench" kbench; do
    [ -n "$kbench" ] || ! command -v "$candidate" >/dev/null || kbench=$candidate
done
found=$(command -v "${kbench:-kbench}") || fail "can't find ${kbench:-kbench}; build it, or name it with --kbench"
kbench=$(realpath "$found")

# The last of very many shards is empty or nearly so: this loads the spec and the libraries, and little else.
if $preflight; then
    code=0
    said=$("$kbench" "$@" --shard 10000/10000 -o /dev/null 2>&1 >/dev/null </dev/null | sed '/10000 is empty/d') ||
        code=$?
    [ "$code" -ne 2 ] || fail "nothing was submitted; if the nodes would do better, add --no-preflight"$'\n'"$said"
fi

out=$(realpath -m -- "${out:-results/slurm-$(date +%Y%m%d-%H%M%S)-$$}")
[[ $out != *\\* ]] || fail "Slurm can't write logs to a path with a backslash: $out"
mkdir -p "$out" || fail "can't create $out"
shopt -s nullglob
earlier=("$out"/shard-*.json)
[ ${#earlier[@]} -eq 0 ] || [ -n "$array" ] ||
    fail "$out holds shards already; name another folder, or run some of them again with --array LIST"
logs=${out//%/%%}

# Changes the ending of each chosen shard's file, from $1 to $2.
rename_chosen() {
    for index in "${chosen[@]}"; do
        [ ! -e "$out/shard-$index$1" ] || mv -- "$out/shard-$index$1" "$out/shard-$index$2"
    done
}

# The jobs are written out in full, so that the nodes needn't find this script.
job() {
    printf '#!/usr/bin/env bash\n'
    declare -p self kbench out shards arguments for_report
    declare -f "$1"
    echo "$1"
}

# shellcheck disable=SC2317 # runs in the job
run_shard() {
    exec "$kbench" "${arguments[@]}" --shard "$SLURM_ARRAY_TASK_ID/$shards" \
        -o "$out/shard-$SLURM_ARRAY_TASK_ID.json"
}

# shellcheck disable=SC2317 # runs in the job
join_shards() {
    shopt -s nullglob
    local files=("$out"/shard-*.json)
    exec >"$out/report.txt" 2>&1
    if [ ${#files[@]} -eq 0 ]; then
        echo "$self: no task wrote a shard; their logs are in $out"
        exit 3
    fi
    exec "$kbench" report "${files[@]}" "${for_report[@]}" --exit-code -o "$out/report.json" -o "$out/report.html"
}

arguments=("$@")
# A task that wrote nothing would leave the earlier try's shard to stand for it.
rename_chosen .json .json.moving
tasks=$(job run_shard | sbatch --parsable --job-name=kbench --nodes=1 --ntasks=1 --output="$logs/shard-%a.log" \
    "${exclusive[@]}" "${for_sbatch[@]}" --array="${array:-1-$shards}") || {
    rename_chosen .json.moving .json
    fail "sbatch refused the array job"
}
rename_chosen .json.moving .json.old
tasks=${tasks%%;*}
rm -f "$out"/report.{json,html,txt}
echo "$self: array job $tasks runs the shards; the report will be $out/report.json" >&2

# It gets the same sbatch options, since it needs the same account and a node that can run this binary.
code=0
joiner=$(job join_shards | sbatch --parsable --job-name=kbench-join --nodes=1 --ntasks=1 --output="$logs/join.log" \
    "${for_sbatch[@]}" --dependency="afterany:$tasks" "${wait[@]}") || code=$?
[ -n "$joiner" ] ||
    fail "sbatch refused the job that joins; once job $tasks ends, give its shards to kbench report yourself"
if [ ${#wait[@]} -eq 0 ]; then
    echo "$tasks ${joiner%%;*}"
elif [ -s "$out/report.txt" ]; then
    cat "$out/report.txt"
else
    echo "$self: job ${joiner%%;*} ended without joining the shards; see $out/join.log" >&2
    code=3
fi
exit "$code"
