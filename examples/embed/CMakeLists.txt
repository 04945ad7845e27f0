# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_WARPLINE_IS && cmake --build build && build/embed
cmake_minimum_required(VERSION 3.25)
project(embed CXX)

find_package(warpline 0.1 REQUIRED)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE warpline::warpline)
target_compile_definitions(embed PRIVATE WITH_CUDA=$<BOOL:${WARPLINE_HAS_CUDA}>)
