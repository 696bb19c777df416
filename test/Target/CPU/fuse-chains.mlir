// RUN: dlc-opt %s --convert-graph-to-kernel --cpu-fuse-chains=height=2 | FileCheck %s
// RUN: dlc-check %s --passes='convert-graph-to-kernel,cpu-fuse-chains{height=2},dlc-schedule'
// RUN: dlc-check %s --cpu=native --passes='convert-graph-to-kernel,cpu-fuse-chains{height=5},dlc-schedule'

// CHECK-LABEL: program.entry "inverted_residual"
// CHECK-NOT: program.alloc
// CHECK: program.launch @chain
// CHECK-NEXT: }
func.func @inverted_residual(%x: !graph.tensor<f32[n, h, w, 4]>, %expand: !graph.tensor<f32[1, 1, 4, 20]>,
    %depthwise: !graph.tensor<f32[3, 3, 1, 20]>, %project: !graph.tensor<f32[1, 1, 20, 4]>)
    -> !graph.tensor<f32[n, h, w, 4]>
    attributes {test.sizes = [{n = 0, h = 3, w = 3}, {n = 1, h = 1, w = 1}, {n = 2, h = 11, w = 9}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.conv %x, %expand strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, h, w, 4]>, <f32[1, 1, 4, 20]> -> <f32[n, h, w, 20]>
  %1 = graph.pad %0 with %zero low [0, 1, 1, 0] : <f32[n, h, w, 20]>, <f32[]> -> <f32[n, h + 2, w + 2, 20]>
  %2 = graph.conv %1, %depthwise strides [1, 1] dilations [1, 1] groups 20
      : <f32[n, h + 2, w + 2, 20]>, <f32[3, 3, 1, 20]> -> <f32[n, h, w, 20]>
  %3 = graph.conv %2, %project strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, h, w, 20]>, <f32[1, 1, 20, 4]> -> <f32[n, h, w, 4]>
  %4 = graph.elementwise add %3, %x : <f32[n, h, w, 4]>
  return %4 : !graph.tensor<f32[n, h, w, 4]>
}

// Halos add up, and some bands lie wholly in the padding.
// CHECK-LABEL: program.entry "two_windows"
// CHECK-NEXT: program.launch @chain
// CHECK-NEXT: }
func.func @two_windows(%x: !graph.tensor<f32[2, 22, 9, 3]>, %first: !graph.tensor<f32[3, 2, 3, 5]>,
    %second: !graph.tensor<f32[2, 1, 5, 6]>) -> !graph.tensor<f32[2, 15, 4, 6]> {
  %one = graph.constant <f32[]> array<f32: 1.0>
  %0 = graph.conv %x, %first strides [1, 1] dilations [1, 1] groups 1
      : <f32[2, 22, 9, 3]>, <f32[3, 2, 3, 5]> -> <f32[2, 20, 8, 5]>
  %1 = graph.pool max %0 window [3, 2] strides [2, 2] dilations [1, 1] : <f32[2, 20, 8, 5]> -> <f32[2, 9, 4, 5]>
  %2 = graph.pad %1 with %one low [0, 6, 0, 0] : <f32[2, 9, 4, 5]>, <f32[]> -> <f32[2, 18, 4, 5]>
  %3 = graph.conv %2, %second strides [1, 1] dilations [3, 1] groups 1
      : <f32[2, 18, 4, 5]>, <f32[2, 1, 5, 6]> -> <f32[2, 15, 4, 6]>
  return %3 : !graph.tensor<f32[2, 15, 4, 6]>
}

// CHECK-LABEL: program.entry "two_readers"
// CHECK-COUNT-2: program.launch @pool
func.func @two_readers(%x: !graph.tensor<f32[1, 8, 8, 3]>) -> (!graph.tensor<f32[1, 4, 4, 3]>, !graph.tensor<f32[1, 2, 2, 3]>) {
  %0 = graph.pool max %x window [2, 2] strides [2, 2] dilations [1, 1] : <f32[1, 8, 8, 3]> -> <f32[1, 4, 4, 3]>
  %1 = graph.pool sum %0 window [2, 2] strides [2, 2] dilations [1, 1] : <f32[1, 4, 4, 3]> -> <f32[1, 2, 2, 3]>
  return %0, %1 : !graph.tensor<f32[1, 4, 4, 3]>, !graph.tensor<f32[1, 2, 2, 3]>
}

// Matrices that differ from row to row are not packed for a band.
func.func @batched(%x: !graph.tensor<f32[2, 7, 7, 3]>, %w: !graph.tensor<f32[2, 7, 3, 24]> {test.constant})
    -> !graph.tensor<f32[2, 7, 3, 24]> {
  %0 = graph.pool max %x window [1, 3] strides [1, 2] dilations [1, 1] : <f32[2, 7, 7, 3]> -> <f32[2, 7, 3, 3]>
  %1 = graph.matmul %0, %w : <f32[2, 7, 3, 3]>, <f32[2, 7, 3, 24]> -> <f32[2, 7, 3, 24]>
  return %1 : !graph.tensor<f32[2, 7, 3, 24]>
}
