// RUN: dlc-translate --evaluate %s | FileCheck %s --match-full-lines

// CHECK-LABEL: @reduce
// CHECK-NEXT: i32[1, 2, 1] 10 18
func.func @reduce(%x: !graph.tensor<i32[2, 2, 2]>) -> !graph.tensor<i32[1, 2, 1]> {
  %0 = graph.reduce sum %x axes [0, 2] : <i32[2, 2, 2]> -> <i32[1, 2, 1]>
  return %0 : !graph.tensor<i32[1, 2, 1]>
}

// CHECK-LABEL: @sums_round_once
// CHECK-NEXT: f32[1] 1
func.func @sums_round_once() -> !graph.tensor<f32[1]> {
  %x = graph.constant <f32[3]> array<f32: 1.0e10, 1.0, -1.0e10>
  %0 = graph.reduce sum %x axes [0] : <f32[3]> -> <f32[1]>
  return %0 : !graph.tensor<f32[1]>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: f32[1] -inf
// CHECK-NEXT: i8[1] -128
// CHECK-NEXT: i1[1] 1
func.func @identities(%f: !graph.tensor<f32[0]>, %i: !graph.tensor<i8[0]>,
    %b: !graph.tensor<i1[0]>)
    -> (!graph.tensor<f32[1]>, !graph.tensor<i8[1]>, !graph.tensor<i1[1]>) {
  %0 = graph.reduce max %f axes [0] : <f32[0]> -> <f32[1]>
  %1 = graph.reduce max %i axes [0] : <i8[0]> -> <i8[1]>
  %2 = graph.reduce min %b axes [0] : <i1[0]> -> <i1[1]>
  return %0, %1, %2 : !graph.tensor<f32[1]>, !graph.tensor<i8[1]>, !graph.tensor<i1[1]>
}

// CHECK-LABEL: @pool
// CHECK-NEXT: f32[1, 2, 2] 6 8 14 16
func.func @pool(%x: !graph.tensor<f32[1, 6, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %0 = graph.pool sum %x window [2] strides [2] dilations [3]
      : <f32[1, 6, 2]> -> <f32[1, 2, 2]>
  return %0 : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @rows
// CHECK-NEXT: f32[2, 2] 0.119203 0.119203 0.880797 0.880797
// CHECK-NEXT: f32[2, 2] -0.5 0.5 -0.5 0.5
func.func @rows(%x: !graph.tensor<f32[2, 2]>)
    -> (!graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>) {
  %0 = graph.softmax %x axis 0 : <f32[2, 2]>
  %1 = graph.normalize %x axis 1 epsilon 0.75 : <f32[2, 2]>
  return %0, %1 : !graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>
}

// CHECK-LABEL: @matmul
// CHECK-NEXT: f32[2, 1, 3] 3 4 5 39 44 49
func.func @matmul(%a: !graph.tensor<f32[2, 1, 2]>, %b: !graph.tensor<f32[2, 2, 3]>)
    -> !graph.tensor<f32[2, 1, 3]> {
  %0 = graph.matmul %a, %b : <f32[2, 1, 2]>, <f32[2, 2, 3]> -> <f32[2, 1, 3]>
  return %0 : !graph.tensor<f32[2, 1, 3]>
}

// CHECK-LABEL: @grouped_conv
// CHECK-NEXT: f32[1, 2, 2] 4 10 8 18
func.func @grouped_conv(%x: !graph.tensor<f32[1, 3, 2]>, %w: !graph.tensor<f32[2, 1, 2]>)
    -> !graph.tensor<f32[1, 2, 2]> {
  %0 = graph.conv %x, %w strides [1] dilations [1] groups 2
      : <f32[1, 3, 2]>, <f32[2, 1, 2]> -> <f32[1, 2, 2]>
  return %0 : !graph.tensor<f32[1, 2, 2]>
}
