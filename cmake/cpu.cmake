# The CPU back end. Its leaf loops are compiled once for each instruction set.
set(EDGEWISE_ISAS Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND EDGEWISE_ISAS Avx2 Avx512)
  # Few processors are left that need it, so here a short build counts for more.
  set(flags_Baseline $<$<CONFIG:Release>:-O1>)
endif()
set(flags_Avx2 -mavx2 -mfma -mf16c -mtune=haswell)
set(flags_Avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mtune=skylake-avx512)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/kernels/*.cpp)
foreach(isa ${EDGEWISE_ISAS})
  add_library(edgewise_${isa} OBJECT ${kernel_sources})
  target_include_directories(edgewise_${isa} PRIVATE include src)
  target_compile_definitions(edgewise_${isa} PRIVATE EDGEWISE_ISA=k${isa})
  # The loops are vectorised by hand. -O3 only copies them, at three times the compile time.
  target_compile_options(edgewise_${isa} PRIVATE ${EDGEWISE_WARNINGS} -ffp-contract=fast
    -fno-exceptions $<$<CONFIG:Release>:-O2> ${flags_${isa}})
endforeach()

function(edgewise_add_cpu target)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*.cpp)
  target_sources(${target} PRIVATE ${sources})
  foreach(isa ${EDGEWISE_ISAS})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:edgewise_${isa}>)
  endforeach()
  # Most of the time for the core's small files goes into these.
  foreach(header algorithm functional optional span sstream vector)
    target_precompile_headers(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>)
  endforeach()
  find_package(Threads REQUIRED)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(EDGEWISE_OPENMP)
    find_package(OpenMP COMPONENTS CXX)
  endif()
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endfunction()
