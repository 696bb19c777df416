// RUN: dlc-opt %s --graph-fold-constants | FileCheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT: %[[C:.*]] = graph.constant <i32[2, 2]> array<i32: 10, 300, 20, 400>
// CHECK-NEXT: return %[[C]]
func.func @chain() -> !graph.tensor<i32[2, 2]> {
  %w = graph.constant <i32[2, 2]> array<i32: 1, 2, 3, 4>
  %s = graph.constant <i32[1, 2]> array<i32: 10, 100>
  %0 = graph.transpose %w [1, 0] : <i32[2, 2]> -> <i32[2, 2]>
  %1 = graph.broadcast %s : <i32[1, 2]> -> <i32[2, 2]>
  %2 = graph.elementwise mul %0, %1 : <i32[2, 2]>
  return %2 : !graph.tensor<i32[2, 2]>
}

// CHECK-LABEL: @too_large_or_symbolic
// CHECK: graph.iota : <i64[1000000]>
// CHECK: graph.slice
func.func @too_large_or_symbolic(%x: !graph.tensor<f32[n]>)
    -> (!graph.tensor<i64[1000000]>, !graph.tensor<i32[1]>) {
  %0 = graph.iota : <i64[1000000]>
  %w = graph.constant <i32[3]> array<i32: 1, 2, 3>
  %1 = graph.slice %w starts [n] steps [1] : <i32[3]> -> <i32[1]>
  return %0, %1 : !graph.tensor<i64[1000000]>, !graph.tensor<i32[1]>
}

// CHECK-LABEL: @quantised_weights_stay_narrow
// CHECK: graph.elementwise cast {{.*}} : <i8[10, 30]> -> <f32[10, 30]>
func.func @quantised_weights_stay_narrow() -> !graph.tensor<f32[10, 30]> {
  %0 = graph.iota : <i64[300]>
  %1 = graph.reshape %0 : <i64[300]> -> <i64[10, 30]>
  %2 = graph.elementwise cast %1 : <i64[10, 30]> -> <i8[10, 30]>
  %3 = graph.elementwise cast %2 : <i8[10, 30]> -> <f32[10, 30]>
  return %3 : !graph.tensor<f32[10, 30]>
}

// CHECK-LABEL: @filled_filter
// CHECK-NEXT: %[[FILTER:.*]] = graph.constant <f32[1, 2, 2]>
// CHECK-NEXT: graph.conv %arg0, %[[FILTER]]
func.func @filled_filter(%x: !graph.tensor<f32[1, 9, 2]>) -> !graph.tensor<f32[1, 9, 2]> {
  %half = graph.constant <f32[1, 1, 1]> array<f32: 0.5>
  %0 = graph.broadcast %half : <f32[1, 1, 1]> -> <f32[1, 2, 2]>
  %1 = graph.conv %x, %0 strides [1] dilations [1] groups 1
      : <f32[1, 9, 2]>, <f32[1, 2, 2]> -> <f32[1, 9, 2]>
  return %1 : !graph.tensor<f32[1, 9, 2]>
}

// Folding one constant must not free the data of the other.
// CHECK-LABEL: @shared_data
// CHECK: graph.constant <i8[2]> dense_resource<w>
// CHECK: graph.constant <i8[2]> array<i8: -1, -2>
// CHECK: w: "0x010000000102"
func.func @shared_data() -> (!graph.tensor<i8[2]>, !graph.tensor<i8[2]>) {
  %a = graph.constant <i8[2]> dense_resource<w> : tensor<2xi8>
  %b = graph.constant <i8[2]> dense_resource<w> : tensor<2xi8>
  %0 = graph.elementwise neg %a : <i8[2]>
  return %0, %b : !graph.tensor<i8[2]>, !graph.tensor<i8[2]>
}

{-# dialect_resources: { builtin: { w: "0x010000000102" } } #-}
