#!/usr/bin/env bash
# Installs what is missing, builds build/bin/warpline for this machine, and renders showcase.png.
# Arguments go to the showcase pipeline, for example --size 3840x2160.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/common.sh

install_packages "${build_packages[@]}"
architectures=$(gpu_architectures)
options=(-DWARPLINE_CUDA=OFF)
if [[ -n $architectures ]] && has_nvcc; then
  options=(-DWARPLINE_CUDA=ON "-DCMAKE_CUDA_ARCHITECTURES=$architectures")
elif [[ -n $architectures ]]; then
  cat >&2 <<END
This machine has a GPU but no nvcc of CUDA $oldest_cuda or later, so Warpline is built for the CPU alone.
Install the CUDA Toolkit from https://developer.nvidia.com/cuda-downloads, put its bin folder on PATH,
and run this again.
END
fi
build build -DWARPLINE_TESTS=OFF "${cached[@]}" "${options[@]}"
build/bin/warpline run showcase "$@"
