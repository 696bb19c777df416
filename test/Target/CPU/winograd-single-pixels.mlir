// RUN: dlc-opt %s --graph-fold-constants --convert-graph-to-kernel --cpu-winograd \
// RUN:   --mlir-elide-resource-strings-if-larger=8 | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK: program.launch @conv{{.*}} if
// CHECK: program.launch @winograd{{.*}} if
// CHECK: kernel.func @conv
// CHECK: kernel.dot {{.*}} over [d{{[0-9]+}} to 64]
func.func @main(%x: !graph.tensor<f32[n, h, w, 64]>) -> !graph.tensor<f32[n, h, w, 64]>
    attributes {test.sizes = [{n = 7, h = 1, w = 1}, {n = 2, h = 1, w = 2}, {n = 1, h = 9, w = 5}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %f = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 64, 64]>
  %0 = graph.pad %x with %zero low [0, 1, 2, 0] : <f32[n, h, w, 64]>, <f32[]> -> <f32[n, h + 2, w + 2, 64]>
  %1 = graph.conv %0, %f strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, h + 2, w + 2, 64]>, <f32[3, 3, 64, 64]> -> <f32[n, h, w, 64]>
  return %1 : !graph.tensor<f32[n, h, w, 64]>
}
