find_package(GTest REQUIRED)

add_library(warpline_test_support STATIC support.cpp reference.cpp)
target_link_libraries(warpline_test_support PUBLIC warpline GTest::gtest_main)

# Runs on both executors, and is installed.
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp *_test.cu)
add_executable(warpline-tests)
warpline_sources(warpline-tests ${test_sources})
target_link_libraries(warpline-tests PRIVATE warpline_test_support)
set(installed_programs ${installed_programs} warpline-tests PARENT_SCOPE)
