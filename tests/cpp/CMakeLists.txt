include(FetchContent)
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
FetchContent_Declare(googletest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  SYSTEM FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

function(edgewise_test name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE ${EDGEWISE_WARNINGS} -O1)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE edgewise::core GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

edgewise_test(ops_test aligned_test.cpp dense_test.cpp ops_test.cpp plan_test.cpp pool_test.cpp
  threads_test.cpp unsorted_test.cpp weighted_test.cpp)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  # QEMU 7 itself aborts when the forked child of a process with threads starts one.
  set_tests_properties(ops_test PROPERTIES ENVIRONMENT GTEST_FILTER=-Pool.StartsAnewInAForkedChild)
endif()

# With the compiler's default instruction set, and with 64-byte vectors on any processor.
edgewise_test(simd_test simd_test.cpp)
edgewise_test(simd_wide_test simd_test.cpp)
target_compile_definitions(simd_wide_test PRIVATE EDGEWISE_VECTOR_BYTES=64)
target_compile_options(simd_wide_test PRIVATE -Wno-psabi)

foreach(isa ${EDGEWISE_ISAS})
  add_test(NAME symbols_${isa} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
    "-DOBJECTS=$<TARGET_OBJECTS:edgewise_${isa}>" -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
endforeach()
