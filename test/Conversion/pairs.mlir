// RUN: dlc-opt %s --convert-graph-to-kernel | FileCheck %s

// The differences have two users, and still are not stored.
// CHECK-NOT: program.alloc
// CHECK: kernel.dot {{.*}} term(%[[X:.*]]: f32, %[[Y:.*]]: f32)
// CHECK-NEXT: %[[D:.*]] = arith.subf %[[X]], %[[Y]]
// CHECK-NEXT: arith.mulf %[[D]], %[[D]]
// CHECK: kernel.reduce max
func.func @main(%a: !graph.tensor<f32[n, 1, d]>, %b: !graph.tensor<f32[1, m, d]>)
    -> (!graph.tensor<f32[n, m, 1]>, !graph.tensor<f32[n, m, 1]>) {
  %x = graph.broadcast %a : <f32[n, 1, d]> -> <f32[n, m, d]>
  %y = graph.broadcast %b : <f32[1, m, d]> -> <f32[n, m, d]>
  %0 = graph.elementwise sub %x, %y : <f32[n, m, d]>
  %1 = graph.elementwise mul %0, %0 : <f32[n, m, d]>
  %2 = graph.reduce sum %1 axes [2] : <f32[n, m, d]> -> <f32[n, m, 1]>
  %3 = graph.reduce max %0 axes [2] : <f32[n, m, d]> -> <f32[n, m, 1]>
  return %2, %3 : !graph.tensor<f32[n, m, 1]>, !graph.tensor<f32[n, m, 1]>
}
