# Adds the extension module `_core`, without the core that it needs. Further arguments are nanobind's.
function(edgewise_add_bindings)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../bindings/*.cpp)
  nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN edgewise ${ARGN} ${sources})

  # Most of the time for these small files goes into nanobind's headers.
  target_precompile_headers(_core PRIVATE <nanobind/nanobind.h>)
  get_target_property(libraries _core LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^nanobind-static")
  set_target_properties(${libraries} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()
