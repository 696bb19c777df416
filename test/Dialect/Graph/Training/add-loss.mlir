// RUN: dlc-opt %s --graph-add-loss="loss=mse gradients" --graph-simplify | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NOT: graph.assign
// CHECK-NOT: neg
// CHECK-LABEL: @evaluate
// CHECK-SAME: !graph.tensor<f32[2]> {graph.name = "dlc.target"}
// CHECK-SAME: -> (!graph.tensor<f32[2]>, !graph.tensor<f64[]> {graph.name = "dlc.loss"})
// CHECK-NOT: neg
// CHECK-LABEL: @step
// CHECK: neg
// CHECK: graph.assign
// CHECK-LABEL: @input_gradients
// CHECK: graph.gradient {{.*}} by %arg0
func.func @main(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %last = graph.variable "last" <f32[2]>
  %flag = graph.is_training : <i1[]>
  %one = graph.reshape %flag : <i1[]> -> <i1[1]>
  %flags = graph.broadcast %one : <i1[1]> -> <i1[2]>
  %negated = graph.elementwise neg %x : <f32[2]>
  %y = graph.elementwise select %flags, %negated, %x : <i1[2]>, <f32[2]>, <f32[2]> -> <f32[2]>
  graph.assign %x to %last : <f32[2]>
  return %y : !graph.tensor<f32[2]>
}
