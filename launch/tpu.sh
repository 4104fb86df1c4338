#!/usr/bin/env bash
# Sets up and launches training on every worker of an existing Cloud TPU VM slice.
set -euo pipefail

usage() {
  cat <<'TEXT'
usage: launch/tpu.sh [--dry_run] [--project PROJECT] NAME ZONE ACTION [TRAIN_FLAG...]

  setup   Build a wheel from this checkout and install it, with JAX for TPU, on every worker
  train   Start `octaflow train --multihost TRAIN_FLAG...` on every worker, in the background
  logs    Follow the output of worker 0
  stop    Ask the run to save and stop; `train` with the same flags resumes it

--dry_run prints the commands and runs none. All workers share --workdir, so it is a gs:// path.
TEXT
}

fail() {
  echo "tpu.sh: $1 (see launch/tpu.sh --help)" >&2
  exit 2
}

# Joins words so that a shell splits them back as they were.
quoted() {
  local word words=() quote="'\\''"
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./:=,@+-]+$ ]] || word="'${word//\'/$quote}'"
    words+=("$word")
  done
  echo "${words[*]}"
}

run() {
  if $dry_run; then quoted "$@"; else "$@"; fi
}

on() {
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" --worker="$1" --command="$2"
}

dry_run=false place=()
while [[ ${1:-} == -* ]]; do
  case $1 in
    --dry_run) dry_run=true ;;
    --project) place+=("--project=${2:?--project needs a value}") && shift ;;
    -h | --help) usage && exit ;;
    *) fail "no option $1" ;;
  esac
  shift
done
(($# >= 3)) || fail "give NAME, ZONE and ACTION"
name=$1 action=$3
place+=("--zone=$2")
shift 3

case $action in
  setup)
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    wheels=$checkout/build/octaflow-wheel
    run rm -rf "$wheels"
    run python3 -m pip wheel --no-deps --wheel-dir "$wheels" "$checkout"
    on all 'rm -rf octaflow-wheel'
    run gcloud compute tpus tpu-vm scp --recurse "$wheels" "$name:" "${place[@]}" --worker=all
    # The VM images ship an older Python than JAX needs, so uv provides one.
    on all 'python3 -m pip install --user uv && python3 -m uv venv --clear --python 3.12 octaflow-env'
    on all 'python3 -m uv pip install --python octaflow-env octaflow-wheel/*.whl "jax[tpu]" gcsfs'
    ;;
  train)
    [[ " $* " =~ \ --workdir[=\ ]gs:// || " $* " == *" --flagfile"* ]] ||
      fail "give --workdir gs://BUCKET/RUN"
    start="nohup octaflow-env/bin/octaflow train --multihost $(quoted "$@")"
    on all "if kill -0 \$(cat octaflow.pid 2>/dev/null) 2>/dev/null; then echo A run is under way >&2; exit 1; fi; $start >>octaflow.log 2>&1 </dev/null & echo \$! >octaflow.pid"
    ;;
  logs) on 0 'tail -n 50 -f octaflow.log' ;;
  stop) on all 'kill -TERM $(cat octaflow.pid)' ;;
  *) fail "no action $action" ;;
esac
