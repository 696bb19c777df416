// RUN: dlc-opt %s --split-input-file --cuda-rank-updates | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK: %[[LAST:.*]] = graph.scatter max {{.*}}[%arg1]
// CHECK: graph.gather {{.*}}[%[[LAST]]]
// CHECK: graph.elementwise select
func.func @main(%x: !graph.tensor<f32[50, 3]>, %i: !graph.tensor<i64[n]>, %u: !graph.tensor<f32[n, 3]>)
    -> !graph.tensor<f32[50, 3]> {
  %0 = graph.scatter %u into %x[%i] axis 0 : <f32[n, 3]>, <f32[50, 3]>, <i64[n]>
  return %0 : !graph.tensor<f32[50, 3]>
}

// -----

// A few indices are not worth more launches.
// CHECK-LABEL: func.func @main
// CHECK-NEXT: graph.scatter %arg2 into %arg0
// CHECK-NEXT: return
func.func @main(%x: !graph.tensor<f32[50, 3]>, %i: !graph.tensor<i64[7]>, %u: !graph.tensor<f32[7, 3]>)
    -> !graph.tensor<f32[50, 3]> {
  %0 = graph.scatter %u into %x[%i] axis 0 : <f32[7, 3]>, <f32[50, 3]>, <i64[7]>
  return %0 : !graph.tensor<f32[50, 3]>
}
