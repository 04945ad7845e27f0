#!/usr/bin/env bash
# scripts/fuzz.sh SAMPLES_FOLDER SECONDS FORMAT...
# Fuzzes each reader under ASan and UBSan, after ./run.sh. A format is an extension; findings go to build/fuzz.
set -euo pipefail
samples=$(realpath "$1") seconds=$2
shift 2
cd "$(dirname "$0")/.."
source scripts/common.sh
install_packages clang-22 libclang-rt-22-dev
mkdir -p build/fuzz
sanitizers=-fsanitize=fuzzer,address,undefined
for file in tests/fuzz/readers.cpp host/io/npy.cpp host/io/mesh/*.cpp host/io/voxel/{binvox,host_grid,npy_voxels,vox_reader}.cpp \
  pipelines/scene/geometry.cpp; do
  object=build/fuzz/${file//\//_}.o
  [[ $object -nt $file ]] ||
    clang++-22 -std=c++20 -O1 -g1 -I. -I/usr/include/Imath $sanitizers -fno-sanitize-recover=all -c "$file" -o "$object"
done
clang++-22 $sanitizers build/fuzz/*.o -Lbuild/lib -Wl,-rpath,"$PWD/build/lib" -lwarpline -ltinygltf -ldraco -lmeshoptimizer \
  -lfmt -ltbb -lImath -o build/fuzz/readers
cd build/fuzz
for format in "$@"; do
  mkdir -p "$format"
  find "$samples" -iname "*.$format" -size -64k -exec cp -f {} "$format" \;
  WARPLINE_FORMAT=$format ./readers "$format" -max_total_time="$seconds" -timeout=10 -rss_limit_mb=4096 -close_fd_mask=3 \
    -artifact_prefix="$format-" 2>&1 | tail -n 40
done
