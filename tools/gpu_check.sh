#!/bin/sh
# Tests and times blazarr on this machine's GPU. It is `check.sh` in the bundle that it comes in.
set -u

usage() {
  cat <<'END'
Usage: check.sh [--double] [FOLDER]

Writes summary.txt and at most six logs to FOLDER, or else to $OUT, or else to ./gpu-results.
It needs the NVIDIA driver, glibc and coreutils, and ends within ten minutes. The steps in Python
also need a Python 3.12 or later with CuPy: the one that $PYTHON names, or else one on PATH.

  --double                 use the host double, and no GPU
  BLAZARR_CHECK_SECONDS=N  in the environment: the limit for all steps together (default: 560)

The exit status is 0 if all that ran has passed, 1 if something failed, and 3 if there is no GPU.
END
}

double= out=${OUT:-gpu-results}
for argument; do
  case $argument in
    --double) double=yes ;;
    -h | --help) usage && exit ;;
    -*) usage >&2 && exit 2 ;;
    *) out=$argument ;;
  esac
done

# The rest of the ten minutes is for unpacking, and for a step that is slow to end.
deadline=$(($(date +%s) + ${BLAZARR_CHECK_SECONDS:-560}))
root=$(cd "$(dirname "$0")" && pwd) || exit 2
mkdir -p "$out" && out=$(cd "$out" && pwd) && scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
for log in machine native-tests native-bench python-tests python-bench sanitizer; do
  rm -f "$out/$log.log"
done
case ${PYTHON:-} in [!/]*/*) PYTHON=$PWD/$PYTHON ;; esac
cd "$scratch" || exit 2 # cuFile leaves a log in the working folder
export TMPDIR="$scratch"
failed=0

# --- Steps ---------------------------------------------------------------------------------------

report() { printf '%s\n' "$*" | tee -a "$out/summary.txt"; }
not_run() { report "$1: NOT RUN, since $2"; }

# What `limited` runs from now on shares these seconds.
allow() {
  step_end=$(($(date +%s) + $1))
  [ $step_end -le $deadline ] || step_end=$deadline
}

# An interrupt lets pytest say what has failed so far.
limited() {
  left=$((step_end - $(date +%s)))
  [ $left -gt 0 ] || return 124
  timeout --signal=INT --kill-after=3 $left "$@" </dev/null
}

# Takes a title, a log's name, a limit in seconds, and a command that uses `limited`.
step() {
  title=$1 log=$2.log start=$(date +%s)
  allow "$3"
  shift 3
  if [ $step_end -le "$start" ]; then
    not_run "$title" "no time was left"
    failed=1
    return
  fi
  "$@" >"$scratch/output" 2>&1
  status=$?
  took=$(($(date +%s) - start))
  [ -z "$double" ] || echo "On the HOST DOUBLE, and not on a GPU:" >>"$out/$log"
  # The end of a log has the verdict, and a huge file may not be sent back.
  tail -c 4000000 "$scratch/output" >>"$out/$log"
  if [ $status = 0 ]; then
    report "$title: passed in $took s"
    return
  fi
  case $log:$(head -c 10000 "$scratch/output") in
    sanitizer.log:*"Device not supported"*)
      not_run "$title" "compute-sanitizer does not support this GPU or sandbox"
      return
      ;;
  esac
  failed=1
  tail -n 15 "$scratch/output" | cut -c -200
  if [ "$(date +%s)" -ge $step_end ]; then
    report "$title: FAILED, stopped after $took s. See $log"
  else
    report "$title: FAILED with status $status in $took s. See $log"
  fi
}

finish() {
  printf '\n'
  cat "$out/summary.txt"
  printf 'The logs are in %s\n' "$out"
  exit "$1"
}

# --- The native programs -------------------------------------------------------------------------

# Only they get our libraries: a Python keeps to the machine's. The driver may be on the old path.
native() {
  limited env LD_LIBRARY_PATH="$root/lib:$root/site/blazarr.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$@"
}

# Each suite has a process of its own, since a fault on a GPU fails all later work there.
native_tests() {
  worst=0
  for suite in $suites; do
    native "$root/bin/gpu_check" --gtest_filter="$suite*" || worst=$?
  done
  return $worst
}

# --- Python --------------------------------------------------------------------------------------

in_python() {
  limited env PYTHONPATH="$python_path${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1 \
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$@"
}

# Sets `python`, or else says in `reasons` what each one lacks.
find_python() {
  python= reasons=
  if [ -n "${PYTHON:-}" ]; then
    set -- "$PYTHON"
  else
    set -- python3 python python3.15 python3.14 python3.13 python3.12
  fi
  allow 40
  for name; do
    if [ "$(date +%s)" -ge $step_end ]; then
      reasons="no time was left to find a Python${reasons:+ ($reasons)}" failed=1
      return 1
    fi
    path=$(command -v "$name") || continue
    if in_python "$path" "$root/probe.py" >"$scratch/output" 2>&1; then
      python=$path
    else
      reasons="$reasons${reasons:+; }$name: $(tail -n 1 "$scratch/output" | cut -c -150)"
    fi
    cat "$scratch/output" >>"$out/machine.log"
    [ -z "$python" ] || return 0
  done
  [ -z "$reasons" ] || reasons="no Python will do ($reasons)"
  reasons=${reasons:-no Python was found: ${PYTHON:-none is on PATH}}
  return 1
}

# Takes a command that runs Python, and any options for pytest after it.
python_tests() {
  in_python "$@" -q -ra --tb=short -p no:cacheprovider -c "$root/pytest.ini" "$root/tests/gpu" \
    ${double:+"--double=$BLAZARR_CUDA_LIBRARY"}
}

# --- The run -------------------------------------------------------------------------------------

: >"$out/summary.txt"
report "blazarr $(cat "$root/commit.txt")"
python_path=$root/site
if [ -n "$double" ]; then
  export BLAZARR_CUDA_LIBRARY="$root/lib/libblazarr_double.so"
  python_path=$python_path:$root/tests/gpu/stand_ins
  report "On the HOST DOUBLE, which says nothing of a GPU"
else
  export BLAZARR_CUDA_LIBRARY="$root/site/blazarr/libblazarr_cuda.so"
fi
# The machine's own suits its driver best.
sanitizer=$(command -v compute-sanitizer) || sanitizer=$root/sanitizer/compute-sanitizer

allow 10
{
  uname -a
  echo "$(nproc) cores"
  native "$sanitizer" --version
  limited nvidia-smi
} >"$out/machine.log" 2>&1

allow 30
native "$root/bin/gpu_check" --gtest_list_tests >"$scratch/output" 2>&1
status=$?
if [ $status != 0 ]; then
  cat "$scratch/output" >>"$out/machine.log"
  not_run "Every step" "the tests cannot start (status $status): $(tail -n 1 "$scratch/output")"
  finish $((status == 3 ? 3 : 1))
fi
suites=
while IFS= read -r line; do
  case $line in [!\ ]*.) suites="$suites $line" ;; esac
done <"$scratch/output"
[ -n "$suites" ] || { not_run "Every step" "gpu_check lists no tests" && finish 1; }

step "Native tests" native-tests 80 native_tests
step "Native benchmark" native-bench 80 native "$root/bin/gpu_bench" ${double:+2}

if find_python; then
  while IFS= read -r line; do
    case $line in Python* | *"NOT RUN"*) report "$line" ;; esac
  done <"$scratch/output"
  step "Python tests" python-tests 150 python_tests "$python" -m pytest
  [ ! -f "$out/python-tests.log" ] || report "  $(tail -n 1 "$out/python-tests.log")"
  step "Python benchmark" python-bench 140 \
    in_python "$python" "$root/bench/gpu.py" ${double:+--double --mib=8 --repeats=1}
else
  not_run "Python tests and benchmark" "$reasons"
fi

if [ -n "$double" ]; then
  not_run compute-sanitizer "it needs a GPU"
  finish $failed
fi
set -- "$sanitizer" --error-exitcode=9 --report-api-errors=no
step "Native tests under compute-sanitizer" sanitizer 100 \
  native "$@" "$root/bin/gpu_check" --gtest_brief=1 --gtest_filter='-Large.*:DevicePath.*'
[ -z "$python" ] || step "Python tests under compute-sanitizer" sanitizer 190 \
  python_tests "$@" "$python" -m pytest -m sanitized
finish $failed
