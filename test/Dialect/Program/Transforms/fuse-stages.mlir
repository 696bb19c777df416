// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel --program-fuse-stages \
// RUN:   | FileCheck %s

// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch @attention(
// CHECK-NEXT: }
// CHECK: kernel.for [d[[HEAD:[0-9]+]] to 3, d[[BLOCK:[0-9]+]] to (n + 23) / 24]
// CHECK-NEXT: %[[SCORES:.*]] = kernel.scratch n * min(n, 24)
// CHECK-NEXT: %[[WEIGHTS:.*]] = kernel.scratch n * min(n, 24)
// CHECK-NEXT: kernel.for [d[[ROW:[0-9]+]] to min(n - 24 * d[[BLOCK]], 24),
// CHECK: kernel.store %{{.*}}, %[[SCORES]][n * d[[ROW]] + d{{[0-9]+}}]
// CHECK: kernel.load %[[SCORES]]
// CHECK: kernel.dot %[[WEIGHTS]]
func.func @main(%q: !graph.tensor<f32[3, n, 8]>, %k: !graph.tensor<f32[3, 8, n]>)
    -> !graph.tensor<f32[3, n, 8]> {
  %0 = graph.matmul %q, %k : <f32[3, n, 8]>, <f32[3, 8, n]> -> <f32[3, n, n]>
  %1 = graph.softmax %0 axis 2 : <f32[3, n, n]>
  %2 = graph.matmul %1, %q : <f32[3, n, n]>, <f32[3, n, 8]> -> <f32[3, n, 8]>
  return %2 : !graph.tensor<f32[3, n, 8]>
}

// -----

// The second product reads columns of the first.
// CHECK-LABEL: program.entry
// CHECK-NOT: @attention
func.func @main(%q: !graph.tensor<f32[n, 8]>, %k: !graph.tensor<f32[8, n]>) -> !graph.tensor<f32[n, 8]> {
  %0 = graph.matmul %q, %k : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.transpose %0 [1, 0] : <f32[n, n]> -> <f32[n, n]>
  %2 = graph.matmul %1, %q : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %2 : !graph.tensor<f32[n, 8]>
}

// -----

// The weights are a result too.
// CHECK-LABEL: program.entry
// CHECK-NOT: @attention
func.func @main(%q: !graph.tensor<f32[n, 8]>, %k: !graph.tensor<f32[8, n]>)
    -> (!graph.tensor<f32[n, 8]>, !graph.tensor<f32[n, n]>) {
  %0 = graph.matmul %q, %k : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.softmax %0 axis 1 : <f32[n, n]>
  %2 = graph.matmul %1, %q : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %2, %1 : !graph.tensor<f32[n, 8]>, !graph.tensor<f32[n, n]>
}

// -----

// Two products that are added are no chain.
// CHECK-LABEL: program.entry
// CHECK-NOT: @attention
func.func @main(%a: !graph.tensor<f32[n, 8]>, %b: !graph.tensor<f32[8, 16]>,
                %c: !graph.tensor<f32[8, 16]>) -> !graph.tensor<f32[n, 16]> {
  %0 = graph.matmul %a, %b : <f32[n, 8]>, <f32[8, 16]> -> <f32[n, 16]>
  %1 = graph.matmul %a, %c : <f32[n, 8]>, <f32[8, 16]> -> <f32[n, 16]>
  %2 = graph.elementwise add %0, %1 : <f32[n, 16]>
  return %2 : !graph.tensor<f32[n, 16]>
}

// -----

// Nor are rows that come one at a time, and share their right operands.
// CHECK-LABEL: program.entry
// CHECK-NOT: @attention
func.func @main(%x: !graph.tensor<f32[n, 1, 8]>, %w: !graph.tensor<f32[1, 8, 8]>)
    -> !graph.tensor<f32[n, 1, 8]> {
  %b = graph.broadcast %w : <f32[1, 8, 8]> -> <f32[n, 8, 8]>
  %0 = graph.matmul %x, %b : <f32[n, 1, 8]>, <f32[n, 8, 8]> -> <f32[n, 1, 8]>
  %1 = graph.matmul %0, %b : <f32[n, 1, 8]>, <f32[n, 8, 8]> -> <f32[n, 1, 8]>
  return %1 : !graph.tensor<f32[n, 1, 8]>
}
