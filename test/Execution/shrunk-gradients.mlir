// Random graphs whose gradients once failed.

// RUN: dlc-check %s --gradients --cpu=native --tolerance=1e-11

// A loop that is known to take no step.
func.func @no_steps(%arg0: !graph.tensor<f64[m, n]>, %arg1: !graph.tensor<f64[m, 1, 5, 7]>, %arg2: !graph.tensor<f64[m, 1, 5, 7]>) -> !graph.tensor<f64[m, 1, 5, 7]> attributes {test.sizes = [{m = 2, n = 2}]} {
  %0:3 = graph.loop "step" to 0 carry(%arg2, %arg2 : <f64[m, 1, 5, 7]>, <f64[m, 1, 5, 7]>) -> <f64[m, 1, 5, 7]>, <f64[m, 1, 5, 7]>, <f64[0, m, 1, 5, 7]> (%arg3: !graph.tensor<f64[m, 1, 5, 7]>, %arg4: !graph.tensor<f64[m, 1, 5, 7]>) {
    %1 = graph.elementwise tanh %arg1 : <f64[m, 1, 5, 7]>
    graph.yield %1, %arg3, %1 : <f64[m, 1, 5, 7]>, <f64[m, 1, 5, 7]>, <f64[m, 1, 5, 7]>
  }
  return %0#0 : !graph.tensor<f64[m, 1, 5, 7]>
}

// An access uses the index within a block, but not the block's.
func.func @blocks_of_the_loss(%arg0: !graph.tensor<f64[m, n]>, %arg1: !graph.tensor<i64[2]> {test.constant, test.range = array<i64: -7, 6>}, %arg2: !graph.tensor<f64[m, 2, 7]>) -> !graph.tensor<f64[m, 2, 2]> attributes {test.sizes = [{m = 0, n = 1}]} {
  %0 = graph.gather %arg2[%arg1] axis 2 : <f64[m, 2, 7]>, <i64[2]> -> <f64[m, 2, 2]>
  return %0 : !graph.tensor<f64[m, 2, 2]>
}

// A size of 1 meets a minimum that is never 1.
func.func @clipped_reach(%arg0: !graph.tensor<f64[m, n]>, %arg1: !graph.tensor<f64[6, m + 8, m]>) -> !graph.tensor<f64[6, m + 4, m]> attributes {test.sizes = [{m = 2, n = 1}]} {
  %0 = graph.pool sum %arg1 window [3] strides [1] dilations [2] : <f64[6, m + 8, m]> -> <f64[6, m + 4, m]>
  return %0 : !graph.tensor<f64[6, m + 4, m]>
}

// The inner loop's shares are results of a loop that then grows.
func.func @nested(%x: !graph.tensor<f64[n]>, %y: !graph.tensor<f64[n]>, %z: !graph.tensor<f64[n]>)
    -> !graph.tensor<f64[2, 3, n]> attributes {test.sizes = [{n = 4}]} {
  %0 = graph.loop "outer" to 2 -> <f64[2, 3, n]> () {
    %1 = graph.loop "inner" to 3 -> <f64[3, n]> () {
      %2 = graph.elementwise mul %x, %y : <f64[n]>
      %3 = graph.elementwise tanh %2 : <f64[n]>
      %4 = graph.elementwise mul %3, %z : <f64[n]>
      graph.yield %4 : <f64[n]>
    }
    graph.yield %1 : <f64[3, n]>
  }
  return %0 : !graph.tensor<f64[2, 3, n]>
}

func.func @only_border(%x: !graph.tensor<f64[2, n, 3]>, %w: !graph.tensor<f64[2, 3, 4]>)
    -> !graph.tensor<f64[2, n + 1, 4]> attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %zero = graph.constant <f64[]> array<f64: 0.0>
  %0 = graph.pad %x with %zero low [0, 1, 0] : <f64[2, n, 3]>, <f64[]> -> <f64[2, n + 2, 3]>
  %1 = graph.conv %0, %w strides [1] dilations [1] groups 1
      : <f64[2, n + 2, 3]>, <f64[2, 3, 4]> -> <f64[2, n + 1, 4]>
  return %1 : !graph.tensor<f64[2, n + 1, 4]>
}
