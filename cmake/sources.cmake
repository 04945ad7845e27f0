# Adds sources with kernels to a target, here and in projects that find the package.
if(WARPLINE_HAS_CUDA)
  # Debian 12's CMake does not know that nvcc has C++20, and would name an older standard.
  foreach(standard 11 14 17 20)
    set(CMAKE_CUDA${standard}_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA${standard}_EXTENSION_COMPILE_OPTION -std=c++20)
  endforeach()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()

# nvcc compiles a .cu file for both executors. Without nvcc, it is C++.
function(warpline_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set(kernel_files ${ARGN})
  list(FILTER kernel_files INCLUDE REGEX "\\.cu$")
  if(kernel_files AND NOT WARPLINE_HAS_CUDA)
    set_source_files_properties(${kernel_files} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
