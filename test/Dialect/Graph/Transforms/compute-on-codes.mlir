// RUN: dlc-opt %s --graph-compute-on-codes --dlc-graph | FileCheck %s
// RUN: dlc-opt %s --graph-compute-on-codes=signed-activations --dlc-graph \
// RUN:   | FileCheck %s --check-prefix=SIGNED
// RUN: dlc-check %s --cpu=native

// K is padded to a whole group, and the zero point becomes a constant per column.
// CHECK-LABEL: @product
// CHECK: graph.pad %arg0 {{.*}} -> <ui8[n, 4]>
// CHECK: graph.matmul {{.*}} : <i32[n, 4]>, <i32[4, 2]> -> <i32[n, 2]>
// CHECK: graph.constant <i32[1, 2]> array<i32: 27, 36>
// CHECK: graph.elementwise cast {{.*}} : <i32[n, 2]> -> <f32[n, 2]>
// SIGNED-LABEL: @product
// SIGNED: graph.elementwise cast {{.*}} : <i8[n, 4]> -> <i32[n, 4]>
// SIGNED: graph.matmul
func.func @product(%x: !graph.tensor<ui8[n, 3]>) -> !graph.tensor<f32[n, 2]>
    attributes {test.sizes = [{n = 5}]} {
  %three = graph.constant <i32[1, 1]> array<i32: 3>
  %zero = graph.broadcast %three : <i32[1, 1]> -> <i32[n, 3]>
  %half = graph.constant <f32[1, 1]> array<f32: 0.5>
  %scale = graph.broadcast %half : <f32[1, 1]> -> <f32[n, 3]>
  %0 = graph.elementwise cast %x : <ui8[n, 3]> -> <i32[n, 3]>
  %1 = graph.elementwise sub %0, %zero : <i32[n, 3]>
  %2 = graph.elementwise cast %1 : <i32[n, 3]> -> <f32[n, 3]>
  %lhs = graph.elementwise mul %2, %scale : <f32[n, 3]>
  %w = graph.constant <i8[3, 2]> array<i8: 1, 2, 3, 4, 5, 6>
  %3 = graph.elementwise cast %w : <i8[3, 2]> -> <i32[3, 2]>
  %rhs = graph.elementwise cast %3 : <i32[3, 2]> -> <f32[3, 2]>
  %y = graph.matmul %lhs, %rhs : <f32[n, 3]>, <f32[3, 2]> -> <f32[n, 2]>
  return %y : !graph.tensor<f32[n, 2]>
}

// CHECK-LABEL: @scale_varies_along_k
// CHECK: graph.matmul {{.*}} -> <f32[n, 2]>
func.func @scale_varies_along_k(%x: !graph.tensor<ui8[n, 2]>) -> !graph.tensor<f32[n, 2]>
    attributes {test.sizes = [{n = 5}]} {
  %each = graph.constant <f32[1, 2]> array<f32: 0.5, 0.25>
  %scale = graph.broadcast %each : <f32[1, 2]> -> <f32[n, 2]>
  %0 = graph.elementwise cast %x : <ui8[n, 2]> -> <i32[n, 2]>
  %1 = graph.elementwise cast %0 : <i32[n, 2]> -> <f32[n, 2]>
  %lhs = graph.elementwise mul %1, %scale : <f32[n, 2]>
  %w = graph.constant <i8[2, 2]> array<i8: 1, 2, 3, 4>
  %2 = graph.elementwise cast %w : <i8[2, 2]> -> <i32[2, 2]>
  %rhs = graph.elementwise cast %2 : <i32[2, 2]> -> <f32[2, 2]>
  %y = graph.matmul %lhs, %rhs : <f32[n, 2]>, <f32[2, 2]> -> <f32[n, 2]>
  return %y : !graph.tensor<f32[n, 2]>
}

// The pool moves to the codes, and quantising them again cancels.
// CHECK-LABEL: @pool
// CHECK-NEXT: %[[CODES:.*]] = graph.pool max %arg0 {{.*}} -> <ui8[1, 2, 3]>
// CHECK-NEXT: return %[[CODES]]
func.func @pool(%x: !graph.tensor<ui8[1, 4, 3]>) -> !graph.tensor<ui8[1, 2, 3]> {
  %step = graph.constant <f32[1, 1, 1]> array<f32: 0.3>
  %before = graph.broadcast %step : <f32[1, 1, 1]> -> <f32[1, 4, 3]>
  %after = graph.broadcast %step : <f32[1, 1, 1]> -> <f32[1, 2, 3]>
  %0 = graph.elementwise cast %x : <ui8[1, 4, 3]> -> <i32[1, 4, 3]>
  %1 = graph.elementwise cast %0 : <i32[1, 4, 3]> -> <f32[1, 4, 3]>
  %2 = graph.elementwise mul %1, %before : <f32[1, 4, 3]>
  %3 = graph.pool max %2 window [2] strides [2] dilations [1] : <f32[1, 4, 3]> -> <f32[1, 2, 3]>
  %4 = graph.elementwise div %3, %after : <f32[1, 2, 3]>
  %5 = graph.elementwise round %4 : <f32[1, 2, 3]>
  %y = graph.elementwise cast %5 : <f32[1, 2, 3]> -> <ui8[1, 2, 3]>
  return %y : !graph.tensor<ui8[1, 2, 3]>
}
