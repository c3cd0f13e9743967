# Makes the packages in dist/, and tries them as a user would. Source it after setup.sh.

# Each build is in a `build/wheel` below its own copy of the source, so they all share ccache.
pip_build_options=(
  --quiet --disable-pip-version-check
  --config-settings=build-dir=build/wheel
  --config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache
  "--config-settings=cmake.define.BLAZARR_WERROR=${BLAZARR_WERROR:-OFF}"
)

# Runs a command with its temporary files in $1, which is then the root of what ccache sees.
in_scratch() { TMPDIR=$1 CCACHE_BASEDIR=$1 "${@:2}"; }

# A compiler and libraries that ask no more of a system than glibc 2.28, which RHEL 8 has. A later
# libcurl would bring ICU into the wheel, which is larger than all the rest.
manylinux=$PWD/build/manylinux
need_manylinux() {
  need_from_conda manylinux gxx_linux-64=14 sysroot_linux-64=2.28 blosc bzip2 cli11 flatbuffers fmt \
    libcurl=8.20 libdeflate liblzma-devel lz4-c nlohmann_json openssl pugixml snappy \
    'zstd-static>=1.5.7'
  # conda-forge's Highway needs a libgcc that old systems lack, and Debian 12's does not.
  cp -a /usr/include/hwy "$manylinux/include/"
  cp -a /usr/lib/x86_64-linux-gnu/libhwy.so* "$manylinux/lib/"
}

# Builds a wheel for Python $1 from the source distribution in the folder $2, and bundles its
# libraries. The wheel goes there too.
make_wheel() {
  need_manylinux
  need_from_conda "python$1" "python=$1" libstdcxx
  local scratch
  scratch=$(mktemp -d)
  say "Building a wheel for Python $1"
  CXX=$manylinux/bin/x86_64-conda-linux-gnu-g++ CMAKE_PREFIX_PATH=$manylinux ZSTD_ROOT=$manylinux \
    LDFLAGS=-static-libstdc++ in_scratch "$scratch" \
    .venv/bin/python -m pip --python "build/python$1/bin/python" wheel "${pip_build_options[@]}" \
    --no-deps --no-cache-dir --wheel-dir "$scratch/built" "$2"/*.tar.gz
  # NVIDIA's libraries may not be passed on. They come with the extra `cuda`.
  AUDITWHEEL_LD_LIBRARY_PATH=$manylinux/lib .venv/bin/auditwheel repair --strip \
    --plat manylinux_2_28_x86_64 --only-plat --exclude 'libnvcomp*' --exclude 'libcufile*' \
    --wheel-dir "$scratch/repaired" "$scratch"/built/*.whl 2>"$scratch/log" ||
    die "$(cat "$scratch/log")"
  .venv/bin/python tools/add_licences.py "$scratch"/repaired/*.whl "$manylinux" "$2"
  rm -rf "$scratch"
}

# Empties the folder $1, and builds into it the source distribution and the wheel on the stable ABI.
make_stable_packages() {
  rm -rf "$1"
  say "Building the source distribution"
  .venv/bin/python -m build --quiet --sdist --outdir "$1" .
  make_wheel 3.13 "$1"
}

make_packages() {
  make_stable_packages dist
  make_wheel 3.11 dist
  ls -sh dist
}

# Installs $2 into a new environment of the Python $1, outside the checkout, and uses it there. Any
# more arguments start that Python.
try_package() {
  local scratch root=$PWD
  scratch=$(mktemp -d)
  say "Trying $2 on $("$1" --version)"
  "$1" -m venv "$scratch/venv"
  in_scratch "$scratch" "$scratch/venv/bin/pip" install "${pip_build_options[@]}" "$2"
  (cd "$scratch" && PATH=$scratch/venv/bin:$PATH "${@:3}" "$scratch/venv/bin/python" -I \
    "$root/tests/packages/use.py" "$2")
  rm -rf "$scratch"
}

# Tries the wheel on the stable ABI with the loader and the libraries of glibc 2.28.
try_on_oldest_glibc() {
  local glibc=$manylinux/x86_64-conda-linux-gnu/sysroot/lib64 python=$PWD/build/python3.13
  try_package "$python/bin/python" "$(wheel_for 13)" env BLAZARR_EXPECTED_GLIBC=2.28 \
    "$glibc/ld-linux-x86-64.so.2" --library-path "$glibc:$python/lib"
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
