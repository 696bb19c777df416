// RUN: dlc-check %s
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1

// Indices repeat, so the order of the updates matters.
func.func @scatter(%x: !graph.tensor<f32[2, 6, 19]>, %updates: !graph.tensor<f32[2, n, 19]>,
                   %at: !graph.tensor<i64[n]> {test.range = array<i64: -6, 5>})
    -> (!graph.tensor<f32[2, 6, 19]>, !graph.tensor<f32[2, 6, 19]>)
    attributes {test.sizes = [{n = 0}, {n = 1}, {n = 3000}]} {
  %0 = graph.elementwise neg %x : <f32[2, 6, 19]>
  %1 = graph.scatter %updates into %0[%at] axis 1 : <f32[2, n, 19]>, <f32[2, 6, 19]>, <i64[n]>
  %2 = graph.scatter max %updates into %x[%at] axis 1
      : <f32[2, n, 19]>, <f32[2, 6, 19]>, <i64[n]>
  return %1, %2 : !graph.tensor<f32[2, 6, 19]>, !graph.tensor<f32[2, 6, 19]>
}

func.func @histogram(%x: !graph.tensor<i32[3, 4]>, %updates: !graph.tensor<i32[n]>,
                     %i: !graph.tensor<i64[n]> {test.range = array<i64: 0, 2>},
                     %j: !graph.tensor<i64[n]> {test.range = array<i64: 0, 3>})
    -> !graph.tensor<i32[3, 4]> attributes {test.sizes = [{n = 100001}]} {
  %0 = graph.scatter sum %updates into %x[%i, %j] axis 0
      : <i32[n]>, <i32[3, 4]>, <i64[n]>, <i64[n]>
  return %0 : !graph.tensor<i32[3, 4]>
}

func.func @scan(%x: !graph.tensor<i32[m, n]>, %y: !graph.tensor<f32[m, n]> {test.special})
    -> (!graph.tensor<i32[m, n]>, !graph.tensor<i32[m, n]>, !graph.tensor<f32[m, n]>)
    attributes {test.sizes = [{m = 0, n = 2}, {m = 1, n = 1}, {m = 301, n = 259}]} {
  %0 = graph.scan sum %x axis 0 : <i32[m, n]>
  %1 = graph.scan sum %x axis 1 : <i32[m, n]>
  %2 = graph.scan max %y axis 1 : <f32[m, n]>
  return %0, %1, %2 : !graph.tensor<i32[m, n]>, !graph.tensor<i32[m, n]>, !graph.tensor<f32[m, n]>
}

func.func @sort(%keys: !graph.tensor<i64[m, n]> {test.range = array<i64: -20, 20>})
    -> (!graph.tensor<i64[m, n]>, !graph.tensor<i64[m, min(n, 3)]>)
    attributes {test.sizes = [{m = 2, n = 0}, {m = 1, n = 2}, {m = 40, n = 500}]} {
  %0 = graph.sort %keys : <i64[m, n]> -> <i64[m, n]>
  %1 = graph.sort %keys : <i64[m, n]> -> <i64[m, min(n, 3)]>
  return %0, %1 : !graph.tensor<i64[m, n]>, !graph.tensor<i64[m, min(n, 3)]>
}
