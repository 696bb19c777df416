// RUN: dlc-translate --evaluate --dim n=3 %s | FileCheck %s --match-full-lines

// A later update wins, or joins the earlier one.
// CHECK-LABEL: @scatter
// CHECK-NEXT: i32[4] 0 1 2 2
// CHECK-NEXT: i32[4] 0 2 2 5
func.func @scatter(%x: !graph.tensor<i32[4]>, %updates: !graph.tensor<i32[3]>)
    -> (!graph.tensor<i32[4]>, !graph.tensor<i32[4]>) {
  %at = graph.constant <i64[3]> array<i64: 3, 1, -1>
  %0 = graph.scatter %updates into %x[%at] axis 0 : <i32[3]>, <i32[4]>, <i64[3]>
  %1 = graph.scatter sum %updates into %x[%at] axis 0 : <i32[3]>, <i32[4]>, <i64[3]>
  return %0, %1 : !graph.tensor<i32[4]>, !graph.tensor<i32[4]>
}

// CHECK-LABEL: @scan
// CHECK-NEXT: i32[3, 2] 0 1 2 4 6 9
func.func @scan(%x: !graph.tensor<i32[n, 2]>) -> !graph.tensor<i32[n, 2]> {
  %0 = graph.scan sum %x axis 0 : <i32[n, 2]>
  return %0 : !graph.tensor<i32[n, 2]>
}

// CHECK-LABEL: @sort
// CHECK-NEXT: i64[4] 3 1 4 0
func.func @sort() -> !graph.tensor<i64[4]> {
  %keys = graph.constant <i64[5]> array<i64: 7, 2, 9, -4, 2>
  %0 = graph.sort %keys : <i64[5]> -> <i64[4]>
  return %0 : !graph.tensor<i64[4]>
}

// CHECK-LABEL: @bind
// CHECK-NEXT: i64[4] 5 0 -2 1099511627776
func.func @bind() -> !graph.tensor<i64[4]> {
  %values = graph.constant <i64[4]> array<i64: 5, -2, -2, 9000000000000>
  graph.bind %values as [a, b, ?c, d] : <i64[4]>
  %0 = graph.sizes [a, b, ?c, d] : <i64[4]>
  return %0 : !graph.tensor<i64[4]>
}
