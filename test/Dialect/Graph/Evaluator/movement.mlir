// RUN: dlc-translate --evaluate --dim n=2 %s | FileCheck %s --match-full-lines

// CHECK-LABEL: @transpose
// CHECK-NEXT: f32[3, 2, 2] 0 3 6 9 1 4 7 10 2 5 8 11
func.func @transpose(%x: !graph.tensor<f32[n, 2, 3]>) -> !graph.tensor<f32[3, n, 2]> {
  %0 = graph.transpose %x [2, 0, 1] : <f32[n, 2, 3]> -> <f32[3, n, 2]>
  return %0 : !graph.tensor<f32[3, n, 2]>
}

// Large enough to be copied in blocks.
// CHECK-LABEL: @large_transpose
// CHECK-NEXT: i32[2, 2] 0 60300 200 60500
func.func @large_transpose(%x: !graph.tensor<i32[301, 201]>) -> !graph.tensor<i32[2, 2]> {
  %0 = graph.transpose %x [1, 0] : <i32[301, 201]> -> <i32[201, 301]>
  %1 = graph.slice %0 starts [0, 0] steps [200, 300] : <i32[201, 301]> -> <i32[2, 2]>
  return %1 : !graph.tensor<i32[2, 2]>
}

// CHECK-LABEL: @broadcast
// CHECK-NEXT: i64[2, 3] 0 0 0 1 1 1
func.func @broadcast(%x: !graph.tensor<i8[n]>) -> !graph.tensor<i64[n, 3]> {
  %0 = graph.iota : <i64[n]>
  %1 = graph.reshape %0 : <i64[n]> -> <i64[n, 1]>
  %2 = graph.broadcast %1 : <i64[n, 1]> -> <i64[n, 3]>
  return %2 : !graph.tensor<i64[n, 3]>
}

// CHECK-LABEL: @slice_and_pad
// CHECK-NEXT: i64[3, 3] 20 20 20 4 6 20 0 2 20
func.func @slice_and_pad(%x: !graph.tensor<i64[n, 4]>) -> !graph.tensor<i64[n + 1, 3]> {
  %filler = graph.sizes [10 * n] : <i64[]>
  %0 = graph.slice %x starts [n - 1, 0] steps [-1, 2] : <i64[n, 4]> -> <i64[n, 2]>
  %1 = graph.pad %0 with %filler low [1, 0] : <i64[n, 2]>, <i64[]> -> <i64[n + 1, 3]>
  return %1 : !graph.tensor<i64[n + 1, 3]>
}

// CHECK-LABEL: @concat
// CHECK-NEXT: f64[2, 3] 0 1 0 2 3 1
func.func @concat(%x: !graph.tensor<f64[2, n]>, %empty: !graph.tensor<f64[2, 0]>,
    %y: !graph.tensor<f64[2, 1]>) -> !graph.tensor<f64[2, n + 1]> {
  %0 = graph.concat %x, %empty, %y axis 1
      : <f64[2, n]>, <f64[2, 0]>, <f64[2, 1]> -> <f64[2, n + 1]>
  return %0 : !graph.tensor<f64[2, n + 1]>
}

// CHECK-LABEL: @gather
// CHECK-NEXT: i16[2, 2, 2] 10 11 2 3 22 23 14 15
func.func @gather(%x: !graph.tensor<i16[2, 2, 3, 2]>) -> !graph.tensor<i16[2, 2, 2]> {
  %i = graph.constant <i64[2]> array<i64: 1, -2>
  %j = graph.constant <i64[2]> array<i64: -1, 1>
  %0 = graph.gather %x[%i, %j] axis 1
      : <i16[2, 2, 3, 2]>, <i64[2]>, <i64[2]> -> <i16[2, 2, 2]>
  return %0 : !graph.tensor<i16[2, 2, 2]>
}
