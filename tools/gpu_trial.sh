# Tries the bundle of `./dev gpu-check` as other machines would run it. Source this after
# tools/gpu_bundle.sh.

# All that check.sh may ask of a machine, beside glibc and the driver.
bare_programs=(sh cat cut date dirname env head mkdir mktemp nproc rm tail tee timeout uname)

# Makes $1 a root folder with only those.
make_bare_root() {
  local name path programs
  mapfile -t programs < <(type -P "${bare_programs[@]}")
  mkdir -p "$1"/{bin,dev,proc,tmp}
  cp -L "${programs[@]}" "$1/bin/"
  while read -r name path; do
    cp -L --parents "$path" "$1"
    [[ $name != libc.so.6 ]] || cp -L --parents "${path%/*}"/lib{dl,m,pthread,resolv,rt,util}.so.? "$1"
  done < <(libraries_of "${programs[@]}")
  cp -L --parents "$(ldd "${programs[0]}" | grep -o '/\S*/ld-linux\S*')" "$1"
}

# Runs a command with $1 as its root, no network, and nothing from our environment.
in_bare_root() {
  unshare --map-root-user --mount --net sh -ec '
    mount --rbind /dev "$1/dev"
    mount --rbind /proc "$1/proc"
    exec env -i PATH=/bin OUT=/results "$(PATH=$PATH:/usr/sbin command -v chroot)" "$@"' - "$@"
}

# Takes a folder of results, and lines that its summary must have the start of.
expect_summary() {
  local line
  for line in "${@:2}"; do
    grep -q "^$line" "$1/summary.txt" || die "the bundle's summary lacks '$line'"
  done
  (($(find "$1" -type f | wc --lines) <= 8)) || die "the bundle leaves more than 8 files"
}

try_without_python() {
  local status=0
  say "Trying the bundle on a bare system, which has no driver"
  make_bare_root "$1"
  in_bare_root "$1" sh /blazarr-gpu-check/check.sh >/dev/null || status=$?
  cat "$1/results/summary.txt"
  ((status == 3)) || die "the bundle's exit status is $status, and not 3"
  # Only a back end that has loaded, with nvCOMP and cuFile, can say so.
  expect_summary "$1/results" "Every step: NOT RUN.*no NVIDIA driver is installed"
  grep -q "Compute Sanitizer" "$1/results/machine.log" || die "compute-sanitizer does not start"

  say "Trying the bundle on a bare system, with the host double"
  in_bare_root "$1" sh /blazarr-gpu-check/check.sh --double >/dev/null ||
    die "$(tail -n 30 "$1"/results/*)"
  cat "$1/results/summary.txt"
  expect_summary "$1/results" "Native tests: passed" "Native benchmark: passed" \
    "Python tests and benchmark: NOT RUN, since no Python was found"
}

try_with_python() {
  say "Trying the bundle with a Python that has only NumPy, and the host double"
  .venv/bin/python -m venv --without-pip "$1/venv"
  ln -s "$PWD"/.venv/lib/python*/site-packages/numpy{,.libs} "$1"/venv/lib/python*/site-packages/
  env -i PATH="$1/venv/bin:/usr/bin:/bin" sh "$1/blazarr-gpu-check/check.sh" --double "$1/results" \
    >/dev/null || die "$(tail -n 30 "$1"/results/*)"
  cat "$1/results/summary.txt"
  expect_summary "$1/results" "Python tests: passed" "Python benchmark: passed"
  # Python is given no path to libraries, so the real back end must find NVIDIA's by itself.
  "$1/venv/bin/python" -I -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' \
    "$1/blazarr-gpu-check/site/blazarr/libblazarr_cuda.so"
}

# Takes the bundle's file, and a word if it is to be tried on the host double too.
try_gpu_bundle() (
  folder=$(mktemp -d) status=0
  trap 'rm -rf --one-file-system "$folder"' EXIT
  tar --extract --file "$1" -C "$folder"
  if [[ -n $2 ]]; then
    unshare --map-root-user --mount true || die "trying the bundle takes user namespaces"
    try_without_python "$folder"
    try_with_python "$folder"
  fi
  say "Running the bundle here, with its logs in build/gpu-results"
  sh "$folder/blazarr-gpu-check/check.sh" build/gpu-results >/dev/null || status=$?
  cat build/gpu-results/summary.txt
  ((status == 0 || status == 3))
)
