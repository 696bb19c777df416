// RUN: dlc-opt %s --convert-graph-to-kernel --cpu-attach-target=cpu=x86-64-v4 --kernel-simplify-loops \
// RUN:   --cpu-merge-groups | FileCheck %s
// RUN: dlc-check %s

// The channels come first, so that the window can be unrolled.
// CHECK: kernel.for [{{.*}} to 9, [[N:d[0-9]+]] to 28]
// CHECK-NEXT: kernel.dot {{.*}} + 4 * ([[N]] / 4)], {{.*}} over [d{{[0-9]+}} to 4, d{{[0-9]+}} to 3,
func.func @fours(%x: !graph.tensor<f32[2, 11, 11, 28]>, %w: !graph.tensor<f32[3, 3, 4, 28]> {test.constant})
    -> !graph.tensor<f32[2, 9, 9, 28]> {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 7
      : <f32[2, 11, 11, 28]>, <f32[3, 3, 4, 28]> -> <f32[2, 9, 9, 28]>
  return %0 : !graph.tensor<f32[2, 9, 9, 28]>
}

// CHECK: kernel.for [{{.*}} to 5, d{{[0-9]+}} to 40]
func.func @eights(%x: !graph.tensor<f32[2, 11, 11, 15]>, %w: !graph.tensor<f32[3, 3, 3, 40]> {test.constant})
    -> !graph.tensor<f32[2, 5, 5, 40]> {
  %0 = graph.conv %x, %w strides [2, 2] dilations [1, 1] groups 5
      : <f32[2, 11, 11, 15]>, <f32[3, 3, 3, 40]> -> <f32[2, 5, 5, 40]>
  return %0 : !graph.tensor<f32[2, 5, 5, 40]>
}

// Six features do not divide a vector.
// CHECK: kernel.for [{{.*}} to 3, d{{[0-9]+}} to 6]
func.func @uneven(%x: !graph.tensor<f32[2, 11, 11, 18]>, %w: !graph.tensor<f32[3, 3, 6, 18]> {test.constant})
    -> !graph.tensor<f32[2, 9, 9, 18]> {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 3
      : <f32[2, 11, 11, 18]>, <f32[3, 3, 6, 18]> -> <f32[2, 9, 9, 18]>
  return %0 : !graph.tensor<f32[2, 9, 9, 18]>
}
