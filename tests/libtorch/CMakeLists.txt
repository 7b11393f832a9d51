# A user's project, built against the installed package. tests/libtorch/run builds and runs it.
cmake_minimum_required(VERSION 3.26)
project(edgewise_libtorch_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Werror -fPIC)
# GCC would spend much of its time collecting garbage among the templates of torch.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1500000>)
add_link_options(LINKER:--as-needed)

add_subdirectory(${EDGEWISE_EXAMPLE} example)
find_package(edgewise REQUIRED COMPONENTS core torch)
find_package(GTest REQUIRED)

# The front end as torch ops, for the tests in Python.
add_library(bridge SHARED bridge.cpp)
target_link_libraries(bridge PRIVATE edgewise::torch)

add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE edgewise::torch)

add_library(driver SHARED driver.cpp)
set_target_properties(driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)

# The guide's `cpp` samples, one after another, make a test too.
set(guide ${PROJECT_SOURCE_DIR}/../../docs/cpp.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
execute_process(COMMAND awk "/^```/ { inside = /cpp/; next } inside && !/^#include/" ${guide}
  OUTPUT_VARIABLE samples COMMAND_ERROR_IS_FATAL ANY)
configure_file(guide_test.cpp.in guide_test.cpp @ONLY)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(front_end_tests ${test_sources} ${PROJECT_BINARY_DIR}/guide_test.cpp)
set_target_properties(front_end_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(front_end_tests PRIVATE ${edgewise_TORCH_SOURCE_DIR})
target_link_libraries(front_end_tests PRIVATE edgewise::torch driver GTest::gtest_main)

# Torch's headers are most of the cost, so they are read once.
target_precompile_headers(edgewise_torch PRIVATE torch_headers.h)
foreach(target train_gcn serve_graph forces bridge serve front_end_tests)
  target_precompile_headers(${target} REUSE_FROM edgewise_torch)
endforeach()
