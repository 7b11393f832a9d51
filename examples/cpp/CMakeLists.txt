# cmake -B build -Dedgewise_DIR="$(edgewise --cmake-dir)" && cmake --build build && build/train_gcn
cmake_minimum_required(VERSION 3.18)
project(edgewise_examples LANGUAGES CXX)

find_package(edgewise REQUIRED COMPONENTS torch)

foreach(program train_gcn serve_graph forces)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE edgewise::torch)
endforeach()
