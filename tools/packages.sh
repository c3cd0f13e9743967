# Makes the packages in dist/, and tries them as a user would. Source it after setup.sh.

source tools/toolchains.sh

# Each build is in a `build/wheel` below its own copy of the source, so they all share ccache.
pip_build_options=(
  --quiet --disable-pip-version-check
  --config-settings=build-dir=build/wheel
  --config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache
  "--config-settings=cmake.define.BLAZARR_WERROR=${BLAZARR_WERROR:-OFF}"
)

# Runs a command with its temporary files in $1, which is then the root of what ccache sees.
in_scratch() { TMPDIR=$1 CCACHE_BASEDIR=$1 "${@:2}"; }

tag_wheel() { .venv/bin/python -m wheel tags --remove --platform-tag "$2" "$1" >/dev/null; }

# Builds a wheel for Python $1 and the processor $2 from the source distribution in the folder $3, and
# bundles its libraries. The wheel goes there too.
make_wheel() {
  need_toolchain "$2"
  need_from_conda "python$1" "python=$1" libstdcxx
  local scratch
  scratch=$(mktemp -d)
  say "Building a wheel for Python $1 on $2"
  # Python's and NumPy's headers for x86-64 serve both processors, whose types have the same sizes.
  SETUPTOOLS_EXT_SUFFIX=.cpython-${1/./}-$2-linux-gnu.so with_toolchain "$2" in_scratch "$scratch" \
    .venv/bin/python -m pip --python "build/python$1/bin/python" wheel "${pip_build_options[@]}" \
    --no-deps --no-cache-dir --wheel-dir "$scratch/built" "$3"/*.tar.gz
  tag_wheel "$scratch"/built/*.whl "linux_$2"
  mkdir "$scratch/bin" # auditwheel looks for strip and patchelf on the PATH
  ln -s "$(tool_for "$2" strip)" "$scratch/bin/strip"
  # NVIDIA's libraries may not be passed on. They come with the extra `cuda`.
  PATH=$scratch/bin:$PWD/.venv/bin:$PATH AUDITWHEEL_LD_LIBRARY_PATH=$(libraries_for "$2")/lib \
    .venv/bin/auditwheel repair --strip --plat auto --exclude 'libnvcomp*' --exclude 'libcufile*' \
    --wheel-dir "$scratch/repaired" "$scratch"/built/*.whl 2>"$scratch/log" ||
    die "$(cat "$scratch/log")"
  # For another processor, auditwheel can only find the oldest glibc that would do.
  [[ $(echo "$scratch"/repaired/*) == *manylinux_2_2[4-8]_* ]] || die "$(cat "$scratch/log")"
  tag_wheel "$scratch"/repaired/*.whl "manylinux_2_28_$2"
  .venv/bin/python tools/add_licences.py "$scratch"/repaired/*.whl "$3" "$(debian_for "$2")" \
    "$(libraries_for "$2")" build/headers
  rm -rf "$scratch"
}

# Empties the folder $1, and builds the source distribution into it.
make_source_distribution() {
  rm -rf "$1"
  say "Building the source distribution"
  .venv/bin/python -m build --quiet --sdist --outdir "$1" .
}

# Installs $2 into a new environment of the Python $1, outside the checkout, and uses it there. Any
# more arguments start that Python, and the program.
try_package() {
  local scratch root=$PWD
  scratch=$(mktemp -d)
  say "Trying $2"
  make_venv "$1" "$scratch/venv"
  in_scratch "$scratch" "$scratch/venv/bin/pip" install "${pip_build_options[@]}" "$2"
  (cd "$scratch" && PATH=$scratch/venv/bin:$PATH "${@:3}" "$scratch/venv/bin/python" -I \
    "$root/tests/packages/use.py" ${3:+"${@:3}" "$scratch"/venv/lib/*/*/blazarr.scripts/blazarr})
  .venv/bin/python tests/packages/check_files.py "$scratch"/venv/lib/*/site-packages "$2"
  rm -rf "$scratch"
}

# The wheel on the stable ABI also runs with the loader and the libraries of glibc 2.28.
try_wheels_for_x86_64() {
  try_on_each wheel_for
  local glibc python=$PWD/build/python3.13
  glibc=$(sysroot_for x86_64)/lib64
  try_package "$python/bin/python" "$(wheel_for 13)" env BLAZARR_EXPECTED_GLIBC=2.28 \
    "$glibc/ld-linux-x86-64.so.2" --library-path "$glibc:$python/lib"
}

# Tries the Arm wheel for Python 3.$1 under QEMU. $2 is the system's root, and $3 its Python.
try_under_qemu() {
  local scratch root=$PWD wheel
  scratch=$(mktemp -d)
  wheel=$(wheel_for "$1" aarch64)
  say "Trying $wheel under QEMU"
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
    --target "$scratch/site" --platform manylinux_2_28_aarch64 --python-version "3.$1" \
    --only-binary :all: "$wheel"
  (cd "$scratch" && QEMU_LD_PREFIX=$2 PYTHONPATH=$scratch/site \
    qemu-aarch64-static "$3" "$root/tests/packages/use.py" \
    qemu-aarch64-static site/blazarr.scripts/blazarr)
  .venv/bin/python tests/packages/check_files.py "$scratch/site" "$wheel"
  rm -rf "$scratch"
}

try_wheels_for_aarch64() {
  need_qemu
  need_from_conda aarch64/python3.13 --platform linux-aarch64 python=3.13 libstdcxx
  local python=$PWD/build/aarch64/python3.13
  # The system root has glibc alone, so zlib and libstdc++ are Python's.
  BLAZARR_EXPECTED_GLIBC=2.28 LD_LIBRARY_PATH=$python/lib \
    try_under_qemu 13 "$(sysroot_for aarch64)" "$python/bin/python"
  python=$PWD/build/aarch64/python3.11
  need_from_debian aarch64 aarch64/python3.11 python3.11-minimal libpython3.11-{minimal,stdlib} \
    libbz2-1.0 libc6 libexpat1 libffi8 libgcc-s1 liblzma5 libssl3 libstdc++6 libuuid1 zlib1g
  try_under_qemu 11 "$python" "$python/usr/bin/python3.11"
}

# Tries the package that the function $1 names, on the oldest Python and on the newest that is here.
try_on_each() {
  local minor python
  for minor in 11 "$(newest_python_minor)"; do
    python=$(find_python "$minor") || python=$PWD/build/python3.$minor/bin/python
    try_package "$python" "$("$1" "$minor")"
  done
}

newest_python_minor() {
  local minor
  for minor in 15 14 13; do find_python $minor >/dev/null && break; done
  echo "$minor"
}

# Takes Python's minor version, and the processor.
wheel_for() {
  echo "$PWD"/dist/*-"$( (($1 == 11)) && echo cp311 || echo abi3)"-manylinux*"${2:-x86_64}".whl
}
source_distribution() { echo "$PWD"/dist/*.tar.gz; }
last_commit() { echo "git+file://$PWD"; }
