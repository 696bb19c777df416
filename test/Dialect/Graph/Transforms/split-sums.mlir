// RUN: dlc-opt %s --graph-split-sums | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK-LABEL: @few_results
// CHECK: %[[ROWS:.*]] = graph.reduce sum %arg0 axes [2]
// CHECK: graph.reduce sum %[[ROWS]] axes [0, 1, 2]
func.func @few_results(%x: !graph.tensor<f32[n, 20, 20, 32]>) -> !graph.tensor<f32[1, 1, 1, 32]>
    attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %y = graph.reduce sum %x axes [0, 1, 2] : <f32[n, 20, 20, 32]> -> <f32[1, 1, 1, 32]>
  return %y : !graph.tensor<f32[1, 1, 1, 32]>
}

// CHECK-LABEL: @many_results
// CHECK: graph.reduce
// CHECK-NEXT: return
func.func @many_results(%x: !graph.tensor<f32[20, 20, 512]>) -> !graph.tensor<f32[1, 1, 512]> {
  %y = graph.reduce sum %x axes [0, 1] : <f32[20, 20, 512]> -> <f32[1, 1, 512]>
  return %y : !graph.tensor<f32[1, 1, 512]>
}
