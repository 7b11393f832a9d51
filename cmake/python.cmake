# The extension module edgewise._core. It links neither torch nor a shared CUDA library.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
include(cmake/bindings.cmake)
edgewise_add_bindings(STABLE_ABI)
target_compile_options(_core PRIVATE ${EDGEWISE_WARNINGS})
target_link_libraries(_core PRIVATE edgewise::core)
install(TARGETS _core LIBRARY DESTINATION edgewise)
