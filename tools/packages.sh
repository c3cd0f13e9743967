# Makes the packages in dist/, and tries them as a user would. Source it after setup.sh.

# Each build is in a `build/wheel` below its own copy of the source, so they all share ccache.
pip_build_options=(
  --quiet --disable-pip-version-check
  --config-settings=build-dir=build/wheel
  "--config-settings=cmake.define.CMAKE_CXX_COMPILER=${CXX:-c++}" # ccache tells g++ from c++
  --config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache
  "--config-settings=cmake.define.BLAZARR_WERROR=${BLAZARR_WERROR:-OFF}"
)

# Runs a command with its temporary files in $1, which is then the root of what ccache sees.
in_scratch() { TMPDIR=$1 CCACHE_BASEDIR=$1 "${@:2}"; }

# Builds a wheel for the Python $1 from the source distribution in the folder $2, and bundles its
# libraries. The wheel goes there too.
make_wheel() {
  local scratch
  scratch=$(mktemp -d)
  say "Building a wheel with $("$1" --version)"
  in_scratch "$scratch" .venv/bin/python -m pip --python "$1" wheel "${pip_build_options[@]}" \
    --no-deps --no-cache-dir --wheel-dir "$scratch/built" "$2"/*.tar.gz
  # NVIDIA's libraries may not be passed on. They come with the extra `cuda`.
  .venv/bin/auditwheel repair --strip --exclude 'libnvcomp*' --exclude 'libcufile*' \
    --wheel-dir "$scratch/repaired" "$scratch"/built/*.whl 2>"$scratch/log" ||
    die "$(cat "$scratch/log")"
  .venv/bin/python tools/add_licences.py "$scratch"/repaired/*.whl "$2"
  rm -rf "$scratch"
}

# Empties the folder $1, and builds into it the source distribution and the wheel on the stable ABI.
make_stable_packages() {
  local stable
  stable=$(find_python 12 || find_python 13 || find_python 14) ||
    die "Python 3.12 or later is needed for the wheel on the stable ABI"
  rm -rf "$1"
  say "Building the source distribution"
  .venv/bin/python -m build --quiet --sdist --outdir "$1" .
  make_wheel "$stable" "$1"
}

make_packages() {
  local oldest
  oldest=$(find_python 11) || die "Python 3.11 is needed for its wheel"
  make_stable_packages dist
  make_wheel "$oldest" dist
  ls -sh dist
}

# Installs $2 into a new environment of the Python $1, outside the checkout, and uses it there.
try_package() {
  local scratch root=$PWD
  scratch=$(mktemp -d)
  say "Trying $2 on $("$1" --version)"
  "$1" -m venv "$scratch/venv"
  in_scratch "$scratch" "$scratch/venv/bin/pip" install "${pip_build_options[@]}" "$2"
  (cd "$scratch" && PATH=$scratch/venv/bin:$PATH python -I "$root/tests/packages/use.py" "$2")
  rm -rf "$scratch"
}

# Tries the package that the function $1 names for each of two versions of Python.
try_on_each() {
  local minor python
  for minor in 11 13; do
    python=$(find_python $minor) || die "Python 3.$minor is needed to try the packages"
    try_package "$python" "$("$1" $minor)"
  done
}

wheel_for() { echo "$PWD"/dist/*-"$( (($1 == 11)) && echo cp311 || echo abi3)"-manylinux*.whl; }
source_distribution() { echo "$PWD"/dist/*.tar.gz; }
last_commit() { echo "git+file://$PWD"; }
