# A pass outside Warpline's tree: cmake -B build -DCMAKE_PREFIX_PATH=WARPLINE_FOLDER && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(auto_exposure LANGUAGES CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(warpline REQUIRED)
add_library(auto_exposure MODULE)
warpline_sources(auto_exposure auto_exposure.cu)
target_link_libraries(auto_exposure PRIVATE warpline::warpline)
