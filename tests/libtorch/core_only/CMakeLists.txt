# A program on the core alone, with the string ABI that torch 2.4's wheels have.
cmake_minimum_required(VERSION 3.18)
project(core_only LANGUAGES CXX)

find_package(edgewise 0.1 REQUIRED COMPONENTS core)

add_executable(core_only main.cpp)
target_compile_definitions(core_only PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(core_only PRIVATE edgewise::core)
