// RUN: dlc-opt %s --graph-elide-roundings --graph-simplify | FileCheck %s

// CHECK-LABEL: @through_a_view
// CHECK-NOT: f16
// CHECK: sqrt
func.func @through_a_view(%x: !graph.tensor<f32[2, 3]>) -> !graph.tensor<f32[6]> {
  %half = graph.elementwise implicit cast %x : <f32[2, 3]> -> <f16[2, 3]>
  %flat = graph.reshape %half : <f16[2, 3]> -> <f16[6]>
  %wide = graph.elementwise cast %flat : <f16[6]> -> <f32[6]>
  %root = graph.elementwise sqrt %wide : <f32[6]>
  return %root : !graph.tensor<f32[6]>
}

// CHECK-LABEL: @explicit
// CHECK: cast %arg0 : <f32[6]> -> <f16[6]>
func.func @explicit(%x: !graph.tensor<f32[6]>) -> !graph.tensor<f32[6]> {
  %half = graph.elementwise cast %x : <f32[6]> -> <f16[6]>
  %wide = graph.elementwise cast %half : <f16[6]> -> <f32[6]>
  return %wide : !graph.tensor<f32[6]>
}

// A cache that is given back is used as it is stored.
// CHECK-LABEL: @cache
// CHECK: %[[PRESENT:.*]] = graph.concat
// CHECK: cast %[[PRESENT]] : <f16[4]> -> <f32[4]>
func.func @cache(%past: !graph.tensor<f16[3]>, %x: !graph.tensor<f32[1]>)
    -> (!graph.tensor<f16[4]>, !graph.tensor<f32[4]>) {
  %half = graph.elementwise implicit cast %x : <f32[1]> -> <f16[1]>
  %present = graph.concat %past, %half axis 0 : <f16[3]>, <f16[1]> -> <f16[4]>
  %wide = graph.elementwise cast %present : <f16[4]> -> <f32[4]>
  return %present, %wide : !graph.tensor<f16[4]>, !graph.tensor<f32[4]>
}
