// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel=gpu | dlc-opt --split-input-file | FileCheck %s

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
