# Compilers and libraries that ask no more of a system than glibc 2.28, which RHEL 8 has. They run on
# x86-64, and build for x86_64 or aarch64. Source this after setup.sh.

declare -A conda_arch=([x86_64]=64 [aarch64]=aarch64) debian_arch=([x86_64]=amd64 [aarch64]=arm64)

# So that conda-forge gives no library that needs more.
export CONDA_OVERRIDE_GLIBC=2.28

libraries_for() { echo "$PWD/build/$1/libraries"; }
debian_for() { echo "$PWD/build/$1/debian"; }
sysroot_for() { echo "$PWD/build/$1/compiler/$1-conda-linux-gnu/sysroot"; }
tool_for() { echo "$PWD/build/$1/compiler/bin/$1-conda-linux-gnu-$2"; }

# Unpacks Debian's packages for the processor $1 into build/$2, and installs nothing.
need_from_debian() {
  local folder=$PWD/build/$2 wanted=("${@:3}") package
  [[ ${wanted[*]} != "$(cat "$folder/installed" 2>/dev/null)" ]] || return 0
  grep -qx VERSION_CODENAME=bookworm /etc/os-release || die "this takes packages of Debian 12"
  say "Unpacking into build/$2: ${wanted[*]}"
  rm -rf "$folder"
  mkdir -p "$folder/apt/partial"
  local apt=(apt-get -qq -o "APT::Architecture=${debian_arch[$1]}" -o APT::Sandbox::User="$(id -un)"
    -o "APT::Architectures=${debian_arch[$1]}" -o "Dir::State::Lists=$folder/apt"
    -o "Dir::Cache=$folder/apt" -o Dir::State::Status=/dev/null)
  "${apt[@]}" update >&2 || say "Going on with the lists that came"
  (cd "$folder/apt" && "${apt[@]}" download "${wanted[@]}")
  for package in "$folder"/apt/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  rm -rf "$folder/apt"
  echo "${wanted[*]}" >"$folder/installed"
}

need_toolchain() {
  local platform=linux-${conda_arch[$1]}
  need_from_conda "$1/compiler" "gxx_$platform=14" "sysroot_$platform=2.28"
  need_from_conda headers cli11 flatbuffers nlohmann_json
  # A later libcurl would bring ICU into the wheel, which is larger than all the rest.
  need_from_conda "$1/libraries" --platform "$platform" blosc bzip2 fmt 'libcurl<8.21' libdeflate \
    liblzma-devel lz4-c openssl snappy "$([[ $1 == x86_64 ]] && echo zstd-static || echo zstd)>=1.5.7"
  # conda-forge's Highway needs a libgcc that old systems lack, and Debian 12's does not.
  need_from_debian "$1" "$1/debian" libhwy-dev libhwy1 libpugixml-dev libpugixml1v5
  cp -au "$(debian_for "$1")"/usr/include/* "$(libraries_for "$1")/include/"
  cp -au "$(debian_for "$1")/usr/lib/$1-linux-gnu"/lib*.so* "$(libraries_for "$1")/lib/"
}

# Runs a command with the toolchain for the processor $1.
with_toolchain() {
  local libraries
  libraries=$(libraries_for "$1")
  CXX=$(tool_for "$1" g++) CC=$(tool_for "$1" gcc) ZSTD_ROOT=$libraries \
    CMAKE_PREFIX_PATH=$libraries:$PWD/build/headers \
    LDFLAGS="-static-libstdc++ -Wl,-rpath-link,$libraries/lib" "${@:2}"
}

# GoogleTest for the processor $1, from the source that Debian's package has.
need_googletest() {
  local prefix=$PWD/build/$1/googletest
  [[ ! -f $prefix/lib/libgmock.a ]] || return 0
  say "Building GoogleTest for $1"
  with_toolchain "$1" cmake -G Ninja -S /usr/src/googletest -B "$prefix/build" \
    --install-prefix "$prefix" --log-level=WARNING -Wno-dev >/dev/null
  cmake --build "$prefix/build" --target install >/dev/null
}

# Gives QEMU glibc 2.28 as its system. The build that is not static crashes if a forked child starts a
# thread.
need_qemu() {
  need qemu-user-static:qemu-aarch64-static
  QEMU_LD_PREFIX=$(sysroot_for aarch64)
  export QEMU_LD_PREFIX
}
