// RUN: dlc-check %s --gpu=sm_87
// RUN: dlc-check %s --gpu=sm_87 --precision=bf16 --tolerance=2e-2

// Sizes on both sides of each choice that is made for a GPU. This one has few
// multiprocessors, so small sizes are enough to fill it.

// Large, medium and small tiles, and a split of the depth.
func.func @tiles(%a: !graph.tensor<f32[m, k]>, %b: !graph.tensor<f32[k, 136]>)
    -> !graph.tensor<f32[m, 136]>
    attributes {test.sizes = [{m = 1000, k = 40}, {m = 200, k = 33},
                              {m = 30, k = 8}, {m = 3, k = 2500}]} {
  %0 = graph.matmul %a, %b : <f32[m, k]>, <f32[k, 136]> -> <f32[m, 136]>
  %1 = graph.elementwise tanh %0 : <f32[m, 136]>
  %2 = graph.elementwise add %0, %1 : <f32[m, 136]>
  return %2 : !graph.tensor<f32[m, 136]>
}

// Weights that must be packed, in a product that is also split.
func.func @packed(%a: !graph.tensor<f32[m, 1700]>,
                  %b: !graph.tensor<f32[1700, 67]> {test.constant})
    -> !graph.tensor<f32[m, 67]> attributes {test.sizes = [{m = 2}]} {
  %0 = graph.matmul %a, %b : <f32[m, 1700]>, <f32[1700, 67]> -> <f32[m, 67]>
  return %0 : !graph.tensor<f32[m, 67]>
}

func.func @transposed(%a: !graph.tensor<f32[48, 160]>, %b: !graph.tensor<f32[72, 48]>)
    -> (!graph.tensor<f32[160, 72]>, !graph.tensor<f32[160, 48]>) {
  %0 = graph.transpose %a [1, 0] : <f32[48, 160]> -> <f32[160, 48]>
  %1 = graph.transpose %b [1, 0] : <f32[72, 48]> -> <f32[48, 72]>
  %2 = graph.matmul %0, %1 : <f32[160, 48]>, <f32[48, 72]> -> <f32[160, 72]>
  %3 = graph.elementwise neg %0 : <f32[160, 48]>
  return %2, %3 : !graph.tensor<f32[160, 72]>, !graph.tensor<f32[160, 48]>
}

func.func @wide(%a: !graph.tensor<f64[70, 33]>, %b: !graph.tensor<f64[33, 70]>,
                %c: !graph.tensor<i64[20, 9]>, %d: !graph.tensor<i64[9, 20]>)
    -> (!graph.tensor<f64[70, 70]>, !graph.tensor<i64[20, 20]>) {
  %0 = graph.matmul %a, %b : <f64[70, 33]>, <f64[33, 70]> -> <f64[70, 70]>
  %1 = graph.matmul %c, %d : <i64[20, 9]>, <i64[9, 20]> -> <i64[20, 20]>
  return %0, %1 : !graph.tensor<f64[70, 70]>, !graph.tensor<i64[20, 20]>
}

// A warp or a block for each row, and sums in parts along either axis.
func.func @rows(%x: !graph.tensor<f32[m, n]>, %flags: !graph.tensor<i1[m, n]>)
    -> (!graph.tensor<f32[m, n]>, !graph.tensor<f32[m, 1]>, !graph.tensor<f32[1, n]>,
        !graph.tensor<f32[1, 1]>, !graph.tensor<i1[m, 1]>)
    attributes {test.sizes = [{m = 5, n = 70}, {m = 2, n = 40001}, {m = 700, n = 20}]} {
  %0 = graph.softmax %x axis 1 : <f32[m, n]>
  %1 = graph.reduce max %x axes [1] : <f32[m, n]> -> <f32[m, 1]>
  %2 = graph.reduce sum %x axes [0] : <f32[m, n]> -> <f32[1, n]>
  %3 = graph.reduce sum %0 axes [0, 1] : <f32[m, n]> -> <f32[1, 1]>
  %4 = graph.reduce min %flags axes [1] : <i1[m, n]> -> <i1[m, 1]>
  return %0, %1, %2, %3, %4
      : !graph.tensor<f32[m, n]>, !graph.tensor<f32[m, 1]>, !graph.tensor<f32[1, n]>,
        !graph.tensor<f32[1, 1]>, !graph.tensor<i1[m, 1]>
}

// Rows that stay in registers, and that leave some threads short.
func.func @norms(%x: !graph.tensor<f32[7, 772]>, %y: !graph.tensor<f64[3, 5000]>)
    -> (!graph.tensor<f32[7, 772]>, !graph.tensor<f64[3, 5000]>) {
  %0 = graph.normalize %x axis 1 epsilon 1.0e-5 : <f32[7, 772]>
  %1 = graph.normalize %y axis 1 epsilon 1.0e-5 : <f64[3, 5000]>
  return %0, %1 : !graph.tensor<f32[7, 772]>, !graph.tensor<f64[3, 5000]>
}

// The network, and for a few of many the tournament.
func.func @sorts(%keys: !graph.tensor<i64[2, n]> {test.range = array<i64: -99, 99>})
    -> (!graph.tensor<i64[2, n]>, !graph.tensor<i64[2, 3]>)
    attributes {test.sizes = [{n = 3}, {n = 1500}]} {
  %0 = graph.sort %keys : <i64[2, n]> -> <i64[2, n]>
  %1 = graph.sort %keys : <i64[2, n]> -> <i64[2, 3]>
  return %0, %1 : !graph.tensor<i64[2, n]>, !graph.tensor<i64[2, 3]>
}

// Several blocks of keys and of columns, and a head that is no power of two.
func.func @attention(%q: !graph.tensor<f32[m, 40]> {test.range = array<i64: -1, 1>},
                     %k: !graph.tensor<f32[40, n]> {test.range = array<i64: -1, 1>},
                     %v: !graph.tensor<f32[n, 136]>) -> !graph.tensor<f32[m, 136]>
    attributes {test.sizes = [{m = 1, n = 200}, {m = 300, n = 65}, {m = 2, n = 0}]} {
  %0 = graph.matmul %q, %k : <f32[m, 40]>, <f32[40, n]> -> <f32[m, n]>
  %1 = graph.softmax %0 axis 1 : <f32[m, n]>
  %2 = graph.matmul %1, %v : <f32[m, n]>, <f32[n, 136]> -> <f32[m, 136]>
  return %2 : !graph.tensor<f32[m, 136]>
}
