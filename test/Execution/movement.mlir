// RUN: dlc-check %s --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1

func.func @transposes(%x: !graph.tensor<f32[m, n]>, %y: !graph.tensor<i8[35, 3, 50]>)
    -> (!graph.tensor<f32[n, m]>, !graph.tensor<i8[50, 3, 35]>)
    attributes {test.sizes = [{m = 1, n = 1}, {m = 32, n = 16}, {m = 45, n = 71}]} {
  %0 = graph.transpose %x [1, 0] : <f32[m, n]> -> <f32[n, m]>
  %1 = graph.transpose %y [2, 1, 0] : <i8[35, 3, 50]> -> <i8[50, 3, 35]>
  return %0, %1 : !graph.tensor<f32[n, m]>, !graph.tensor<i8[50, 3, 35]>
}

// Neither reshape lines up with the transpose between them.
func.func @uneven_reshapes(%x: !graph.tensor<f32[n, 6]>) -> !graph.tensor<f32[2, 3 * n]>
    attributes {test.sizes = [{n = 0}, {n = 1}, {n = 35}]} {
  %0 = graph.reshape %x : <f32[n, 6]> -> <f32[3, 2 * n]>
  %1 = graph.transpose %0 [1, 0] : <f32[3, 2 * n]> -> <f32[2 * n, 3]>
  %2 = graph.reshape %1 : <f32[2 * n, 3]> -> <f32[2, 3 * n]>
  return %2 : !graph.tensor<f32[2, 3 * n]>
}

func.func @one_at_run_time(%x: !graph.tensor<f32[m]>, %y: !graph.tensor<f32[n]>)
    -> !graph.tensor<f32[broadcast(m, n)]>
    attributes {test.sizes = [{m = 1, n = 20}, {m = 20, n = 1}, {m = 20, n = 20},
                              {m = 1, n = 0}]} {
  %0 = graph.broadcast %x : <f32[m]> -> <f32[broadcast(m, n)]>
  %1 = graph.broadcast %y : <f32[n]> -> <f32[broadcast(m, n)]>
  %2 = graph.elementwise sub %0, %1 : <f32[broadcast(m, n)]>
  return %2 : !graph.tensor<f32[broadcast(m, n)]>
}

// %0 is wanted in three places, and can live in only one.
func.func @nested_pieces(%x: !graph.tensor<f32[2, n]>, %fill: !graph.tensor<f32[]>)
    -> (!graph.tensor<f32[5, 3 * n + 1]>, !graph.tensor<f32[2, n]>)
    attributes {test.sizes = [{n = 0}, {n = 19}]} {
  %0 = graph.slice %x starts [1, n - 1] steps [-1, -1] : <f32[2, n]> -> <f32[2, n]>
  %1 = graph.concat %0, %x, %0 axis 1
      : <f32[2, n]>, <f32[2, n]>, <f32[2, n]> -> <f32[2, 3 * n]>
  %2 = graph.pad %1 with %fill low [2, 0]
      : <f32[2, 3 * n]>, <f32[]> -> <f32[5, 3 * n + 1]>
  return %2, %0 : !graph.tensor<f32[5, 3 * n + 1]>, !graph.tensor<f32[2, n]>
}

func.func @gathers(%x: !graph.tensor<f32[9, 21]>,
                   %i: !graph.tensor<i64[n]> {test.range = array<i64: -9, 8>},
                   %j: !graph.tensor<i64[n]> {test.range = array<i64: -21, 20>})
    -> (!graph.tensor<f32[n, 21]>, !graph.tensor<f32[9, n]>, !graph.tensor<f32[n]>)
    attributes {test.sizes = [{n = 0}, {n = 37}]} {
  %0 = graph.gather %x[%i] axis 0 : <f32[9, 21]>, <i64[n]> -> <f32[n, 21]>
  %1 = graph.gather %x[%j] axis 1 : <f32[9, 21]>, <i64[n]> -> <f32[9, n]>
  %2 = graph.gather %x[%i, %j] axis 0 : <f32[9, 21]>, <i64[n]>, <i64[n]> -> <f32[n]>
  return %0, %1, %2 : !graph.tensor<f32[n, 21]>, !graph.tensor<f32[9, n]>, !graph.tensor<f32[n]>
}

func.func @sources(%x: !graph.tensor<i1[n]>)
    -> (!graph.tensor<i64[n + 2]>, !graph.tensor<i64[3]>, !graph.tensor<i1[n]>, !graph.tensor<f32[2]>)
    attributes {test.sizes = [{n = 0}, {n = 37}]} {
  %0 = graph.iota : <i64[n + 2]>
  %1 = graph.sizes [n, (n - 5) / 2, 7] : <i64[3]>
  %2 = graph.constant <f32[2]> array<f32: 1.5, 2.5>
  return %0, %1, %x, %2
      : !graph.tensor<i64[n + 2]>, !graph.tensor<i64[3]>, !graph.tensor<i1[n]>, !graph.tensor<f32[2]>
}
