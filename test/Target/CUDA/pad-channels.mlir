// RUN: dlc-opt %s --cuda-pad-channels | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK: %[[X:.*]] = graph.pad %arg0 {{.*}} -> <f32[n, 8, 8, 4]>
// CHECK: %[[W:.*]] = graph.pad %arg1 {{.*}} -> <f32[3, 3, 4, 16]>
// CHECK: graph.conv %[[X]], %[[W]]
// In full precision an element is wide enough for `cp.async`.
// CHECK: graph.conv %arg0, %arg1
func.func @main(%x: !graph.tensor<f32[n, 8, 8, 3]>, %w: !graph.tensor<f32[3, 3, 3, 16]>)
    -> (!graph.tensor<f32[n, 6, 6, 16]>, !graph.tensor<f32[n, 6, 6, 16]>) {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1 precision f16
      : <f32[n, 8, 8, 3]>, <f32[3, 3, 3, 16]> -> <f32[n, 6, 6, 16]>
  %1 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, 8, 8, 3]>, <f32[3, 3, 3, 16]> -> <f32[n, 6, 6, 16]>
  return %0, %1 : !graph.tensor<f32[n, 6, 6, 16]>, !graph.tensor<f32[n, 6, 6, 16]>
}
