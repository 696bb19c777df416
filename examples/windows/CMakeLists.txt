cmake_minimum_required(VERSION 3.20)
project(classify C)

find_package(dlc REQUIRED)
dlc_add_model(digits ../digits/digits.onnx SHARED OPTIONS --cpu x86-64-v2,x86-64-v3,x86-64-v4)

add_executable(classify ../digits/classify.c)
target_link_libraries(classify PRIVATE digits)
add_custom_command(TARGET classify POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:digits>" "$<TARGET_FILE_DIR:classify>")
