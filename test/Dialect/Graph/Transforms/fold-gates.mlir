// RUN: dlc-opt %s --graph-fold-gates | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK-LABEL: @gated
// CHECK: %[[W:.*]] = graph.elementwise mul {{.*}} : <f32[n, 2, 3]>
// CHECK: graph.matmul %{{.*}}, %[[W]]
func.func @gated(%x: !graph.tensor<f32[n, 9, 9, 2]>, %s: !graph.tensor<f32[n, 1, 1, 2]>)
    -> !graph.tensor<f32[n, 9, 9, 3]> attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %w = graph.constant <f32[1, 1, 2, 3]> array<f32: 0.1, 0.2, 0.3, -0.4, 0.6, 0.7>
  %0 = graph.elementwise sigmoid %s : <f32[n, 1, 1, 2]>
  %1 = graph.broadcast %0 : <f32[n, 1, 1, 2]> -> <f32[n, 9, 9, 2]>
  %2 = graph.elementwise mul %1, %x : <f32[n, 9, 9, 2]>
  %3 = graph.conv %2, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, 9, 9, 2]>, <f32[1, 1, 2, 3]> -> <f32[n, 9, 9, 3]>
  return %3 : !graph.tensor<f32[n, 9, 9, 3]>
}

// CHECK-LABEL: @unbounded
// CHECK: graph.conv
func.func @unbounded(%x: !graph.tensor<f32[n, 9, 9, 2]>, %s: !graph.tensor<f32[n, 1, 1, 2]>)
    -> !graph.tensor<f32[n, 9, 9, 3]> attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %w = graph.constant <f32[1, 1, 2, 3]> array<f32: 0.1, 0.2, 0.3, -0.4, 0.6, 0.7>
  %0 = graph.elementwise exp %s : <f32[n, 1, 1, 2]>
  %1 = graph.broadcast %0 : <f32[n, 1, 1, 2]> -> <f32[n, 9, 9, 2]>
  %2 = graph.elementwise mul %1, %x : <f32[n, 9, 9, 2]>
  %3 = graph.conv %2, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, 9, 9, 2]>, <f32[1, 1, 2, 3]> -> <f32[n, 9, 9, 3]>
  return %3 : !graph.tensor<f32[n, 9, 9, 3]>
}

// CHECK-LABEL: @few_pixels
// CHECK: graph.conv
func.func @few_pixels(%x: !graph.tensor<f32[n, 2, 2, 2]>, %s: !graph.tensor<f32[n, 1, 1, 2]>)
    -> !graph.tensor<f32[n, 2, 2, 3]> attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %w = graph.constant <f32[1, 1, 2, 3]> array<f32: 0.1, 0.2, 0.3, -0.4, 0.6, 0.7>
  %0 = graph.elementwise sigmoid %s : <f32[n, 1, 1, 2]>
  %1 = graph.broadcast %0 : <f32[n, 1, 1, 2]> -> <f32[n, 2, 2, 2]>
  %2 = graph.elementwise mul %1, %x : <f32[n, 2, 2, 2]>
  %3 = graph.conv %2, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, 2, 2, 2]>, <f32[1, 1, 2, 3]> -> <f32[n, 2, 2, 3]>
  return %3 : !graph.tensor<f32[n, 2, 2, 3]>
}
