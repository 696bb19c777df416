// RUN: dlc-opt %s --graph-fold-constants --graph-skip-padding | FileCheck %s
// RUN: dlc-check %s --cpu=native

// Only the middle column of taps ever meets the image.
// CHECK-LABEL: @narrow
// CHECK-COUNT-2: graph.matmul {{.*}} -> <f32[n, 3, 4, 8]>
// CHECK: graph.matmul {{.*}} -> <f32[n, 9, 4, 8]>
// CHECK-NOT: graph.{{conv|matmul}}
func.func @narrow(%x: !graph.tensor<f32[n, 9, 4, 40]>) -> !graph.tensor<f32[n, 9, 4, 8]>
    attributes {test.sizes = [{n = 0}, {n = 2}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 40, 8]>
  %0 = graph.pad %x with %zero low [0, 6, 6, 0] : <f32[n, 9, 4, 40]>, <f32[]> -> <f32[n, 21, 16, 40]>
  %1 = graph.conv %0, %w strides [1, 1] dilations [6, 6] groups 1
      : <f32[n, 21, 16, 40]>, <f32[3, 3, 40, 8]> -> <f32[n, 9, 4, 8]>
  return %1 : !graph.tensor<f32[n, 9, 4, 8]>
}

// CHECK-LABEL: @any_size
// CHECK-COUNT-9: graph.matmul
func.func @any_size(%x: !graph.tensor<f32[1, h, w, 40]>) -> !graph.tensor<f32[1, h, w, 8]>
    attributes {test.sizes = [{h = 1, w = 24}, {h = 25, w = 7}, {h = 50, w = 31}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 40, 8]>
  %0 = graph.pad %x with %zero low [0, 24, 24, 0] : <f32[1, h, w, 40]>, <f32[]> -> <f32[1, h + 48, w + 48, 40]>
  %1 = graph.conv %0, %w strides [1, 1] dilations [24, 24] groups 1
      : <f32[1, h + 48, w + 48, 40]>, <f32[3, 3, 40, 8]> -> <f32[1, h, w, 8]>
  return %1 : !graph.tensor<f32[1, h, w, 8]>
}

// CHECK-LABEL: @little_padding
// CHECK: graph.conv
func.func @little_padding(%x: !graph.tensor<f32[1, 20, 20, 40]>) -> !graph.tensor<f32[1, 20, 20, 8]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 40, 8]>
  %0 = graph.pad %x with %zero low [0, 2, 2, 0] : <f32[1, 20, 20, 40]>, <f32[]> -> <f32[1, 24, 24, 40]>
  %1 = graph.conv %0, %w strides [1, 1] dilations [2, 2] groups 1
      : <f32[1, 24, 24, 40]>, <f32[3, 3, 40, 8]> -> <f32[1, 20, 20, 8]>
  return %1 : !graph.tensor<f32[1, 20, 20, 8]>
}

// The padding times an infinite weight is NaN.
// CHECK-LABEL: @infinite
// CHECK: graph.conv
func.func @infinite(%x: !graph.tensor<f32[1, 4, 4, 40]>) -> !graph.tensor<f32[1, 4, 4, 8]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0x7F800000>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 40, 8]>
  %0 = graph.pad %x with %zero low [0, 6, 6, 0] : <f32[1, 4, 4, 40]>, <f32[]> -> <f32[1, 16, 16, 40]>
  %1 = graph.conv %0, %w strides [1, 1] dilations [6, 6] groups 1
      : <f32[1, 16, 16, 40]>, <f32[3, 3, 40, 8]> -> <f32[1, 4, 4, 8]>
  return %1 : !graph.tensor<f32[1, 4, 4, 8]>
}

// CHECK-LABEL: @one_pixel
// CHECK-NOT: graph.conv
// CHECK: graph.matmul
func.func @one_pixel(%x: !graph.tensor<f32[5, 1, 1, 40]>) -> !graph.tensor<f32[5, 1, 1, 8]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 40, 8]>
  %0 = graph.pad %x with %zero low [0, 1, 1, 0] : <f32[5, 1, 1, 40]>, <f32[]> -> <f32[5, 3, 3, 40]>
  %1 = graph.conv %0, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[5, 3, 3, 40]>, <f32[3, 3, 40, 8]> -> <f32[5, 1, 1, 8]>
  return %1 : !graph.tensor<f32[5, 1, 1, 8]>
}
