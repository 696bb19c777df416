// RUN: dlc-opt %s --graph-lay-out-variables --graph-simplify | FileCheck %s

// CHECK-LABEL: @main
// CHECK: %[[W:.*]] = graph.variable trained "w" <f32[8, 4]> order [1, 0]
// CHECK-NEXT: graph.matmul %arg0, %[[W]]
func.func @main(%x: !graph.tensor<f32[n, 8]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.variable trained "w" <f32[4, 8]>
  %t = graph.transpose %w [1, 0] : <f32[4, 8]> -> <f32[8, 4]>
  %y = graph.matmul %x, %t : <f32[n, 8]>, <f32[8, 4]> -> <f32[n, 4]>
  return %y : !graph.tensor<f32[n, 4]>
}

// CHECK-LABEL: @set
// CHECK: %[[T:.*]] = graph.transpose %arg0 [1, 0]
// CHECK: graph.assign %[[T]] to %{{.*}} : <f32[8, 4]>
func.func @set(%x: !graph.tensor<f32[4, 8]>) {
  %w = graph.variable trained "w" <f32[4, 8]>
  graph.assign %x to %w : <f32[4, 8]>
  return
}
