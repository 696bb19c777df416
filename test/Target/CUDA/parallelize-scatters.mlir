// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel --cuda-parallelize-scatters | FileCheck %s

// CHECK-LABEL: kernel.func @scatter(
// CHECK-NOT: ordered
// CHECK: kernel.store {{.*}}atomic sum
func.func @main(%x: !graph.tensor<i32[50]>, %i: !graph.tensor<i64[n]>, %u: !graph.tensor<i32[n]>)
    -> !graph.tensor<i32[50]> {
  %0 = graph.scatter sum %u into %x[%i] axis 0 : <i32[n]>, <i32[50]>, <i64[n]>
  return %0 : !graph.tensor<i32[50]>
}

// -----

// Each element's floats are added in order, by its owner.
// CHECK-LABEL: kernel.func @scatter(
// CHECK-NEXT: kernel.for [d{{[0-9]+}} to 256]
// CHECK-NEXT: kernel.for ordered [d{{[0-9]+}} to 1000]
// CHECK: kernel.if
// CHECK: arith.addf
// CHECK-NOT: atomic
func.func @main(%x: !graph.tensor<f32[50]>, %i: !graph.tensor<i64[1000]>, %u: !graph.tensor<f32[1000]>)
    -> !graph.tensor<f32[50]> {
  %0 = graph.scatter sum %u into %x[%i] axis 0 : <f32[1000]>, <f32[50]>, <i64[1000]>
  return %0 : !graph.tensor<f32[50]>
}
