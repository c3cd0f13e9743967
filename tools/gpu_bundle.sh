# Packs what `./dev gpu-check` takes to a machine with a GPU. Source this after tools/setup.sh.
# The bundle carries NVIDIA's libraries, so it is for private use and never published.

# For the bundle and a checkout together.
most_gpu_bytes=$((64 << 20))

# Prints the name and the path of each shared library that the files need.
libraries_of() { ldd "$@" | sed -n 's/^\s*\(\S*\) => \(\/.*\) (0x.*/\1 \2/p' | sort -u; }

# Gives the bundle at $1 the libraries that the other files need. glibc must be the driver's own.
add_libraries() {
  local name path in_wheel
  while read -r name path; do
    case $name in libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libresolv.so*) continue ;; esac
    # The wheel has most, with a hash in their names. A second copy would take 8 MB.
    in_wheel=$(basename "$(realpath "$path")")
    in_wheel=("$1/site/blazarr.libs/${in_wheel%%.*}"-????????".${in_wheel#*.}")
    if [[ -f ${in_wheel[0]} ]]; then
      ln -s "..${in_wheel[0]#"$1"}" "$1/lib/$name"
    else
      cp -L "$path" "$1/lib/$name"
    fi
  done < <(libraries_of "${@:2}")
}

# Takes the bundle's file, and the wheel to put in it.
pack_gpu_bundle() {
  local bundle=$1 root=build/gpu-check/blazarr-gpu-check nvidia=build/nvidia/nvidia
  local built=(build/release/tests/gpu/{gpu_check,gpu_bench,libblazarr_double.so})
  local backend=$root/site/blazarr/libblazarr_cuda.so
  need_in_folder build/pytest "$(python_group test | grep '^pytest=')" --no-compile
  rm -rf $root "$bundle"
  mkdir -p $root/{bench,bin,lib/nvidia,sanitizer,site,tests/{gpu,plan,support}}

  .venv/bin/python -m zipfile --extract "$2" $root/site
  rm -r $root/site/blazarr-*.data # the command-line program
  cp -r build/pytest/{*/,*.py} $root/site/
  cp "${built[@]:0:2}" $root/bin/
  cp "${built[2]}" $root/lib/
  cp build/cuda/src/gpu/cuda/libblazarr_cuda.so $backend
  strip --strip-unneeded $root/bin/* $root/lib/*.so $backend
  .venv/bin/patchelf --set-rpath '$ORIGIN/../../lib/nvidia' $backend
  .venv/bin/patchelf --set-rpath '$ORIGIN' $root/lib/libblazarr_double.so
  add_libraries $root "${built[@]}"
  cp $nvidia/libnvcomp/lib64/libnvcomp.so.5 $nvidia/cu13/lib/libcufile.so.0 $root/lib/nvidia/
  cp $nvidia/cu13/lib/lib{Interceptor,TreeLauncher,sanitizer-public}* $nvidia/cu13/bin/* $root/sanitizer/

  cp -r tests/gpu/{*.py,stand_ins} $root/tests/gpu/
  cp --parents tests/{support/random_{arrays,views},plan/test_selections}.py $root/
  cp bench/gpu.py $root/bench/
  cp tools/gpu_check.sh $root/check.sh
  cp tools/gpu_probe.py $root/probe.py
  printf '[pytest]\nfaulthandler_timeout = 60\n' >$root/pytest.ini
  echo "$(git describe --always --dirty), packed with $(getconf GNU_LIBC_VERSION)" >$root/commit.txt
  # A bare system has gzip, and may lack the better compressors.
  tar --create --gzip --file "$bundle" --exclude=__pycache__ --owner=0 --group=0 -C ${root%/*} ${root##*/}

  local size checkout
  size=$(stat --format=%s "$bundle")
  checkout=$(git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from=- | wc --bytes)
  say "Packed $bundle: $((size >> 20)) MiB, and $(((size + checkout) >> 20)) MiB with the checkout"
  ((size + checkout <= most_gpu_bytes)) || die "that is over $((most_gpu_bytes >> 20)) MiB"
}
