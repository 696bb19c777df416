// RUN: dlc-opt %s --graph-raise | FileCheck %s
// RUN: dlc-check %s --cpu=native

!square = !graph.tensor<f32[4, 4]>

// CHECK-LABEL: @layer_norm
// CHECK-NEXT: %[[Y:.*]] = graph.normalize %arg0 axis 1 epsilon 2.5{{0*}}e-01
// CHECK-NEXT: return %[[Y]]
func.func @layer_norm(%x: !square) -> !square {
  %count = graph.constant <f32[4, 1]> array<f32: 4.0, 4.0, 4.0, 4.0>
  %epsilon = graph.constant <f32[4, 1]> array<f32: 0.25, 0.25, 0.25, 0.25>
  %0 = graph.reduce sum %x axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %1 = graph.elementwise div %0, %count : <f32[4, 1]>
  %2 = graph.broadcast %1 : <f32[4, 1]> -> <f32[4, 4]>
  %3 = graph.elementwise sub %x, %2 : <f32[4, 4]>
  %4 = graph.elementwise mul %3, %3 : <f32[4, 4]>
  %5 = graph.reduce sum %4 axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %6 = graph.elementwise div %5, %count : <f32[4, 1]>
  %7 = graph.elementwise add %epsilon, %6 : <f32[4, 1]>
  %8 = graph.elementwise sqrt %7 : <f32[4, 1]>
  %9 = graph.broadcast %8 : <f32[4, 1]> -> <f32[4, 4]>
  %10 = graph.elementwise div %3, %9 : <f32[4, 4]>
  return %10 : !square
}

// The variance is over n - 1.
// CHECK-LABEL: @sample_variance
// CHECK-NOT: graph.normalize
func.func @sample_variance(%x: !square) -> !square {
  %count = graph.constant <f32[4, 1]> array<f32: 4.0, 4.0, 4.0, 4.0>
  %fewer = graph.constant <f32[4, 1]> array<f32: 3.0, 3.0, 3.0, 3.0>
  %0 = graph.reduce sum %x axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %1 = graph.elementwise div %0, %count : <f32[4, 1]>
  %2 = graph.broadcast %1 : <f32[4, 1]> -> <f32[4, 4]>
  %3 = graph.elementwise sub %x, %2 : <f32[4, 4]>
  %4 = graph.elementwise mul %3, %3 : <f32[4, 4]>
  %5 = graph.reduce sum %4 axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %6 = graph.elementwise div %5, %fewer : <f32[4, 1]>
  %7 = graph.elementwise add %6, %count : <f32[4, 1]>
  %8 = graph.elementwise sqrt %7 : <f32[4, 1]>
  %9 = graph.broadcast %8 : <f32[4, 1]> -> <f32[4, 4]>
  %10 = graph.elementwise div %3, %9 : <f32[4, 4]>
  return %10 : !square
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: graph.reshape %arg0 : <f32[4, 4]> -> <f32[16]>
// CHECK-NEXT: graph.softmax %{{.*}} axis 0
func.func @softmax(%x: !square) -> !square {
  %0 = graph.reduce max %x axes [0, 1] : <f32[4, 4]> -> <f32[1, 1]>
  %1 = graph.broadcast %0 : <f32[1, 1]> -> <f32[4, 4]>
  %2 = graph.elementwise sub %x, %1 : <f32[4, 4]>
  %3 = graph.elementwise exp %2 : <f32[4, 4]>
  %4 = graph.reduce sum %3 axes [0, 1] : <f32[4, 4]> -> <f32[1, 1]>
  %5 = graph.broadcast %4 : <f32[1, 1]> -> <f32[4, 4]>
  %6 = graph.elementwise div %3, %5 : <f32[4, 4]>
  return %6 : !square
}

// CHECK-LABEL: @log_sum
// CHECK-COUNT-2: graph.reduce sum
// CHECK: %[[LOG:.*]] = graph.elementwise log1p
// CHECK-NEXT: return %[[LOG]]
func.func @log_sum(%x: !square) -> !graph.tensor<f32[4, 1]> {
  %0 = graph.reduce max %x axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %1 = graph.broadcast %0 : <f32[4, 1]> -> <f32[4, 4]>
  %2 = graph.elementwise sub %x, %1 : <f32[4, 4]>
  %3 = graph.elementwise exp %2 : <f32[4, 4]>
  %4 = graph.reduce sum %3 axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %5 = graph.elementwise log %4 : <f32[4, 1]>
  return %5 : !graph.tensor<f32[4, 1]>
}

// The rows' sums divide the columns.
// CHECK-LABEL: @crossed_axes
// CHECK-NOT: graph.softmax
func.func @crossed_axes(%x: !square) -> !square {
  %0 = graph.reduce max %x axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %1 = graph.broadcast %0 : <f32[4, 1]> -> <f32[4, 4]>
  %2 = graph.elementwise sub %x, %1 : <f32[4, 4]>
  %3 = graph.elementwise exp %2 : <f32[4, 4]>
  %4 = graph.reduce sum %3 axes [1] : <f32[4, 4]> -> <f32[4, 1]>
  %5 = graph.reshape %4 : <f32[4, 1]> -> <f32[1, 4]>
  %6 = graph.broadcast %5 : <f32[1, 4]> -> <f32[4, 4]>
  %7 = graph.elementwise div %3, %6 : <f32[4, 4]>
  return %7 : !square
}

// The second has a constant that is only close to the square root of 2.
// CHECK-LABEL: @gelu
// CHECK: graph.elementwise gelu %arg0
// CHECK-NOT: graph.elementwise gelu
func.func @gelu(%x: !graph.tensor<f32[1]>) -> (!graph.tensor<f32[1]>, !graph.tensor<f32[1]>) {
  %root = graph.constant <f32[1]> array<f32: 1.41421354>
  %near = graph.constant <f32[1]> array<f32: 1.414>
  %one = graph.constant <f32[1]> array<f32: 1.0>
  %half = graph.constant <f32[1]> array<f32: 0.5>
  %0 = graph.elementwise mul %half, %x : <f32[1]>
  %1 = graph.elementwise div %x, %root : <f32[1]>
  %2 = graph.elementwise erf %1 : <f32[1]>
  %3 = graph.elementwise add %2, %one : <f32[1]>
  %4 = graph.elementwise mul %3, %0 : <f32[1]>
  %5 = graph.elementwise div %x, %near : <f32[1]>
  %6 = graph.elementwise erf %5 : <f32[1]>
  %7 = graph.elementwise add %6, %one : <f32[1]>
  %8 = graph.elementwise mul %7, %0 : <f32[1]>
  return %4, %8 : !graph.tensor<f32[1]>, !graph.tensor<f32[1]>
}
