# cmake -B build -Dedgewise_DIR="$(edgewise --cmake-dir)" && cmake --build build && build/train_gcn
cmake_minimum_required(VERSION 3.18)
project(train_gcn LANGUAGES CXX)

find_package(edgewise REQUIRED COMPONENTS torch)

add_executable(train_gcn train_gcn.cpp)
target_link_libraries(train_gcn PRIVATE edgewise::torch)
