# The extension with the CUDA kernels, compiled for the CPU, in the place of the CPU kernels.
cmake_minimum_required(VERSION 3.26)
project(edgewise_cuda_shim LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(sanitizers -fsanitize=address,alignment,signed-integer-overflow -fno-sanitize-recover=all)
add_compile_options(-Wall -Wextra -Wno-unknown-pragmas -g1)
add_link_options(${sanitizers})

add_library(shim STATIC runtime.cpp threads.cpp)
target_include_directories(shim SYSTEM PUBLIC include)
target_compile_options(shim PRIVATE -O2)

file(GLOB kernel_sources CONFIGURE_DEPENDS ${root}/src/cuda/*.cu)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(kernels OBJECT ${kernel_sources})
target_include_directories(kernels PUBLIC ${root}/include ${root}/src)
target_compile_definitions(kernels PRIVATE EDGEWISE_SMALL_CHUNKS
  PUBLIC EDGEWISE_CUDA_VERSION=12000 EDGEWISE_CUDA_ARCHITECTURES="" EDGEWISE_COMPILER="shim")
target_compile_options(kernels PRIVATE -Og ${sanitizers} -fno-sanitize-address-use-after-scope)
target_link_libraries(kernels PUBLIC shim)

# The rest of the core, without the CPU's files whose work backend.cpp hands to the kernels.
file(GLOB core_sources CONFIGURE_DEPENDS ${root}/src/ops/*.cpp ${root}/src/plan/*.cpp ${root}/src/io/*.cpp)
file(GLOB cpu_sources CONFIGURE_DEPENDS ${root}/src/cpu/*/*.cpp)
set(replaced "attention|attention_backward|edge_softmax|gather|neighbors|push|scatter|sddmm|spmm|typed_product")
list(FILTER cpu_sources EXCLUDE REGEX "/cpu/(kernels/[a-z_]+|[a-z]+/(${replaced}))\\.cpp$")
add_library(core STATIC backend.cpp ${core_sources} ${cpu_sources})
target_link_libraries(core PUBLIC kernels)
# Dropout, the linear maps and the CPU's radius search keep their leaf loops, under each name.
foreach(isa Baseline Avx2 Avx512)
  add_library(leaves_${isa} OBJECT
    ${root}/src/cpu/kernels/dropout.cpp ${root}/src/cpu/kernels/product.cpp
    ${root}/src/cpu/kernels/sieve.cpp)
  target_compile_definitions(leaves_${isa} PRIVATE EDGEWISE_ISA=k${isa})
  target_link_libraries(leaves_${isa} PRIVATE kernels)
  target_sources(core PRIVATE $<TARGET_OBJECTS:leaves_${isa}>)
endforeach()
target_precompile_headers(core PRIVATE <algorithm> <functional> <sstream> <vector>)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
include(${root}/cmake/bindings.cmake)
edgewise_add_bindings(NOMINSIZE)
set_target_properties(_core PROPERTIES SUFFIX .so)
target_link_libraries(_core PRIVATE core)

find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(shim_tests ${test_sources})
target_compile_options(shim_tests PRIVATE ${sanitizers})
target_link_libraries(shim_tests PRIVATE core GTest::gtest_main)
