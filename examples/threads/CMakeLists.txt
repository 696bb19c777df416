cmake_minimum_required(VERSION 3.20)
project(threads CXX)

find_package(dlc REQUIRED)
dlc_add_model(digits ../digits/digits.onnx)
dlc_add_model(distances ../distances/distances.dl)

add_executable(threads threads.cpp)
target_compile_features(threads PRIVATE cxx_std_20)
target_link_libraries(threads PRIVATE digits distances)
