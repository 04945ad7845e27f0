# For Warpline's wheel or package on a machine without root: see docs/install.md.
name: warpline
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # as the wheel's
  - pip
  - numpy
  - distributed
  - libstdcxx
  # For shaders and passes of your own, and for projects that use find_package(warpline).
  - cmake>=3.25
  - ninja
  - gxx=12
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc
