// RUN: dlc-check %s --passes='convert-graph-to-kernel,cpu-winograd{size=2},dlc-schedule'
// RUN: dlc-check %s --passes='convert-graph-to-kernel,cpu-winograd{size=4},dlc-schedule'
// RUN: dlc-check %s --cpu=native --external-weights --passes='convert-graph-to-kernel,program-hoist-parameters,cpu-winograd{size=4},program-hoist-parameters,dlc-schedule'

// Small weights: blocks of tiles go through one kernel. Tiles overhang by
// every amount.
func.func @in_blocks(%x: !graph.tensor<f32[n, h, w, 20]>,
                     %f: !graph.tensor<f32[3, 3, 20, 24]> {test.constant},
                     %r: !graph.tensor<f32[n, h, w, 24]>)
    -> !graph.tensor<f32[n, h, w, 24]>
    attributes {test.sizes = [{n = 1, h = 1, w = 1}, {n = 2, h = 6, w = 7},
                              {n = 3, h = 16, w = 13}, {n = 0, h = 4, w = 4}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.pad %x with %zero low [0, 1, 1, 0]
      : <f32[n, h, w, 20]>, <f32[]> -> <f32[n, h + 2, w + 2, 20]>
  %1 = graph.conv %0, %f strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, h + 2, w + 2, 20]>, <f32[3, 3, 20, 24]> -> <f32[n, h, w, 24]>
  %2 = graph.elementwise max %1, %r : <f32[n, h, w, 24]>
  return %2 : !graph.tensor<f32[n, h, w, 24]>
}

// Large weights: a kernel for each stage. The input has no border to spare.
func.func @in_stages(%x: !graph.tensor<f32[1, 9, 8, 160]>,
                     %f: !graph.tensor<f32[3, 3, 160, 72]> {test.constant})
    -> !graph.tensor<f32[1, 7, 6, 72]> {
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] groups 1
      : <f32[1, 9, 8, 160]>, <f32[3, 3, 160, 72]> -> <f32[1, 7, 6, 72]>
  return %0 : !graph.tensor<f32[1, 7, 6, 72]>
}
