// RUN: dlc-check %s
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1

// The output's size is known only after a kernel has run.
func.func @counted(%x: !graph.tensor<i64[n]> {test.range = array<i64: 0, 3>})
    -> !graph.tensor<i64[count]> attributes {test.sizes = [{n = 0}, {n = 9}, {n = 700}]} {
  %total = graph.reduce sum %x axes [0] : <i64[n]> -> <i64[1]>
  graph.bind %total as [count] : <i64[1]>
  %0 = graph.iota : <i64[count]>
  %1 = graph.scan sum %0 axis 0 : <i64[count]>
  return %1 : !graph.tensor<i64[count]>
}

func.func @signed(%x: !graph.tensor<i64[2]> {test.range = array<i64: -9, -1>})
    -> !graph.tensor<i64[2]> {
  graph.bind %x as [clamped, ?kept] : <i64[2]>
  %0 = graph.sizes [clamped, 2 * ?kept] : <i64[2]>
  return %0 : !graph.tensor<i64[2]>
}

// Doubles a number for as long as the last one was under 100.
func.func @until(%x: !graph.tensor<i64[]> {test.range = array<i64: 1, 9>})
    -> !graph.tensor<i64[]> {
  %0 = graph.loop "t" to 50 while max(100 - value, 0) carry(%x : <i64[]>)
      -> <i64[]> (%last: !graph.tensor<i64[]>) {
    graph.bind %last as [value] : <i64[]>
    %1 = graph.elementwise add %last, %last : <i64[]>
    graph.yield %1 : <i64[]>
  }
  return %0 : !graph.tensor<i64[]>
}

// A carried value grows, and its size is carried beside it.
func.func @growing(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[after]>
    attributes {test.sizes = [{n = 0}, {n = 5}]} {
  %size = graph.sizes [n] : <i64[1]>
  %0:2 = graph.loop "t" to 9 carry(%x, %size : <f32[n]>, <i64[1]>) -> <f32[after]>, <i64[1]>
      (%all: !graph.tensor<f32[now]>, %now: !graph.tensor<i64[1]>) {
    graph.bind %now as [now] : <i64[1]>
    %1 = graph.elementwise neg %all : <f32[now]>
    %2 = graph.concat %all, %1 axis 0 : <f32[now]>, <f32[now]> -> <f32[2 * now]>
    %3 = graph.sizes [2 * now] : <i64[1]>
    graph.yield %2, %3 : <f32[2 * now]>, <i64[1]>
  }
  graph.bind %0#1 as [after] : <i64[1]>
  return %0#0 : !graph.tensor<f32[after]>
}
