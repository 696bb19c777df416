// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel=max-head-size=64 --cpu-decompose-attention \
// RUN:   | FileCheck %s

// CHECK-LABEL: kernel.func @attention
// CHECK-NEXT: kernel.for [d[[HEAD:[0-9]+]] to 3, d[[BLOCK:[0-9]+]] to (n + 23) / 24]
// CHECK-NEXT: %[[SCORES:.*]] = kernel.scratch n * min(n, 24)
// CHECK-NEXT: kernel.for [d[[ROW:[0-9]+]] to min(n - 24 * d[[BLOCK]], 24),
// CHECK-NEXT: kernel.dot
// CHECK-NEXT: kernel.store %{{.*}}, %[[SCORES]][n * d[[ROW]] + d{{[0-9]+}}]
// CHECK: kernel.reduce max
// CHECK: math.exp
// CHECK: kernel.dot %[[SCORES]]
func.func @main(%q: !graph.tensor<f32[3, n, 8]>, %k: !graph.tensor<f32[3, 8, n]>)
    -> !graph.tensor<f32[3, n, 8]> {
  %0 = graph.matmul %q, %k : <f32[3, n, 8]>, <f32[3, 8, n]> -> <f32[3, n, n]>
  %1 = graph.softmax %0 axis 2 : <f32[3, n, n]>
  %2 = graph.matmul %1, %q : <f32[3, n, n]>, <f32[3, n, 8]> -> <f32[3, n, 8]>
  return %2 : !graph.tensor<f32[3, n, 8]>
}

// -----

// Heads of one query each, which share their keys and values, are one block.
// CHECK-LABEL: kernel.func @attention
// CHECK-NEXT: kernel.for [d{{[0-9]+}} to 1, d{{[0-9]+}} to 1]
// CHECK-NEXT: kernel.scratch 96
func.func @main(%q: !graph.tensor<f32[12, 1, 8]>, %k: !graph.tensor<f32[1, 8, 8]>)
    -> !graph.tensor<f32[12, 1, 8]> {
  %b = graph.broadcast %k : <f32[1, 8, 8]> -> <f32[12, 8, 8]>
  %0 = graph.matmul %q, %b : <f32[12, 1, 8]>, <f32[12, 8, 8]> -> <f32[12, 1, 8]>
  %1 = graph.softmax %0 axis 2 : <f32[12, 1, 8]>
  %2 = graph.matmul %1, %b : <f32[12, 1, 8]>, <f32[12, 8, 8]> -> <f32[12, 1, 8]>
  return %2 : !graph.tensor<f32[12, 1, 8]>
}
