# Run resnet18.py in this folder first.
cmake_minimum_required(VERSION 3.16)
project(classify CXX)

add_library(resnet18 SHARED IMPORTED)
set_target_properties(resnet18 PROPERTIES IMPORTED_LOCATION "${CMAKE_CURRENT_SOURCE_DIR}/libresnet18.so")

add_executable(classify classify.cc)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE resnet18)
