// RUN: dlc-check %s
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1

func.func @recurrence(%x: !graph.tensor<f32[n, 2, 24]>, %h0: !graph.tensor<f32[2, 24]>,
                      %w: !graph.tensor<f32[24, 24]> {test.constant})
    -> (!graph.tensor<f32[2, 24]>, !graph.tensor<f32[n, 2, 24]>)
    attributes {test.sizes = [{n = 0}, {n = 1}, {n = 4}]} {
  %halves = graph.elementwise sigmoid %x : <f32[n, 2, 24]>
  %last, %all = graph.loop "t" to n carry(%h0 : <f32[2, 24]>)
      -> <f32[2, 24]>, <f32[n, 2, 24]> (%h: !graph.tensor<f32[2, 24]>) {
    %0 = graph.slice %halves starts [n - 1 - t, 0, 0] steps [1, 1, 1]
        : <f32[n, 2, 24]> -> <f32[1, 2, 24]>
    %1 = graph.reshape %0 : <f32[1, 2, 24]> -> <f32[2, 24]>
    %2 = graph.matmul %h, %w : <f32[2, 24]>, <f32[24, 24]> -> <f32[2, 24]>
    %3 = graph.softmax %2 axis 1 : <f32[2, 24]>
    %4 = graph.elementwise add %3, %1 : <f32[2, 24]>
    graph.yield %4, %4 : <f32[2, 24]>, <f32[2, 24]>
  }
  return %last, %all : !graph.tensor<f32[2, 24]>, !graph.tensor<f32[n, 2, 24]>
}

// The carried values change places, and one of them is also collected.
func.func @swap(%a0: !graph.tensor<f32[5]>, %b0: !graph.tensor<f32[5]>)
    -> (!graph.tensor<f32[5]>, !graph.tensor<f32[5]>, !graph.tensor<f32[3, 5]>) {
  %0:3 = graph.loop "t" to 3 carry(%a0, %b0 : <f32[5]>, <f32[5]>)
      -> <f32[5]>, <f32[5]>, <f32[3, 5]>
      (%a: !graph.tensor<f32[5]>, %b: !graph.tensor<f32[5]>) {
    graph.yield %b, %a, %a : <f32[5]>, <f32[5]>, <f32[5]>
  }
  return %0#0, %0#1, %0#2 : !graph.tensor<f32[5]>, !graph.tensor<f32[5]>, !graph.tensor<f32[3, 5]>
}

func.func @nested(%x: !graph.tensor<f32[n]>) -> !graph.tensor<i64[n, 3]>
    attributes {test.sizes = [{n = 4}]} {
  %0 = graph.loop "i" to n -> <i64[n, 3]> () {
    %1 = graph.loop "j" to 3 -> <i64[3]> () {
      %2 = graph.sizes [10 * i + j] : <i64[]>
      graph.yield %2 : <i64[]>
    }
    graph.yield %1 : <i64[3]>
  }
  return %0 : !graph.tensor<i64[n, 3]>
}
