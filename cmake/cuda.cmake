# The CUDA back end. It links the static CUDA runtime, which loads without a driver, and no other
# CUDA library.
#
#   EDGEWISE_CUDA             AUTO (on when a working nvcc is found), ON or OFF
#   CMAKE_CUDA_ARCHITECTURES  as in CMake, for example 86 or native
#
# Without them the environment's EDGEWISE_CUDA and CUDAARCHS count.
if(NOT DEFINED EDGEWISE_CUDA)
  set(EDGEWISE_CUDA "$ENV{EDGEWISE_CUDA}")
endif()
string(TOUPPER "${EDGEWISE_CUDA}" cuda_choice)
if(NOT cuda_choice MATCHES "^(|AUTO|ON|OFF|TRUE|FALSE|1|0)$")
  message(FATAL_ERROR "EDGEWISE_CUDA is '${EDGEWISE_CUDA}', but must be AUTO, ON or OFF.")
endif()

# Sets `result` to the version of a working nvcc, written as CUDART_VERSION is, or to 0.
function(edgewise_find_nvcc result)
  include(CheckLanguage)
  check_language(CUDA)
  set(${result} 0 PARENT_SCOPE)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # so that the next run looks again
    return()
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner)
  if(banner MATCHES "release ([0-9]+)\\.([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
    math(EXPR version "${CMAKE_MATCH_1} * 1000 + ${CMAKE_MATCH_2} * 10")
    set(${result} ${version} PARENT_SCOPE)
  endif()
endfunction()

# Machine code for each generation that this nvcc knows, and PTX for the newest alone: a driver that
# has to compile PTX must be as new as the toolkit.
function(edgewise_default_architectures result)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  foreach(number 70 75 80 90 100 120)
    if(known MATCHES "sm_${number}[\r\n]")
      list(APPEND real ${number}-real)
      set(newest ${number})
    endif()
  endforeach()
  set(${result} ${real} ${newest}-virtual PARENT_SCOPE)
endfunction()

# Spells out what CMake's names stand for: "90" is "90-real 90-virtual".
function(edgewise_describe_architectures result names)
  if(names MATCHES "^(native|all|all-major)$")
    string(MAKE_C_IDENTIFIER ${names} suffix)
    string(TOUPPER ${suffix} suffix)
    set(names ${CMAKE_CUDA_ARCHITECTURES_${suffix}})
  endif()
  list(TRANSFORM names REPLACE "^([0-9]+[a-z]?)$" "\\1-real \\1-virtual")
  list(JOIN names " " text)
  set(${result} ${text} PARENT_SCOPE)
endfunction()

set(cuda_version 0)
set(cuda_architectures "")
if(NOT cuda_choice MATCHES "^(OFF|FALSE|0)$")
  edgewise_find_nvcc(cuda_version)
endif()

if(cuda_version)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    edgewise_default_architectures(CMAKE_CUDA_ARCHITECTURES)
  endif()
  enable_language(CUDA)
  edgewise_describe_architectures(cuda_architectures "${CMAKE_CUDA_ARCHITECTURES}")
  message(STATUS "Edgewise: CUDA ${CMAKE_CUDA_COMPILER_VERSION} for ${cuda_architectures}")

  file(GLOB cuda_sources CONFIGURE_DEPENDS src/cuda/*.cu)
  target_sources(edgewise_core PRIVATE ${cuda_sources})
  set_target_properties(edgewise_core PROPERTIES
    CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
    CUDA_STANDARD 20
    CUDA_STANDARD_REQUIRED ON
    CUDA_VISIBILITY_PRESET hidden
    CUDA_RUNTIME_LIBRARY Static)
  target_compile_options(edgewise_core PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all -Wno-deprecated-gpu-targets>)
elseif(cuda_choice MATCHES "^(ON|TRUE|1)$")
  message(FATAL_ERROR "EDGEWISE_CUDA is on, but no working nvcc of CUDA 12 or newer was found. "
    "Put it on the PATH or name it in CUDACXX, and name a g++ that it supports in CUDAHOSTCXX.")
else()
  message(STATUS "Edgewise: no CUDA kernels")
endif()

target_compile_definitions(edgewise_core PRIVATE
  EDGEWISE_CUDA_VERSION=${cuda_version} EDGEWISE_CUDA_ARCHITECTURES="${cuda_architectures}")
