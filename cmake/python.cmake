# The extension module edgewise._core. It links neither torch nor a shared CUDA library.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN edgewise ${binding_sources})
target_compile_options(_core PRIVATE ${EDGEWISE_WARNINGS})
target_link_libraries(_core PRIVATE edgewise::core)
install(TARGETS _core LIBRARY DESTINATION edgewise)
