// Random graphs that once failed, as dlc-check --shrink printed them.

// RUN: dlc-check %s --random-schedules=2
// RUN: dlc-check %s --external-weights
// RUN: dlc-check %s --gpu=sm_80

// Both operands of the first stage change along its rows.
func.func @pairs_before_a_product(%arg0: !graph.tensor<f32[m, n]>, %arg1: !graph.tensor<f32[17, 1, n]>, %arg2: !graph.tensor<f32[17, 70, 1]>, %arg3: !graph.tensor<f32[1, 70, m]>, %arg4: !graph.tensor<f32[17, 1, m]>) -> !graph.tensor<f32[17, 70, n]> attributes {test.sizes = [{m = 1, n = 1}]} {
  %0 = graph.broadcast %arg4 : <f32[17, 1, m]> -> <f32[17, 70, m]>
  %1 = graph.broadcast %arg3 : <f32[1, 70, m]> -> <f32[17, 70, m]>
  %2 = graph.elementwise sub %0, %1 : <f32[17, 70, m]>
  %3 = graph.reduce sum %2 axes [2] : <f32[17, 70, m]> -> <f32[17, 70, 1]>
  %4 = graph.elementwise mul %3, %arg2 : <f32[17, 70, 1]>
  %5 = graph.elementwise tanh %4 : <f32[17, 70, 1]>
  %6 = graph.matmul %5, %arg1 : <f32[17, 70, 1]>, <f32[17, 1, n]> -> <f32[17, 70, n]>
  return %6 : !graph.tensor<f32[17, 70, n]>
}

// An empty result leaves a kernel with no stores.
func.func @read_by_nothing(%arg0: !graph.tensor<f32[m, n]>, %arg1: !graph.tensor<i64[]> {test.range = array<i64: 0, 20>}, %arg2: !graph.tensor<f32[1]>, %arg3: !graph.tensor<f32[6]>) -> !graph.tensor<f32[0, 2]> attributes {test.sizes = [{m = 2, n = 1}]} {
  graph.bind %arg1 as [size1] : <i64[]>
  %0 = graph.slice %arg3 starts [0] steps [1] : <f32[6]> -> <f32[min(size1, 6)]>
  %1 = graph.elementwise mul %0, %0 : <f32[min(size1, 6)]>
  %2 = graph.elementwise gelu %1 : <f32[min(size1, 6)]>
  %3 = graph.reduce max %2 axes [0] : <f32[min(size1, 6)]> -> <f32[1]>
  %4 = graph.elementwise mul %3, %arg2 : <f32[1]>
  %5 = graph.elementwise tanh %4 : <f32[1]>
  %6 = graph.reindex %5 [d0 + d1] : <f32[1]> -> <f32[0, 2]>
  return %6 : !graph.tensor<f32[0, 2]>
}

// Attention whose values have one column.
func.func @one_column(%arg0: !graph.tensor<f32[m, n]>, %arg1: !graph.tensor<f32[17, 1, 16, 1]>, %arg2: !graph.tensor<f32[17, 1, 1, 16]>, %arg3: !graph.tensor<f32[17, 1, 1, 16]>, %arg4: !graph.tensor<f32[17, 1, 1, 1]>) -> !graph.tensor<f32[17, 1, 1, 1]> attributes {test.sizes = [{m = 1, n = 1}]} {
  %0 = graph.matmul %arg4, %arg3 : <f32[17, 1, 1, 1]>, <f32[17, 1, 1, 16]> -> <f32[17, 1, 1, 16]>
  %1 = graph.elementwise mul %0, %arg2 : <f32[17, 1, 1, 16]>
  %2 = graph.softmax %1 axis 3 : <f32[17, 1, 1, 16]>
  %3 = graph.matmul %2, %arg1 : <f32[17, 1, 1, 16]>, <f32[17, 1, 16, 1]> -> <f32[17, 1, 1, 1]>
  return %3 : !graph.tensor<f32[17, 1, 1, 1]>
}

// The copy that swaps two carried values joins a kernel before its buffer.
func.func @swap(%arg0: !graph.tensor<f64[m, n]>, %arg1: !graph.tensor<f64[1, m, 3]>, %arg2: !graph.tensor<f64[1, m, 3]>, %arg3: !graph.tensor<f64[1, m, 3]>, %arg4: !graph.tensor<f64[1, m, 3]>) -> !graph.tensor<f64[1, m, 3]> attributes {test.sizes = [{m = 1, n = 1}]} {
  %0:3 = graph.loop "step" to 2 carry(%arg1, %arg1 : <f64[1, m, 3]>, <f64[1, m, 3]>) -> <f64[1, m, 3]>, <f64[1, m, 3]>, <f64[2, 1, m, 3]> (%arg5: !graph.tensor<f64[1, m, 3]>, %arg6: !graph.tensor<f64[1, m, 3]>) {
    %1 = graph.elementwise add %arg5, %arg4 : <f64[1, m, 3]>
    %2 = graph.elementwise sub %1, %arg3 : <f64[1, m, 3]>
    %3 = graph.slice %2 starts [0, 0, 2] steps [1, 1, -1] : <f64[1, m, 3]> -> <f64[1, m, 3]>
    %4 = graph.elementwise mul %3, %arg2 : <f64[1, m, 3]>
    %5 = graph.elementwise tanh %4 : <f64[1, m, 3]>
    graph.yield %arg6, %arg5, %5 : <f64[1, m, 3]>, <f64[1, m, 3]>, <f64[1, m, 3]>
  }
  return %0#0 : !graph.tensor<f64[1, m, 3]>
}

// The first weight is in the file, though no kernel reads it.
func.func @unread_weight(%arg0: !graph.tensor<f32[m, n]>, %arg1: !graph.tensor<f32[70, 1]> {test.constant}, %arg2: !graph.tensor<f32[16, 1]>, %arg3: !graph.tensor<f32[7, 0]>, %arg4: !graph.tensor<f32[7, 1]> {test.constant}, %arg5: !graph.tensor<f32[7, 1]>, %arg6: !graph.tensor<f32[1, 16]>, %arg7: !graph.tensor<f32[0, 1]>, %arg8: !graph.tensor<f32[0, 1]>, %arg9: !graph.tensor<f32[0, 1]>, %arg10: !graph.tensor<f32[0, 70]>) -> !graph.tensor<f32[7, 1]> attributes {test.sizes = [{m = 0, n = 2}]} {
  %0 = graph.matmul %arg10, %arg1 : <f32[0, 70]>, <f32[70, 1]> -> <f32[0, 1]>
  %1 = graph.elementwise sigmoid %0 : <f32[0, 1]>
  %2 = graph.elementwise add %1, %arg9 : <f32[0, 1]>
  %3 = graph.elementwise pow %2, %arg8 : <f32[0, 1]>
  %4 = graph.elementwise mul %3, %arg7 : <f32[0, 1]>
  %5 = graph.matmul %4, %arg6 : <f32[0, 1]>, <f32[1, 16]> -> <f32[0, 16]>
  %6 = graph.softmax %5 axis 1 : <f32[0, 16]>
  %7 = graph.matmul %6, %arg2 : <f32[0, 16]>, <f32[16, 1]> -> <f32[0, 1]>
  %8 = graph.matmul %arg3, %7 : <f32[7, 0]>, <f32[0, 1]> -> <f32[7, 1]>
  %9 = graph.elementwise mul %8, %arg5 : <f32[7, 1]>
  %10 = graph.elementwise sub %9, %arg4 : <f32[7, 1]>
  return %10 : !graph.tensor<f32[7, 1]>
}

// The last vector of each row has one lane.
func.func @narrowed_leftover(%x: !graph.tensor<f32[n, 17]>) -> (!graph.tensor<i8[n, 17]>, !graph.tensor<f32[n, 34]>) attributes {test.sizes = [{n = 3}]} {
  %0 = graph.elementwise cast %x : <f32[n, 17]> -> <i8[n, 17]>
  %1 = graph.concat %x, %x axis 1 : <f32[n, 17]>, <f32[n, 17]> -> <f32[n, 34]>
  return %0, %1 : !graph.tensor<i8[n, 17]>, !graph.tensor<f32[n, 34]>
}
