find_package(GTest REQUIRED)

add_library(warpline_test_support STATIC support.cpp reference.cpp voxel_reference.cpp)
target_link_libraries(warpline_test_support PUBLIC warpline GTest::gtest_main)

# Runs on both executors, and is installed.
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp *_test.cu)
add_executable(warpline-tests)
warpline_sources(warpline-tests ${test_sources})
target_link_libraries(warpline-tests PRIVATE warpline_test_support)
set(installed_programs ${installed_programs} warpline-tests PARENT_SCOPE)
add_test(NAME kernels COMMAND warpline-tests)
if(WARPLINE_SANITIZE)
  return()
endif()

find_package(OpenGL REQUIRED COMPONENTS OpenGL EGL)
add_executable(llvmpipe-check llvmpipe_check.cpp)
target_link_libraries(llvmpipe-check PRIVATE warpline_test_support OpenGL::OpenGL OpenGL::EGL)
add_test(NAME llvmpipe COMMAND llvmpipe-check)

if(WARPLINE_HAS_CUDA)
  # NVRTC must not see the system's other headers, so GLM gets a folder of its own.
  find_path(GLM_INCLUDE_DIR glm/glm.hpp REQUIRED)
  file(CREATE_LINK ${GLM_INCLUDE_DIR}/glm ${CMAKE_CURRENT_BINARY_DIR}/glm SYMBOLIC)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include_dir)
  add_executable(nvrtc-check nvrtc_check.cpp)
  target_compile_definitions(nvrtc-check PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" CUDA_FOLDER="${cuda_include_dir}"
                             BUILD_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(nvrtc-check PRIVATE warpline GTest::gtest_main CUDA::nvrtc)
  add_test(NAME nvrtc COMMAND nvrtc-check)
endif()
