# What ./dev and .ci/run need from the machine: system packages, a Python, and .venv.
# Each function installs only what is missing. Source this in the root of the repository.

# So that other checkouts, and builds by pip, share compiled objects.
export CCACHE_BASEDIR=$PWD

say() { printf '==> %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
has() { command -v "$1" >/dev/null; }

# --- System packages -----------------------------------------------------------------------------

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Stops unless the packages named can be installed, and brings apt's lists up to date, once.
prepare_apt() {
  has apt-get || die "install your system's equivalents of these Debian packages: $*"
  ((EUID == 0)) || has sudo || die "as root, run: apt-get install $*"
  [[ -z ${apt_is_updated:-} ]] || return 0
  say "Updating apt's package lists, to install: $*"
  as_root apt-get update -qq >&2 || say "Going on with the lists that are there"
  apt_is_updated=1
}

install_packages() {
  (($#)) || return 0
  prepare_apt "$@"
  say "Installing with apt-get: $*"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >&2
}

has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1
}

# Each argument is PACKAGE:PROOF, where the proof is a header or a command.
need() {
  local pair proof missing=()
  for pair; do
    proof=${pair#*:}
    if [[ $proof == *.h || $proof == *.hpp ]]; then has_header "$proof"; else has "$proof"; fi ||
      missing+=("${pair%%:*}")
  done
  install_packages "${missing[@]}"
}

# Takes more arguments for `need`. The libraries are those that the build itself asks for.
need_build_tools() {
  local libraries
  mapfile -t libraries < <(
    sed -n 's/^blazarr_require(\([^ ]*\) \([^ ]*\) .*/\1:\2/p' cmake/Dependencies.cmake
  )
  need "g++:${CXX:-c++}" cmake:cmake ninja-build:ninja ccache:ccache "${libraries[@]}" "$@"
  need_current_codecs
}

# Debian's zstd and libdeflate are slower than the current ones, which the wheels bundle.
need_current_codecs() {
  if ! has micromamba && [[ ! -f build/codecs/installed ]]; then
    say "Using the system's zstd and libdeflate. With micromamba installed, this would get faster ones"
    return
  fi
  # Without dependencies, so that conda-forge's libgcc does not take the place of the compiler's.
  need_from_conda codecs --no-deps 'zstd>=1.5.7' 'zstd-static>=1.5.7' 'libdeflate>=1.26'
  export ZSTD_ROOT=${ZSTD_ROOT:-$PWD/build/codecs}
  export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$PWD/build/codecs
}

# --- Clang ---------------------------------------------------------------------------------------

# The project is checked with the first. cmake/Clang.cmake has the same order.
clang_versions=(19 22 21 20 18 17 16)

# Prints the command for clang++, clang-format or clang-tidy.
find_clang() {
  local version
  for version in "${clang_versions[@]}"; do
    command -v "$1-$version" && return
  done
  version=$("$1" --version 2>/dev/null | sed -n 's/.*version \([0-9]*\).*/\1/p')
  ((${version:-0} >= 16)) && command -v "$1"
}

apt_has() { [[ $(LC_ALL=C apt-cache policy "$1") == *Candidate:\ [0-9]* ]]; }

# Installs the best version there is of a package such as clang-tidy.
install_clang() {
  local version
  prepare_apt "$1-${clang_versions[0]}"
  for version in "${clang_versions[@]}"; do
    if apt_has "$1-$version"; then
      install_packages "$1-$version"
      return
    fi
  done
  die "$1 16 or later is needed, and apt has none"
}

need_clang_tool() { find_clang "$1" >/dev/null || install_clang "$1"; }

# Prints its command. Version 22 skips the system's headers, and so takes less than half the time.
need_clang_tidy() {
  local clang_versions=(22 "${clang_versions[@]}")
  if has apt-get && ! has clang-tidy-22; then install_clang clang-tidy; fi
  need_clang_tool clang-tidy
  find_clang clang-tidy
}

need_sanitizers() {
  find_clang clang++ >/dev/null || install_clang clang
  local compiler version
  compiler=$(find_clang clang++)
  version=$("$compiler" -dumpversion)
  version=${version%%.*}
  # The runtimes, and the program that puts names in their reports.
  if [[ -z $(find "$("$compiler" -print-resource-dir)/" -name 'libclang_rt.fuzzer*') ]]; then
    install_packages "libclang-rt-$version-dev" "llvm-$version"
  fi
}

# --- Python --------------------------------------------------------------------------------------

# Prints a Python 3.N that runs. A shim of pyenv does not, unless its version is selected.
find_python() {
  local candidate
  for candidate in "python3.$1" python3 "${PYENV_ROOT:-$HOME/.pyenv}/versions/3.$1".*[0-9]/bin/python; do
    "$candidate" -c "import sys; assert sys.version_info[1] == $1; print(sys.executable)" \
      2>/dev/null && return
  done
  return 1
}

# The newest zarr-python, which the tests compare with, needs 3.12.
best_python() {
  local minor
  for minor in 13 14 12 15 11; do
    find_python $minor && return
  done
  return 1
}

# Makes a virtual environment at $2, and sees that its Python, $1, can build extensions.
make_venv() {
  local missing
  missing=$("$1" -c '
import importlib.util, os, sys, sysconfig
name = "python%d.%d" % sys.version_info[:2]
if not importlib.util.find_spec("ensurepip"):
    print(name + "-venv")
if not os.path.exists(sysconfig.get_path("include") + "/Python.h"):
    print(name + "-dev")')
  # shellcheck disable=SC2086 # a list of words
  install_packages $missing
  say "Making $2 with $("$1" --version)"
  "$1" -m venv --clear "$2"
}

need_venv() {
  [[ -x .venv/bin/pip ]] && .venv/bin/python -c '' 2>/dev/null && return
  local python=${PYTHON:-}
  if [[ -z $python ]]; then
    best_python >/dev/null || install_packages python3 python3-venv python3-dev
    python=$(best_python) || die "Python 3.11 or later is needed. Set PYTHON to one."
  fi
  make_venv "$python" .venv
  rm -f build/release/CMakeCache.txt # it remembers the last Python
}

# Prints a dependency group of pyproject.toml.
python_group() {
  .venv/bin/python -c '
import sys, tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["dependency-groups"][sys.argv[1]], sep="\n")' "$1"
}

# Installs dependency groups of pyproject.toml into .venv, unless they are there as written.
need_python_groups() {
  need_venv
  local group wanted
  for group; do
    wanted=$(python_group "$group")
    [[ $wanted != "$(cat ".venv/$group.installed" 2>/dev/null)" ]] || continue
    say "Installing into .venv: $(grep -o '^[A-Za-z0-9_-]*' <<<"$wanted" | uniq | xargs)"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
      --requirement /dev/stdin <<<"$wanted" | sed '/^Ignoring /d'
    echo "$wanted" >".venv/$group.installed"
  done
}

# --- conda-forge ---------------------------------------------------------------------------------

# Installs packages into build/$1, unless they are there as written.
need_from_conda() {
  local prefix=$PWD/build/$1 wanted=("${@:2}")
  [[ ${wanted[*]} != "$(cat "$prefix/installed" 2>/dev/null)" ]] || return 0
  has micromamba || die "install micromamba, which gets these from conda-forge: ${wanted[*]}"
  say "Installing into build/$1: ${wanted[*]}"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" \
    --override-channels --channel conda-forge "${wanted[@]}" >&2
  echo "${wanted[*]}" >"$prefix/installed"
}

# PyTorch from PyPI is several GB, and conda-forge's build for the CPU is 270 MB. The environment has
# the Python version of .venv, so that it can import the module that is built for that.
need_torch() {
  local version
  version=$(.venv/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  need_from_conda torch "python=$version" pytorch-cpu "numpy>=2" ml_dtypes scipy pytest
}

# The S3 server that the tests start. They also take one that is on the PATH.
need_minio() { has minio || need_from_conda minio minio-server; }

# --- NVIDIA --------------------------------------------------------------------------------------

# Installs the requirements $2 into the folder $1, unless they are there. Takes more options for pip.
need_in_folder() {
  [[ $2 != "$(cat "$1/installed" 2>/dev/null)" ]] || return 0
  say "Installing into $1: $(xargs <<<"$2")"
  rm -rf "$1"
  .venv/bin/python -m pip install --quiet --disable-pip-version-check "${@:3}" \
    --target "$1" --requirement /dev/stdin <<<"$2"
  echo "$2" >"$1/installed"
}

# The CUDA toolkit must be there. nvCOMP, cuFile and compute-sanitizer go into build/nvidia.
need_nvidia() {
  has nvcc || die "install the CUDA 13 toolkit, and put its nvcc on PATH"
  need_venv
  need_in_folder build/nvidia "$(python_group nvidia)" --no-deps
}

# Lets .venv's Python import blazarr from this checkout, and other libraries find its plug-ins.
link_package() {
  local packages
  packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$PWD/python" >"$packages/blazarr-checkout.pth"
  .venv/bin/python - "$packages/blazarr_checkout-0.dist-info" <<'END'
import pathlib, sys, tomllib
groups = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"].get("entry-points", {})
folder = pathlib.Path(sys.argv[1])
folder.mkdir(exist_ok=True)
(folder / "METADATA").write_text("Metadata-Version: 2.1\nName: blazarr-checkout\nVersion: 0\n")
with open(folder / "entry_points.txt", "w") as file:
    for group, points in groups.items():
        print(f"[{group}]", *(f"{name} = {to}" for name, to in points.items()), sep="\n", file=file)
END
}
