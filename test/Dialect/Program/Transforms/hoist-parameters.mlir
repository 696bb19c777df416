// RUN: dlc-opt %s --convert-graph-to-kernel --program-hoist-parameters | dlc-opt | FileCheck %s

// The transpose and the roots are computed once. Only the latter are kept, and
// the bias, which calls use as it is. What a loop carries changes in each call.
// CHECK-DAG: %[[W:.*]] = program.parameter "w"
// CHECK-DAG: %[[B:.*]] = program.parameter "b"
// CHECK: %[[ROOTS:.*]] = program.prepared 4
// CHECK-NEXT: %[[BIAS:.*]] = program.prepared 2
// CHECK-NEXT: program.prepare {
// CHECK-NEXT: program.launch @copy{{.*}}(%[[B]], %[[BIAS]])
// CHECK-NEXT: program.launch @{{.*}}(%[[W]], %[[ROOTS]])
// CHECK-NEXT: }
// CHECK: program.launch @matmul(%arg0, %[[ROOTS]],
// CHECK: program.launch @copy{{.*}}(%[[BIAS]], %arg2)
// CHECK: program.for
func.func @main(%x: !graph.tensor<f32[n, 2]>)
    -> (!graph.tensor<f32[n, 2]>, !graph.tensor<f32[2]>) {
  %w = graph.parameter "w" <f32[2, 2]> array<f32: 1.0, 2.0, 3.0, 4.0>
  %b = graph.parameter "b" <f32[2]> array<f32: 1.0, 2.0>
  %0 = graph.transpose %w [1, 0] : <f32[2, 2]> -> <f32[2, 2]>
  %1 = graph.elementwise sqrt %0 : <f32[2, 2]>
  %2 = graph.matmul %x, %1 : <f32[n, 2]>, <f32[2, 2]> -> <f32[n, 2]>
  %3 = graph.loop "t" to n carry(%b : <f32[2]>) -> <f32[2]> (%sum: !graph.tensor<f32[2]>) {
    %4 = graph.elementwise add %sum, %b : <f32[2]>
    graph.yield %4 : <f32[2]>
  }
  return %2, %3 : !graph.tensor<f32[n, 2]>, !graph.tensor<f32[2]>
}
