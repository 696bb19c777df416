// RUN: dlc-check %s --gradients --cpu=native --tolerance=1e-11
// RUN: dlc-check %s --gradients --gpu=sm_80 --tolerance=1e-11

// Each function's gradients are compared with finite differences, and then
// compiled and compared with the evaluator.

!v = !graph.tensor<f64[19]>

func.func @unary(%x: !v)
    -> (!v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v) {
  %0 = graph.elementwise neg %x : <f64[19]>
  %1 = graph.elementwise abs %x : <f64[19]>
  %2 = graph.elementwise exp %x : <f64[19]>
  %3 = graph.elementwise expm1 %x : <f64[19]>
  %4 = graph.elementwise sin %x : <f64[19]>
  %5 = graph.elementwise cos %x : <f64[19]>
  %6 = graph.elementwise atan %x : <f64[19]>
  %7 = graph.elementwise tanh %x : <f64[19]>
  %8 = graph.elementwise erf %x : <f64[19]>
  %9 = graph.elementwise sigmoid %x : <f64[19]>
  %10 = graph.elementwise gelu %x : <f64[19]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10
      : !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v
}

func.func @positive(%x: !v {test.range = array<i64: 1, 3>})
    -> (!v, !v, !v) {
  %0 = graph.elementwise sqrt %x : <f64[19]>
  %1 = graph.elementwise log %x : <f64[19]>
  %2 = graph.elementwise log1p %x : <f64[19]>
  return %0, %1, %2
      : !v, !v, !v
}

func.func @arcs(%x: !v {test.range = array<i64: -1, 1>})
    -> (!v, !v) {
  %0 = graph.elementwise asin %x : <f64[19]>
  %1 = graph.elementwise acos %x : <f64[19]>
  return %0, %1
      : !v, !v
}

func.func @steps(%x: !v)
    -> (!v, !v, !v) {
  %0 = graph.elementwise floor %x : <f64[19]>
  %1 = graph.elementwise ceil %x : <f64[19]>
  %2 = graph.elementwise round %x : <f64[19]>
  return %0, %1, %2
      : !v, !v, !v
}

func.func @binary(%x: !v {test.range = array<i64: 1, 3>}, %y: !v {test.range = array<i64: 1, 3>})
    -> (!v, !v, !v, !v, !v, !v, !v, !v) {
  %0 = graph.elementwise add %x, %y : <f64[19]>
  %1 = graph.elementwise sub %x, %y : <f64[19]>
  %2 = graph.elementwise mul %x, %y : <f64[19]>
  %3 = graph.elementwise div %x, %y : <f64[19]>
  %4 = graph.elementwise rem %x, %y : <f64[19]>
  %5 = graph.elementwise pow %x, %y : <f64[19]>
  %6 = graph.elementwise max %x, %y : <f64[19]>
  %7 = graph.elementwise min %x, %y : <f64[19]>
  return %0, %1, %2, %3, %4, %5, %6, %7
      : !v, !v, !v, !v, !v, !v, !v, !v
}

func.func @bounds(%x: !graph.tensor<f64[19]>)
    -> (!graph.tensor<f64[19]>, !graph.tensor<f64[19]>) {
  %one = graph.constant <f64[1]> array<f64: 1.0>
  %ones = graph.broadcast %one : <f64[1]> -> <f64[19]>
  %low = graph.elementwise min %x, %ones : <f64[19]>
  %high = graph.elementwise max %ones, %x : <f64[19]>
  %sum = graph.elementwise add %low, %high : <f64[19]>
  return %low, %sum : !graph.tensor<f64[19]>, !graph.tensor<f64[19]>
}

// The root of a negative number is NaN, and is not used.
func.func @dropped_side(%x: !graph.tensor<f64[19]>)
    -> (!graph.tensor<f64[19]>) {
  %zero = graph.elementwise sub %x, %x : <f64[19]>
  %positive = graph.elementwise lt %zero, %x : <f64[19]>, <f64[19]> -> <i1[19]>
  %root = graph.elementwise sqrt %x : <f64[19]>
  %y = graph.elementwise select %positive, %root, %x : <i1[19]>, <f64[19]>, <f64[19]> -> <f64[19]>
  return %y : !graph.tensor<f64[19]>
}

func.func @broadcast(%x: !graph.tensor<f64[a, 1, 3]>, %like: !graph.tensor<i64[n]>)
    -> (!graph.tensor<f64[n, 4, 3]>)
    attributes {test.sizes = [{a = 1, n = 5}, {a = 5, n = 5}, {a = 1, n = 0}]} {
  %y = graph.broadcast %x : <f64[a, 1, 3]> -> <f64[n, 4, 3]>
  return %y : !graph.tensor<f64[n, 4, 3]>
}

func.func @views(%x: !graph.tensor<f64[n, 6, 4]>)
    -> (!graph.tensor<f64[4 * n, 6]>, !graph.tensor<f64[n, 3, 2]>, !graph.tensor<f64[n, 4, 3]>)
    attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %t = graph.transpose %x [2, 0, 1] : <f64[n, 6, 4]> -> <f64[4, n, 6]>
  %r = graph.reshape %t : <f64[4, n, 6]> -> <f64[4 * n, 6]>
  %s = graph.slice %x starts [n - 1, 1, 3] steps [-1, 2, -2] : <f64[n, 6, 4]> -> <f64[n, 3, 2]>
  %i = graph.reindex %x [d0, d1 + d2, d2] : <f64[n, 6, 4]> -> <f64[n, 4, 3]>
  return %r, %s, %i : !graph.tensor<f64[4 * n, 6]>, !graph.tensor<f64[n, 3, 2]>, !graph.tensor<f64[n, 4, 3]>
}

func.func @pieces(%x: !graph.tensor<f64[n, 6]>, %filler: !graph.tensor<f64[]>)
    -> (!graph.tensor<f64[n + 1, 15]>)
    attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %a = graph.slice %x starts [0, 0] steps [1, 1] : <f64[n, 6]> -> <f64[n, 2]>
  %b = graph.slice %x starts [0, 2] steps [1, 1] : <f64[n, 6]> -> <f64[n, 4]>
  %c = graph.concat %b, %a, %x axis 1 : <f64[n, 4]>, <f64[n, 2]>, <f64[n, 6]> -> <f64[n, 12]>
  %p = graph.pad %c with %filler low [1, 2] : <f64[n, 12]>, <f64[]> -> <f64[n + 1, 15]>
  return %p : !graph.tensor<f64[n + 1, 15]>
}

func.func @gather(%x: !graph.tensor<f64[2, 5, 3]>,
    %i: !graph.tensor<i64[n]> {test.range = array<i64: -5, 4>},
    %j: !graph.tensor<i64[n]> {test.range = array<i64: 0, 2>})
    -> (!graph.tensor<f64[2, n, 3]>, !graph.tensor<f64[2, n]>)
    attributes {test.sizes = [{n = 0}, {n = 9}]} {
  %a = graph.gather %x[%i] axis 1 : <f64[2, 5, 3]>, <i64[n]> -> <f64[2, n, 3]>
  %b = graph.gather %x[%i, %j] axis 1 : <f64[2, 5, 3]>, <i64[n]>, <i64[n]> -> <f64[2, n]>
  return %a, %b : !graph.tensor<f64[2, n, 3]>, !graph.tensor<f64[2, n]>
}

func.func @scatter(%x: !graph.tensor<f64[5, 3]>,
    %u: !graph.tensor<f64[7, 3]>,
    %i: !graph.tensor<i64[7]> {test.range = array<i64: -5, 4>})
    -> (!graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>) {
  %set = graph.scatter %u into %x[%i] axis 0 : <f64[7, 3]>, <f64[5, 3]>, <i64[7]>
  %sum = graph.scatter sum %u into %x[%i] axis 0 : <f64[7, 3]>, <f64[5, 3]>, <i64[7]>
  %prod = graph.scatter prod %u into %x[%i] axis 0 : <f64[7, 3]>, <f64[5, 3]>, <i64[7]>
  %max = graph.scatter max %u into %x[%i] axis 0 : <f64[7, 3]>, <f64[5, 3]>, <i64[7]>
  %min = graph.scatter min %u into %x[%i] axis 0 : <f64[7, 3]>, <f64[5, 3]>, <i64[7]>
  return %set, %sum, %prod, %max, %min : !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>, !graph.tensor<f64[5, 3]>
}

func.func @reduce(%x: !graph.tensor<f64[3, n, 2]>)
    -> (!graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>)
    attributes {test.sizes = [{n = 4}]} {
  %sum = graph.reduce sum %x axes [0, 2] : <f64[3, n, 2]> -> <f64[1, n, 1]>
  %prod = graph.reduce prod %x axes [0, 2] : <f64[3, n, 2]> -> <f64[1, n, 1]>
  %max = graph.reduce max %x axes [0, 2] : <f64[3, n, 2]> -> <f64[1, n, 1]>
  %min = graph.reduce min %x axes [0, 2] : <f64[3, n, 2]> -> <f64[1, n, 1]>
  return %sum, %prod, %max, %min : !graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>, !graph.tensor<f64[1, n, 1]>
}

func.func @scan(%x: !graph.tensor<f64[n, 3]>)
    -> (!graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>)
    attributes {test.sizes = [{n = 0}, {n = 6}]} {
  %sum = graph.scan sum %x axis 0 : <f64[n, 3]>
  %prod = graph.scan prod %x axis 0 : <f64[n, 3]>
  %max = graph.scan max %x axis 0 : <f64[n, 3]>
  %min = graph.scan min %x axis 0 : <f64[n, 3]>
  return %sum, %prod, %max, %min : !graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>, !graph.tensor<f64[n, 3]>
}

// Products with no, one and several zeros.
func.func @zero_factors(%d: !graph.tensor<f64[1, 12, 4]> {test.range = array<i64: 0, 0>},
    %k: !graph.tensor<i64[1, 12, 4]> {test.range = array<i64: 0, 3>})
    -> (!graph.tensor<f64[1, 12, 1]>, !graph.tensor<f64[1, 12, 4]>, !graph.tensor<f64[1, 5, 4]>) {
  %still = graph.elementwise cast %k : <i64[1, 12, 4]> -> <f64[1, 12, 4]>
  %x = graph.elementwise add %still, %d : <f64[1, 12, 4]>
  %a = graph.reduce prod %x axes [2] : <f64[1, 12, 4]> -> <f64[1, 12, 1]>
  %b = graph.scan prod %x axis 2 : <f64[1, 12, 4]>
  %c = graph.pool prod %x window [3] strides [2] dilations [1] : <f64[1, 12, 4]> -> <f64[1, 5, 4]>
  return %a, %b, %c : !graph.tensor<f64[1, 12, 1]>, !graph.tensor<f64[1, 12, 4]>, !graph.tensor<f64[1, 5, 4]>
}

func.func @rows(%x: !graph.tensor<f64[n, 5, 3]>)
    -> (!graph.tensor<f64[n, 5, 3]>, !graph.tensor<f64[n, 5, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %s = graph.softmax %x axis 1 : <f64[n, 5, 3]>
  %y = graph.normalize %x axis 2 epsilon 1.0e-2 : <f64[n, 5, 3]>
  return %s, %y : !graph.tensor<f64[n, 5, 3]>, !graph.tensor<f64[n, 5, 3]>
}

func.func @matmul(%a: !graph.tensor<f64[n, 3, 4]>,
    %b: !graph.tensor<f64[n, 5, 4]>,
    %w: !graph.tensor<f64[1, 5, 2]>)
    -> (!graph.tensor<f64[n, 3, 2]>)
    attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %t = graph.transpose %b [0, 2, 1] : <f64[n, 5, 4]> -> <f64[n, 4, 5]>
  %p = graph.matmul %a, %t : <f64[n, 3, 4]>, <f64[n, 4, 5]> -> <f64[n, 3, 5]>
  %ws = graph.broadcast %w : <f64[1, 5, 2]> -> <f64[n, 5, 2]>
  %y = graph.matmul %p, %ws : <f64[n, 3, 5]>, <f64[n, 5, 2]> -> <f64[n, 3, 2]>
  return %y : !graph.tensor<f64[n, 3, 2]>
}

func.func @max_pool(%x: !graph.tensor<f64[n, 4, 7, 3]>)
    -> (!graph.tensor<f64[n, 2, 3, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.pool max %x window [2, 2] strides [2, 2] dilations [1, 1]
      : <f64[n, 4, 7, 3]> -> <f64[n, 2, 3, 3]>
  return %y : !graph.tensor<f64[n, 2, 3, 3]>
}

func.func @overlapping_max_pool(%x: !graph.tensor<f64[n, 6, 5, 3]>)
    -> (!graph.tensor<f64[n, 3, 3, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %filler = graph.constant <f64[]> array<f64: -9.0>
  %padded = graph.pad %x with %filler low [0, 1, 1, 0]
      : <f64[n, 6, 5, 3]>, <f64[]> -> <f64[n, 8, 7, 3]>
  %y = graph.pool max %padded window [3, 3] strides [2, 2] dilations [1, 1]
      : <f64[n, 8, 7, 3]> -> <f64[n, 3, 3, 3]>
  return %y : !graph.tensor<f64[n, 3, 3, 3]>
}

func.func @dilated_min_pool(%x: !graph.tensor<f64[n, 9, 7, 3]>)
    -> (!graph.tensor<f64[n, 6, 2, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.pool min %x window [2, 2] strides [1, 3] dilations [3, 1]
      : <f64[n, 9, 7, 3]> -> <f64[n, 6, 2, 3]>
  return %y : !graph.tensor<f64[n, 6, 2, 3]>
}

func.func @sum_pool(%x: !graph.tensor<f64[n, 4, 6, 3]>)
    -> (!graph.tensor<f64[n, 2, 2, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.pool sum %x window [2, 3] strides [2, 3] dilations [1, 1]
      : <f64[n, 4, 6, 3]> -> <f64[n, 2, 2, 3]>
  return %y : !graph.tensor<f64[n, 2, 2, 3]>
}

func.func @dilated_sum_pool(%x: !graph.tensor<f64[n, 7, 8, 3]>)
    -> (!graph.tensor<f64[n, 3, 3, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %filler = graph.constant <f64[]> array<f64: 0.0>
  %padded = graph.pad %x with %filler low [0, 1, 0, 0]
      : <f64[n, 7, 8, 3]>, <f64[]> -> <f64[n, 9, 8, 3]>
  %y = graph.pool sum %padded window [3, 2] strides [2, 3] dilations [2, 1]
      : <f64[n, 9, 8, 3]> -> <f64[n, 3, 3, 3]>
  return %y : !graph.tensor<f64[n, 3, 3, 3]>
}

func.func @conv(%x: !graph.tensor<f64[n, 4, 5, 2]>, %w: !graph.tensor<f64[3, 3, 2, 3]>)
    -> (!graph.tensor<f64[n, 4, 5, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %zero = graph.constant <f64[]> array<f64: 0.0>
  %padded = graph.pad %x with %zero low [0, 1, 1, 0]
      : <f64[n, 4, 5, 2]>, <f64[]> -> <f64[n, 6, 7, 2]>
  %y = graph.conv %padded, %w strides [1, 1] dilations [1, 1] groups 1
      : <f64[n, 6, 7, 2]>, <f64[3, 3, 2, 3]> -> <f64[n, 4, 5, 3]>
  return %y : !graph.tensor<f64[n, 4, 5, 3]>
}

func.func @strided_conv(%x: !graph.tensor<f64[n, 7, 6, 2]>, %w: !graph.tensor<f64[3, 3, 2, 3]>)
    -> (!graph.tensor<f64[n, 4, 3, 3]>)
    attributes {test.sizes = [{n = 2}]} {
  %zero = graph.constant <f64[]> array<f64: 0.0>
  %padded = graph.pad %x with %zero low [0, 1, 1, 0]
      : <f64[n, 7, 6, 2]>, <f64[]> -> <f64[n, 9, 8, 2]>
  %y = graph.conv %padded, %w strides [2, 2] dilations [1, 1] groups 1
      : <f64[n, 9, 8, 2]>, <f64[3, 3, 2, 3]> -> <f64[n, 4, 3, 3]>
  return %y : !graph.tensor<f64[n, 4, 3, 3]>
}

func.func @sparse_conv(%x: !graph.tensor<f64[n, 8, 9, 2]>, %w: !graph.tensor<f64[1, 2, 2, 2]>)
    -> (!graph.tensor<f64[n, 3, 4, 2]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.conv %x, %w strides [3, 2] dilations [1, 2] groups 1
      : <f64[n, 8, 9, 2]>, <f64[1, 2, 2, 2]> -> <f64[n, 3, 4, 2]>
  return %y : !graph.tensor<f64[n, 3, 4, 2]>
}

func.func @dilated_grouped_conv(%x: !graph.tensor<f64[n, 11, 4]>, %w: !graph.tensor<f64[3, 2, 6]>)
    -> (!graph.tensor<f64[n, 5, 6]>)
    attributes {test.sizes = [{n = 2}]} {
  %zero = graph.constant <f64[]> array<f64: 0.0>
  %padded = graph.pad %x with %zero low [0, 4, 0]
      : <f64[n, 11, 4]>, <f64[]> -> <f64[n, 19, 4]>
  %y = graph.conv %padded, %w strides [3] dilations [2] groups 2
      : <f64[n, 19, 4]>, <f64[3, 2, 6]> -> <f64[n, 5, 6]>
  return %y : !graph.tensor<f64[n, 5, 6]>
}

func.func @depthwise_conv(%x: !graph.tensor<f64[n, 5, 4, 3]>, %w: !graph.tensor<f64[3, 2, 1, 6]>)
    -> (!graph.tensor<f64[n, 3, 3, 6]>)
    attributes {test.sizes = [{n = 2}]} {
  %zero = graph.constant <f64[]> array<f64: 0.0>
  %padded = graph.pad %x with %zero low [0, 1, 0, 0]
      : <f64[n, 5, 4, 3]>, <f64[]> -> <f64[n, 7, 4, 3]>
  %y = graph.conv %padded, %w strides [2, 1] dilations [1, 1] groups 3
      : <f64[n, 7, 4, 3]>, <f64[3, 2, 1, 6]> -> <f64[n, 3, 3, 6]>
  return %y : !graph.tensor<f64[n, 3, 3, 6]>
}

func.func @wide_conv(%x: !graph.tensor<f64[n, 4, 28]>, %w: !graph.tensor<f64[3, 28, 26]>)
    -> (!graph.tensor<f64[n, 2, 26]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.conv %x, %w strides [1] dilations [1] groups 1
      : <f64[n, 4, 28]>, <f64[3, 28, 26]> -> <f64[n, 2, 26]>
  return %y : !graph.tensor<f64[n, 2, 26]>
}

func.func @conv_3d(%x: !graph.tensor<f64[n, 3, 4, 3, 1]>,
    %w: !graph.tensor<f64[2, 2, 2, 1, 2]>)
    -> (!graph.tensor<f64[n, 2, 2, 2, 2]>)
    attributes {test.sizes = [{n = 2}]} {
  %y = graph.conv %x, %w strides [1, 2, 1] dilations [1, 1, 1] groups 1
      : <f64[n, 3, 4, 3, 1]>, <f64[2, 2, 2, 1, 2]> -> <f64[n, 2, 2, 2, 2]>
  return %y : !graph.tensor<f64[n, 2, 2, 2, 2]>
}

func.func @dynamic_windows(%x: !graph.tensor<f64[1, n, 2]>, %w: !graph.tensor<f64[3, 2, 2]>)
    -> (!graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>, !graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>, !graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>)
    attributes {test.sizes = [{n = 3}, {n = 4}, {n = 9}]} {
  %y = graph.conv %x, %w strides [2] dilations [1] groups 1
      : <f64[1, n, 2]>, <f64[3, 2, 2]> -> <f64[1, (n + 1) / 2 - 1, 2]>
  %z = graph.pool max %x window [3] strides [2] dilations [1]
      : <f64[1, n, 2]> -> <f64[1, (n + 1) / 2 - 1, 2]>
  %s = graph.pool sum %x window [3] strides [2] dilations [1]
      : <f64[1, n, 2]> -> <f64[1, (n + 1) / 2 - 1, 2]>
  return %y, %z, %s : !graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>, !graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>, !graph.tensor<f64[1, (n + 1) / 2 - 1, 2]>
}

func.func @recurrence(%x: !graph.tensor<f64[n, b, 3]>,
    %h0: !graph.tensor<f64[b, 3]>,
    %w: !graph.tensor<f64[3, 3]>,
    %bias: !graph.tensor<f64[1, 3]>)
    -> (!graph.tensor<f64[b, 3]>, !graph.tensor<f64[n, b, 3]>)
    attributes {test.sizes = [{n = 0, b = 2}, {n = 1, b = 1}, {n = 4, b = 2}]} {
  %last, %all = graph.loop "t" to n carry(%h0 : <f64[b, 3]>)
      -> <f64[b, 3]>, <f64[n, b, 3]> (%h: !graph.tensor<f64[b, 3]>) {
    %row = graph.slice %x starts [t, 0, 0] steps [1, 1, 1] : <f64[n, b, 3]> -> <f64[1, b, 3]>
    %back = graph.slice %x starts [n - 1 - t, 0, 0] steps [1, 1, 1] : <f64[n, b, 3]> -> <f64[1, b, 3]>
    %both = graph.elementwise mul %row, %back : <f64[1, b, 3]>
    %input = graph.reshape %both : <f64[1, b, 3]> -> <f64[b, 3]>
    %wt = graph.transpose %w [1, 0] : <f64[3, 3]> -> <f64[3, 3]>
    %0 = graph.matmul %h, %wt : <f64[b, 3]>, <f64[3, 3]> -> <f64[b, 3]>
    %1 = graph.elementwise add %0, %input : <f64[b, 3]>
    %2 = graph.broadcast %bias : <f64[1, 3]> -> <f64[b, 3]>
    %3 = graph.elementwise add %1, %2 : <f64[b, 3]>
    %next = graph.elementwise tanh %3 : <f64[b, 3]>
    graph.yield %next, %next : <f64[b, 3]>, <f64[b, 3]>
  }
  return %last, %all : !graph.tensor<f64[b, 3]>, !graph.tensor<f64[n, b, 3]>
}

// The inner loop has another length in each step, so it is run again.
func.func @nested_loops(%table: !graph.tensor<f64[5, 2]>,
    %ids: !graph.tensor<i64[n]> {test.range = array<i64: 0, 4>},
    %first: !graph.tensor<f64[1, 2]>)
    -> (!graph.tensor<f64[1, 2]>)
    attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %y = graph.loop reverse "t" to n carry(%first : <f64[1, 2]>)
      -> <f64[1, 2]> (%h: !graph.tensor<f64[1, 2]>) {
    %id = graph.slice %ids starts [t] steps [1] : <i64[n]> -> <i64[1]>
    %row = graph.gather %table[%id] axis 0 : <f64[5, 2]>, <i64[1]> -> <f64[1, 2]>
    %a, %b = graph.loop "u" to t + 1 carry(%h, %row : <f64[1, 2]>, <f64[1, 2]>)
        -> <f64[1, 2]>, <f64[1, 2]> (%p: !graph.tensor<f64[1, 2]>, %q: !graph.tensor<f64[1, 2]>) {
      %0 = graph.elementwise mul %p, %row : <f64[1, 2]>
      %1 = graph.elementwise sin %0 : <f64[1, 2]>
      graph.yield %q, %1 : <f64[1, 2]>, <f64[1, 2]>
    }
    %next = graph.elementwise add %a, %b : <f64[1, 2]>
    graph.yield %next : <f64[1, 2]>
  }
  return %y : !graph.tensor<f64[1, 2]>
}

func.func @while(%x: !graph.tensor<f64[2]>,
    %more: !graph.tensor<i64[n]> {test.range = array<i64: 0, 2>})
    -> (!graph.tensor<f64[2]>)
    attributes {test.sizes = [{n = 0}, {n = 1}, {n = 12}]} {
  %y = graph.loop "t" to n while go carry(%x : <f64[2]>) -> <f64[2]> (%h: !graph.tensor<f64[2]>) {
    %flag = graph.slice %more starts [t] steps [1] : <i64[n]> -> <i64[1]>
    graph.bind %flag as [go] : <i64[1]>
    %part = graph.slice %h starts [0] steps [1] : <f64[2]> -> <f64[go]>
    %total = graph.reduce sum %part axes [0] : <f64[go]> -> <f64[1]>
    %totals = graph.broadcast %total : <f64[1]> -> <f64[2]>
    %0 = graph.elementwise mul %totals, %x : <f64[2]>
    %1 = graph.elementwise add %0, %h : <f64[2]>
    %next = graph.elementwise cos %1 : <f64[2]>
    graph.yield %next : <f64[2]>
  }
  return %y : !graph.tensor<f64[2]>
}
