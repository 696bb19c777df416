// RUN: dlc-opt %s --graph-fold-scales --graph-fold-constants | FileCheck %s
// RUN: dlc-check %s --cpu=native

!row = !graph.tensor<f32[1, 2]>

// CHECK-LABEL: @batch_norm
// CHECK-DAG: %[[W:.*]] = graph.constant <f32[1, 2]> array<f32: 3.0{{.*}}, 8.0{{.*}}>
// CHECK-DAG: %[[B:.*]] = graph.constant <f32[1, 2]> array<f32: 1.2{{0*}}e+01, 2.0{{0*}}e+01>
// CHECK: %[[Y:.*]] = graph.matmul %arg0, %[[W]]
// CHECK-NEXT: graph.elementwise add %[[Y]], %[[B]]
// CHECK-NEXT: return
func.func @batch_norm(%x: !graph.tensor<f32[1, 1]>) -> !row {
  %w = graph.constant <f32[1, 2]> array<f32: 1.0, 2.0>
  %c = graph.constant <f32[1, 2]> array<f32: 3.0, 4.0>
  %0 = graph.matmul %x, %w : <f32[1, 1]>, <f32[1, 2]> -> <f32[1, 2]>
  %1 = graph.elementwise add %0, %c : <f32[1, 2]>
  %2 = graph.elementwise mul %c, %1 : <f32[1, 2]>
  %3 = graph.elementwise add %2, %c : <f32[1, 2]>
  return %3 : !row
}

// CHECK-LABEL: @product_is_also_a_result
// CHECK: %[[Y:.*]] = graph.matmul
// CHECK-NEXT: graph.elementwise mul %[[Y]]
func.func @product_is_also_a_result(%x: !graph.tensor<f32[1, 1]>) -> (!row, !row) {
  %w = graph.constant <f32[1, 2]> array<f32: 1.0, 2.0>
  %0 = graph.matmul %x, %w : <f32[1, 1]>, <f32[1, 2]> -> <f32[1, 2]>
  %1 = graph.elementwise mul %0, %w : <f32[1, 2]>
  return %0, %1 : !row, !row
}

// A zero weight times an infinite scale would be NaN.
// CHECK-LABEL: @infinite_scale
// CHECK: %[[Y:.*]] = graph.matmul
// CHECK-NEXT: graph.elementwise mul %[[Y]]
func.func @infinite_scale(%x: !row) -> !row {
  %w = graph.constant <f32[2, 2]> array<f32: 0.0, 1.0, 1.0, 0.0>
  %s = graph.constant <f32[1, 2]> array<f32: 0x7F800000, 2.0>
  %0 = graph.matmul %x, %w : <f32[1, 2]>, <f32[2, 2]> -> <f32[1, 2]>
  %1 = graph.elementwise mul %0, %s : <f32[1, 2]>
  return %1 : !row
}
