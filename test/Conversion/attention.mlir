// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel="max-head-size=64 rows-in-scratch=false" \
// RUN:   | dlc-opt --split-input-file | FileCheck %s

// CHECK-LABEL: kernel.func @attention
// CHECK: kernel.attend guarded {{.*}} precision f16
// CHECK-NEXT: kernel.dot
// CHECK: arith.addf
// CHECK-NEXT: kernel.yield
// CHECK-NOT: kernel.func
func.func @main(%q: !graph.tensor<f32[n, n]>, %k: !graph.tensor<f32[n, 8]>, %t: !graph.tensor<f32[8, n]>)
    -> !graph.tensor<f32[n, 8]> {
  %0 = graph.matmul %k, %t precision f16 : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.elementwise add %0, %q : <f32[n, n]>
  %2 = graph.softmax %1 axis 1 : <f32[n, n]>
  %3 = graph.elementwise eq %2, %2 : <f32[n, n]>, <f32[n, n]> -> <i1[n, n]>
  %zero = graph.constant <f32[1, 1]> array<f32: 0.0>
  %4 = graph.broadcast %zero : <f32[1, 1]> -> <f32[n, n]>
  %5 = graph.elementwise select %3, %2, %4 : <i1[n, n]>, <f32[n, n]>, <f32[n, n]> -> <f32[n, n]>
  %6 = graph.matmul %5, %k precision f16 : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %6 : !graph.tensor<f32[n, 8]>
}

// -----

// The weights are a result too. Their row is not kept in scratch.
// CHECK-LABEL: program.entry
// CHECK-NOT: kernel.attend
// CHECK: kernel.func @softmax
// CHECK-NOT: kernel.{{attend|scratch}}
func.func @main(%k: !graph.tensor<f32[n, 8]>, %t: !graph.tensor<f32[8, n]>)
    -> (!graph.tensor<f32[n, 8]>, !graph.tensor<f32[n, n]>) {
  %0 = graph.matmul %k, %t precision f16 : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.softmax %0 axis 1 : <f32[n, n]>
  %2 = graph.matmul %1, %k precision f16 : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %2, %1 : !graph.tensor<f32[n, 8]>, !graph.tensor<f32[n, n]>
}

// -----

// Exporters regroup the batch around a mask. A cast of the weights is kept.
// CHECK-LABEL: kernel.func @attention
// CHECK: kernel.attend {{.*}} rounded bf16
// CHECK-NOT: kernel.func
func.func @main(%q: !graph.tensor<f32[6, n, 8]>, %k: !graph.tensor<f32[6, 8, n]>,
                %mask: !graph.tensor<f32[2, 3, n, n]>) -> !graph.tensor<f32[6, n, 8]> {
  %0 = graph.matmul %q, %k precision bf16 : <f32[6, n, 8]>, <f32[6, 8, n]> -> <f32[6, n, n]>
  %1 = graph.reshape %0 : <f32[6, n, n]> -> <f32[2, 3, n, n]>
  %2 = graph.elementwise add %1, %mask : <f32[2, 3, n, n]>
  %3 = graph.softmax %2 axis 3 : <f32[2, 3, n, n]>
  %4 = graph.elementwise cast %3 : <f32[2, 3, n, n]> -> <bf16[2, 3, n, n]>
  %5 = graph.elementwise cast %4 : <bf16[2, 3, n, n]> -> <f32[2, 3, n, n]>
  %6 = graph.reshape %5 : <f32[2, 3, n, n]> -> <f32[6, n, n]>
  %7 = graph.matmul %6, %q precision bf16 : <f32[6, n, n]>, <f32[6, n, 8]> -> <f32[6, n, 8]>
  return %7 : !graph.tensor<f32[6, n, 8]>
}

// -----

// The second matmul reads columns of the weights.
// CHECK-LABEL: program.entry
// CHECK-NOT: kernel.attend
func.func @main(%q: !graph.tensor<f32[n, 8]>, %k: !graph.tensor<f32[8, n]>) -> !graph.tensor<f32[n, 8]> {
  %0 = graph.matmul %q, %k : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.softmax %0 axis 1 : <f32[n, n]>
  %2 = graph.transpose %1 [1, 0] : <f32[n, n]> -> <f32[n, n]>
  %3 = graph.matmul %2, %q : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %3 : !graph.tensor<f32[n, 8]>
}

// -----

// In full precision, a cast of the weights needs them finished.
// CHECK-LABEL: program.entry
// CHECK-NOT: kernel.attend
func.func @main(%q: !graph.tensor<f32[n, 8]>, %k: !graph.tensor<f32[8, n]>) -> !graph.tensor<f32[n, 8]> {
  %0 = graph.matmul %q, %k : <f32[n, 8]>, <f32[8, n]> -> <f32[n, n]>
  %1 = graph.softmax %0 axis 1 : <f32[n, n]>
  %2 = graph.elementwise cast %1 : <f32[n, n]> -> <f16[n, n]>
  %3 = graph.elementwise cast %2 : <f16[n, n]> -> <f32[n, n]>
  %4 = graph.matmul %3, %q : <f32[n, n]>, <f32[n, 8]> -> <f32[n, 8]>
  return %4 : !graph.tensor<f32[n, 8]>
}
