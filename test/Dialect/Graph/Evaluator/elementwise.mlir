// RUN: dlc-translate --evaluate %s | FileCheck %s --match-full-lines

// CHECK-LABEL: @floats
// CHECK-NEXT: f32[4] -2 0 2 nan
// CHECK-NEXT: f32[4] 1 1 2.5 nan
// CHECK-NEXT: f32[4] -1.5 0.5 1 nan
// CHECK-NEXT: f32[4] -0.5 0.5 0.5 nan
// CHECK-NEXT: f32[4] -0.100211 0.345731 2.48448 nan
// CHECK-NEXT: f32[4] 0.182426 0.622459 0.924142 nan
// CHECK-NEXT: f32[4] -1.5 0.5 1 1
func.func @floats() -> (!graph.tensor<f32[4]>, !graph.tensor<f32[4]>,
    !graph.tensor<f32[4]>, !graph.tensor<f32[4]>, !graph.tensor<f32[4]>,
    !graph.tensor<f32[4]>, !graph.tensor<f32[4]>) {
  %x = graph.constant <f32[4]> array<f32: -1.5, 0.5, 2.5, 0x7FC00000>
  %one = graph.constant <f32[4]> array<f32: 1.0, 1.0, 1.0, 1.0>
  %0 = graph.elementwise round %x : <f32[4]>
  %1 = graph.elementwise max %one, %x : <f32[4]>
  %2 = graph.elementwise min %x, %one : <f32[4]>
  %3 = graph.elementwise rem %x, %one : <f32[4]>
  %4 = graph.elementwise gelu %x : <f32[4]>
  %5 = graph.elementwise sigmoid %x : <f32[4]>
  %le = graph.elementwise le %x, %one : <f32[4]>, <f32[4]> -> <i1[4]>
  %6 = graph.elementwise select %le, %x, %one
      : <i1[4]>, <f32[4]>, <f32[4]> -> <f32[4]>
  return %0, %1, %2, %3, %4, %5, %6 : !graph.tensor<f32[4]>,
      !graph.tensor<f32[4]>, !graph.tensor<f32[4]>, !graph.tensor<f32[4]>,
      !graph.tensor<f32[4]>, !graph.tensor<f32[4]>, !graph.tensor<f32[4]>
}

// CHECK-LABEL: @integers
// CHECK-NEXT: i8[4] -3 -3 -128 1
// CHECK-NEXT: i8[4] -1 1 0 0
// CHECK-NEXT: i8[4] -5 5 127 -56
// CHECK-NEXT: i8[4] 7 7 -128 100
// CHECK-NEXT: ui8[4] 249 254 255 100
func.func @integers() -> (!graph.tensor<i8[4]>, !graph.tensor<i8[4]>,
    !graph.tensor<i8[4]>, !graph.tensor<i8[4]>, !graph.tensor<ui8[4]>) {
  %x = graph.constant <i8[4]> array<i8: -7, 7, -128, 100>
  %y = graph.constant <i8[4]> array<i8: 2, -2, -1, 100>
  %0 = graph.elementwise div %x, %y : <i8[4]>
  %1 = graph.elementwise rem %x, %y : <i8[4]>
  %2 = graph.elementwise add %x, %y : <i8[4]>
  %3 = graph.elementwise abs %x : <i8[4]>
  %ux = graph.elementwise cast %x : <i8[4]> -> <ui8[4]>
  %uy = graph.elementwise cast %y : <i8[4]> -> <ui8[4]>
  %4 = graph.elementwise max %ux, %uy : <ui8[4]>
  return %0, %1, %2, %3, %4 : !graph.tensor<i8[4]>, !graph.tensor<i8[4]>,
      !graph.tensor<i8[4]>, !graph.tensor<i8[4]>, !graph.tensor<ui8[4]>
}

// CHECK-LABEL: @casts
// CHECK-NEXT: i32[5] -1 0 2147483647 -2147483648 0
// CHECK-NEXT: ui64[5] 0 0 18446744073709551615 0 0
// CHECK-NEXT: i1[5] 1 0 1 1 1
func.func @casts() -> (!graph.tensor<i32[5]>, !graph.tensor<ui64[5]>,
    !graph.tensor<i1[5]>) {
  %x = graph.constant <f32[5]> array<f32: -1.9, -0.0, 1.0e30, -1.0e30, 0x7FC00000>
  %0 = graph.elementwise cast %x : <f32[5]> -> <i32[5]>
  %1 = graph.elementwise cast %x : <f32[5]> -> <ui64[5]>
  %2 = graph.elementwise cast %x : <f32[5]> -> <i1[5]>
  return %0, %1, %2
      : !graph.tensor<i32[5]>, !graph.tensor<ui64[5]>, !graph.tensor<i1[5]>
}
