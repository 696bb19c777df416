// RUN: dlc-opt %s --graph-separate-pools | FileCheck %s
// RUN: dlc-check %s

// CHECK-LABEL: func.func @large
// CHECK-NEXT: window [1, 9] strides [1, 2] dilations [2, 1]
// CHECK-NEXT: window [7, 1] strides [1, 1] dilations [2, 1]
func.func @large(%x: !graph.tensor<f32[1, 20, 21, 5]>) -> !graph.tensor<f32[1, 8, 7, 5]> {
  %0 = graph.pool max %x window [7, 9] strides [1, 2] dilations [2, 1]
      : <f32[1, 20, 21, 5]> -> <f32[1, 8, 7, 5]>
  return %0 : !graph.tensor<f32[1, 8, 7, 5]>
}

// CHECK-LABEL: func.func @without_overlap
// CHECK-NEXT: window [7, 7]
func.func @without_overlap(%x: !graph.tensor<f32[1, 14, 14, 5]>) -> !graph.tensor<f32[1, 2, 2, 5]> {
  %0 = graph.pool sum %x window [7, 7] strides [7, 7] dilations [1, 1]
      : <f32[1, 14, 14, 5]> -> <f32[1, 2, 2, 5]>
  return %0 : !graph.tensor<f32[1, 2, 2, 5]>
}
