# The CMake package: the core as a shared library, the headers, and the front end's sources.
include(CMakePackageConfigHelpers)
if(SKBUILD)
  # In a wheel, it all goes inside the Python package.
  set(package_lib edgewise/lib)
  set(package_include edgewise/include)
  set(package_sources edgewise/share/edgewise/libtorch)
  set(package_cmake edgewise/share/cmake/edgewise)
else()
  include(GNUInstallDirs)
  set(package_lib ${CMAKE_INSTALL_LIBDIR})
  set(package_include ${CMAKE_INSTALL_INCLUDEDIR})
  set(package_sources ${CMAKE_INSTALL_DATADIR}/edgewise/libtorch)
  set(package_cmake ${CMAKE_INSTALL_LIBDIR}/cmake/edgewise)
endif()

# It is the static core's objects again, so it costs one link. A user's link then needs neither
# OpenMP nor the CUDA runtime.
file(CONFIGURE OUTPUT shared.cpp CONTENT "")
add_library(edgewise_shared SHARED ${PROJECT_BINARY_DIR}/shared.cpp)
set_target_properties(edgewise_shared PROPERTIES OUTPUT_NAME edgewise_core EXPORT_NAME core)
target_link_libraries(edgewise_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,edgewise_core>)
target_compile_features(edgewise_shared PUBLIC cxx_std_20)
target_include_directories(edgewise_shared PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${package_include}>)
set_target_properties(edgewise_core edgewise_io PROPERTIES
  CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN ON)
if(NOT APPLE)
  # Calls within the library stay direct, and may be inlined.
  foreach(target edgewise_core edgewise_io)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  endforeach()
  target_link_options(edgewise_shared PRIVATE
    LINKER:-Bsymbolic-functions "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map")
endif()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/edgewise-config.cmake.in edgewise-config.cmake
  INSTALL_DESTINATION ${package_cmake} PATH_VARS package_sources)
write_basic_package_version_file(edgewise-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS edgewise_shared EXPORT edgewise-core LIBRARY DESTINATION ${package_lib})
install(EXPORT edgewise-core NAMESPACE edgewise:: DESTINATION ${package_cmake})
install(FILES ${PROJECT_BINARY_DIR}/edgewise-config.cmake
  ${PROJECT_BINARY_DIR}/edgewise-config-version.cmake DESTINATION ${package_cmake})
install(DIRECTORY include/edgewise DESTINATION ${package_include})
install(DIRECTORY src/libtorch/ DESTINATION ${package_sources})
