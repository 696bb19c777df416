// RUN: dlc-check %s --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --precision=fp16 --tolerance=2e-3 --random-schedules=2
// RUN: dlc-check %s --gpu=sm_90a --precision=fp16 --tolerance=2e-3 --random-schedules=4
// RUN: dlc-check %s --cpu=native --external-weights

func.func @first_layer(%x: !graph.tensor<f32[n, 3, h, w]>,
                       %f: !graph.tensor<f32[5, 5, 3, 24]> {test.constant})
    -> !graph.tensor<f32[n, (h + 1) / 2, (w + 1) / 2, 24]>
    attributes {test.sizes = [{n = 1, h = 1, w = 1}, {n = 2, h = 11, w = 34}]} {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.transpose %x [0, 2, 3, 1] : <f32[n, 3, h, w]> -> <f32[n, h, w, 3]>
  %1 = graph.pad %0 with %zero low [0, 2, 2, 0]
      : <f32[n, h, w, 3]>, <f32[]> -> <f32[n, h + 4, w + 4, 3]>
  %2 = graph.conv %1, %f strides [2, 2] dilations [1, 1] groups 1
      : <f32[n, h + 4, w + 4, 3]>, <f32[5, 5, 3, 24]>
      -> <f32[n, (h + 1) / 2, (w + 1) / 2, 24]>
  return %2 : !graph.tensor<f32[n, (h + 1) / 2, (w + 1) / 2, 24]>
}

// The first convolution writes into the padded buffer that the second reads,
// and so does the sum.
func.func @pointwise_then_depthwise(%x: !graph.tensor<f32[2, 9, 10, 8]>,
                                    %f: !graph.tensor<f32[1, 1, 8, 40]> {test.constant},
                                    %g: !graph.tensor<f32[3, 3, 1, 40]> {test.constant})
    -> !graph.tensor<f32[2, 9, 10, 40]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] groups 1
      : <f32[2, 9, 10, 8]>, <f32[1, 1, 8, 40]> -> <f32[2, 9, 10, 40]>
  %1 = graph.pad %0 with %zero low [0, 1, 1, 0]
      : <f32[2, 9, 10, 40]>, <f32[]> -> <f32[2, 11, 12, 40]>
  %2 = graph.conv %1, %g strides [1, 1] dilations [1, 1] groups 40
      : <f32[2, 11, 12, 40]>, <f32[3, 3, 1, 40]> -> <f32[2, 9, 10, 40]>
  %3 = graph.elementwise add %2, %0 : <f32[2, 9, 10, 40]>
  return %3 : !graph.tensor<f32[2, 9, 10, 40]>
}

func.func @grouped_and_dilated(%x: !graph.tensor<f32[2, 30, 12]>,
                               %f: !graph.tensor<f32[3, 4, 18]>)
    -> !graph.tensor<f32[2, 8, 18]> {
  %0 = graph.conv %x, %f strides [3] dilations [4] groups 3
      : <f32[2, 30, 12]>, <f32[3, 4, 18]> -> <f32[2, 8, 18]>
  return %0 : !graph.tensor<f32[2, 8, 18]>
}

func.func @volume(%x: !graph.tensor<f32[1, 4, 5, 6, 3]>,
                  %f: !graph.tensor<f32[2, 3, 2, 3, 17]> {test.constant})
    -> !graph.tensor<f32[1, 3, 3, 3, 17]> {
  %0 = graph.conv %x, %f strides [1, 1, 2] dilations [1, 1, 1] groups 1
      : <f32[1, 4, 5, 6, 3]>, <f32[2, 3, 2, 3, 17]> -> <f32[1, 3, 3, 3, 17]>
  return %0 : !graph.tensor<f32[1, 3, 3, 3, 17]>
}

func.func @pools(%x: !graph.tensor<f32[2, 9, w, 19]> {test.special})
    -> (!graph.tensor<f32[2, 4, (w + 1) / 2 - 1, 19]>, !graph.tensor<f32[2, 5, w - 1, 19]>)
    attributes {test.sizes = [{w = 3}, {w = 24}]} {
  %0 = graph.pool max %x window [3, 3] strides [2, 2] dilations [1, 1]
      : <f32[2, 9, w, 19]> -> <f32[2, 4, (w + 1) / 2 - 1, 19]>
  %1 = graph.pool sum %x window [3, 2] strides [1, 1] dilations [2, 1]
      : <f32[2, 9, w, 19]> -> <f32[2, 5, w - 1, 19]>
  return %0, %1 : !graph.tensor<f32[2, 4, (w + 1) / 2 - 1, 19]>, !graph.tensor<f32[2, 5, w - 1, 19]>
}
