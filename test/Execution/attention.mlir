// RUN: dlc-check %s --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --precision=fp16 --tolerance=5e-4 --random-schedules=2
// RUN: dlc-check %s --gpu=sm_90 --precision=bf16 --tolerance=2e-2

// Heads are split and joined by views. Some rows of the mask hold infinities
// and NaN, and the guard turns what the softmax makes of those into zeros.
func.func @masked(%q: !graph.tensor<f32[b, m, 48]>, %k: !graph.tensor<f32[b, n, 48]>,
                  %v: !graph.tensor<f32[b, n, 48]>,
                  %mask: !graph.tensor<f32[b, 1, m, n]> {test.special})
    -> !graph.tensor<f32[b, m, 3, 16]>
    attributes {test.sizes = [{b = 1, m = 1, n = 1}, {b = 2, m = 37, n = 5},
                              {b = 1, m = 50, n = 70}, {b = 1, m = 3, n = 0}]} {
  %q0 = graph.reshape %q : <f32[b, m, 48]> -> <f32[b, m, 3, 16]>
  %k0 = graph.reshape %k : <f32[b, n, 48]> -> <f32[b, n, 3, 16]>
  %v0 = graph.reshape %v : <f32[b, n, 48]> -> <f32[b, n, 3, 16]>
  %q1 = graph.transpose %q0 [0, 2, 1, 3] : <f32[b, m, 3, 16]> -> <f32[b, 3, m, 16]>
  %k1 = graph.transpose %k0 [0, 2, 3, 1] : <f32[b, n, 3, 16]> -> <f32[b, 3, 16, n]>
  %v1 = graph.transpose %v0 [0, 2, 1, 3] : <f32[b, n, 3, 16]> -> <f32[b, 3, n, 16]>
  %0 = graph.matmul %q1, %k1 : <f32[b, 3, m, 16]>, <f32[b, 3, 16, n]> -> <f32[b, 3, m, n]>
  %1 = graph.broadcast %mask : <f32[b, 1, m, n]> -> <f32[b, 3, m, n]>
  %2 = graph.elementwise add %0, %1 : <f32[b, 3, m, n]>
  %3 = graph.softmax %2 axis 3 : <f32[b, 3, m, n]>
  %4 = graph.elementwise eq %3, %3
      : <f32[b, 3, m, n]>, <f32[b, 3, m, n]> -> <i1[b, 3, m, n]>
  %zero = graph.constant <f32[1, 1, 1, 1]> array<f32: 0.0>
  %5 = graph.broadcast %zero : <f32[1, 1, 1, 1]> -> <f32[b, 3, m, n]>
  %6 = graph.elementwise select %4, %3, %5
      : <i1[b, 3, m, n]>, <f32[b, 3, m, n]>, <f32[b, 3, m, n]> -> <f32[b, 3, m, n]>
  %7 = graph.matmul %6, %v1 : <f32[b, 3, m, n]>, <f32[b, 3, n, 16]> -> <f32[b, 3, m, 16]>
  %8 = graph.transpose %7 [0, 2, 1, 3] : <f32[b, 3, m, 16]> -> <f32[b, m, 3, 16]>
  return %8 : !graph.tensor<f32[b, m, 3, 16]>
}

// Two query heads share each head of keys and values.
func.func @grouped_heads(%q: !graph.tensor<f32[4, 30, 8]>, %k: !graph.tensor<f32[2, 1, 8, 21]>,
                         %v: !graph.tensor<f32[2, 1, 21, 8]>)
    -> !graph.tensor<f32[4, 30, 8]> {
  %k0 = graph.broadcast %k : <f32[2, 1, 8, 21]> -> <f32[2, 2, 8, 21]>
  %v0 = graph.broadcast %v : <f32[2, 1, 21, 8]> -> <f32[2, 2, 21, 8]>
  %k1 = graph.reshape %k0 : <f32[2, 2, 8, 21]> -> <f32[4, 8, 21]>
  %v1 = graph.reshape %v0 : <f32[2, 2, 21, 8]> -> <f32[4, 21, 8]>
  %0 = graph.matmul %q, %k1 : <f32[4, 30, 8]>, <f32[4, 8, 21]> -> <f32[4, 30, 21]>
  %1 = graph.softmax %0 axis 2 : <f32[4, 30, 21]>
  %2 = graph.matmul %1, %v1 : <f32[4, 30, 21]>, <f32[4, 21, 8]> -> <f32[4, 30, 8]>
  return %2 : !graph.tensor<f32[4, 30, 8]>
}

// A softmax down the columns needs all rows at once.
func.func @across_rows(%q: !graph.tensor<f32[30, 8]>, %k: !graph.tensor<f32[8, 30]>,
                       %v: !graph.tensor<f32[30, 8]>)
    -> !graph.tensor<f32[30, 8]> {
  %0 = graph.matmul %q, %k : <f32[30, 8]>, <f32[8, 30]> -> <f32[30, 30]>
  %1 = graph.softmax %0 axis 0 : <f32[30, 30]>
  %2 = graph.matmul %1, %v : <f32[30, 30]>, <f32[30, 8]> -> <f32[30, 8]>
  return %2 : !graph.tensor<f32[30, 8]>
}

func.func @regrouped_batch(%q: !graph.tensor<f32[6, n, 8]>, %k: !graph.tensor<f32[6, 8, n]>,
                           %mask: !graph.tensor<f32[2, 3, n, n]>) -> !graph.tensor<f32[6, n, 8]>
    attributes {test.sizes = [{n = 1}, {n = 29}]} {
  %0 = graph.matmul %q, %k : <f32[6, n, 8]>, <f32[6, 8, n]> -> <f32[6, n, n]>
  %1 = graph.reshape %0 : <f32[6, n, n]> -> <f32[2, 3, n, n]>
  %2 = graph.elementwise add %1, %mask : <f32[2, 3, n, n]>
  %3 = graph.softmax %2 axis 3 : <f32[2, 3, n, n]>
  %4 = graph.reshape %3 : <f32[2, 3, n, n]> -> <f32[6, n, n]>
  %5 = graph.matmul %4, %q : <f32[6, n, n]>, <f32[6, n, 8]> -> <f32[6, n, 8]>
  return %5 : !graph.tensor<f32[6, n, 8]>
}

func.func @shared_keys(%q: !graph.tensor<f32[h, 2, 8]>, %k: !graph.tensor<f32[1, 8, 8]>)
    -> !graph.tensor<f32[h, 2, 8]> attributes {test.sizes = [{h = 1}, {h = 29}]} {
  %b = graph.broadcast %k : <f32[1, 8, 8]> -> <f32[h, 8, 8]>
  %0 = graph.matmul %q, %b : <f32[h, 2, 8]>, <f32[h, 8, 8]> -> <f32[h, 2, 8]>
  %1 = graph.softmax %0 axis 2 : <f32[h, 2, 8]>
  %2 = graph.matmul %1, %b : <f32[h, 2, 8]>, <f32[h, 8, 8]> -> <f32[h, 2, 8]>
  return %2 : !graph.tensor<f32[h, 2, 8]>
}
