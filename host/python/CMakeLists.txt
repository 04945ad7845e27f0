find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB module_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${module_sources})
target_compile_definitions(_core PRIVATE WARPLINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE warpline)

# The build folder's python/ holds a package that can be imported. A wheel's is the whole install.
set(package ${PROJECT_BINARY_DIR}/python/warpline)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS warpline/*.*)
foreach(file ${python_files} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_command(OUTPUT ${package}/_passes.pyi
  COMMAND ${Python_EXECUTABLE} -B -c "from warpline._signatures import stubs; open('warpline/_passes.pyi', 'w').write(stubs())"
  DEPENDS _core warpline ${python_files}
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/python VERBATIM)
add_custom_target(python ALL DEPENDS ${package}/_passes.pyi)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  install(FILES ${package}/_passes.pyi DESTINATION .)
endif()
