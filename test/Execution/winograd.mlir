// RUN: dlc-check %s --passes='convert-graph-to-kernel,cpu-winograd{points=4},dlc-schedule'
// RUN: dlc-check %s --passes='convert-graph-to-kernel,cpu-winograd{points=6},dlc-schedule'
// RUN: dlc-check %s --cpu=native --passes='convert-graph-to-kernel,cpu-winograd{points=8},dlc-schedule'
// RUN: dlc-check %s --cpu=native --external-weights --passes='convert-graph-to-kernel,program-hoist-parameters,cpu-winograd{points=6},program-hoist-parameters,dlc-schedule'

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

// The last phase has a tap less, and no input for it.
func.func @strided(%sizes: !graph.tensor<f32[h, w]>, %x: !graph.tensor<f32[1, 2 * h + 5, 2 * w + 1, 3]>,
    %f: !graph.tensor<f32[7, 3, 3, 20]> {test.constant})
    -> !graph.tensor<f32[1, h, w, 20]>
    attributes {test.sizes = [{h = 1, w = 1}, {h = 7, w = 11}, {h = 15, w = 9}]} {
  %0 = graph.conv %x, %f strides [2, 2] dilations [1, 1] groups 1
      : <f32[1, 2 * h + 5, 2 * w + 1, 3]>, <f32[7, 3, 3, 20]> -> <f32[1, h, w, 20]>
  return %0 : !graph.tensor<f32[1, h, w, 20]>
}

// Each phase is whole.
func.func @strided_evenly(%sizes: !graph.tensor<f32[n]>, %x: !graph.tensor<f32[2, 3 * n + 3, 5]>,
    %f: !graph.tensor<f32[6, 5, 18]> {test.constant})
    -> !graph.tensor<f32[2, n, 18]>
    attributes {test.sizes = [{n = 1}, {n = 22}, {n = 105}]} {
  %0 = graph.conv %x, %f strides [3] dilations [1] groups 1
      : <f32[2, 3 * n + 3, 5]>, <f32[6, 5, 18]> -> <f32[2, n, 18]>
  return %0 : !graph.tensor<f32[2, n, 18]>
}

// Some residues have fewer outputs than others, or none.
func.func @dilated(%sizes: !graph.tensor<f32[h, w]>, %x: !graph.tensor<f32[1, h + 4, w + 10, 6]>,
    %f: !graph.tensor<f32[3, 3, 6, 17]> {test.constant})
    -> !graph.tensor<f32[1, h, w, 17]>
    attributes {test.sizes = [{h = 1, w = 3}, {h = 9, w = 23}, {h = 12, w = 30}]} {
  %0 = graph.conv %x, %f strides [1, 1] dilations [2, 5] groups 1
      : <f32[1, h + 4, w + 10, 6]>, <f32[3, 3, 6, 17]> -> <f32[1, h, w, 17]>
  return %0 : !graph.tensor<f32[1, h, w, 17]>
}

// Each group has products and a guard of its own.
func.func @grouped(%x: !graph.tensor<f32[2, 13, 11, 21]>,
    %f: !graph.tensor<f32[5, 3, 7, 18]> {test.constant})
    -> !graph.tensor<f32[2, 9, 9, 18]> {
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] groups 3
      : <f32[2, 13, 11, 21]>, <f32[5, 3, 7, 18]> -> <f32[2, 9, 9, 18]>
  return %0 : !graph.tensor<f32[2, 9, 9, 18]>
}

// An axis that is not transformed may have a stride.
func.func @one_axis(%x: !graph.tensor<f32[1, 9, 20, 8]>,
    %f: !graph.tensor<f32[1, 7, 8, 16]> {test.constant})
    -> !graph.tensor<f32[1, 5, 14, 16]> {
  %0 = graph.conv %x, %f strides [2, 1] dilations [1, 1] groups 1
      : <f32[1, 9, 20, 8]>, <f32[1, 7, 8, 16]> -> <f32[1, 5, 14, 16]>
  return %0 : !graph.tensor<f32[1, 5, 14, 16]>
}
