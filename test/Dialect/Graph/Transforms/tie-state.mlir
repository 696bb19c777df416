// RUN: dlc-opt %s --split-input-file --graph-tie-state | FileCheck %s

// CHECK: sym.typical_sizes = {b = 1 : i64, dlc.skipped = 0 : i64, past = 512 : i64}
// CHECK: graph.states = [#graph.state<appended, input = 1, output = 0, axis = 1>]
func.func @main(%x: !graph.tensor<f32[b, n, 4]>, %k: !graph.tensor<f32[b, past, 4]>)
    -> !graph.tensor<f32[b, n + past, 4]> {
  %0 = graph.concat %k, %x axis 1 : <f32[b, past, 4]>, <f32[b, n, 4]> -> <f32[b, n + past, 4]>
  return %0 : !graph.tensor<f32[b, n + past, 4]>
}

// -----

// CHECK: graph.states = [#graph.state<indexed, input = 2, output = 0, axis = 0>]
func.func @main(%x: !graph.tensor<f32[n, 4]>, %at: !graph.tensor<i64[n]>, %k: !graph.tensor<f32[past, 4]>)
    -> !graph.tensor<f32[n + past, 4]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.pad %k with %zero low [0, 0] : <f32[past, 4]>, <f32[]> -> <f32[n + past, 4]>
  %1 = graph.scatter %x into %0[%at] axis 0 : <f32[n, 4]>, <f32[n + past, 4]>, <i64[n]>
  return %1 : !graph.tensor<f32[n + past, 4]>
}

// -----

// The indices are checked before anything is written.
// CHECK: graph.states = [#graph.state<overwritten, input = 2, output = 0>]
// CHECK: graph.bind
// CHECK: graph.scatter
func.func @main(%x: !graph.tensor<f32[n, 4]>, %at: !graph.tensor<i64[n]>, %k: !graph.tensor<f32[9, 4]>)
    -> !graph.tensor<f32[9, 4]> {
  %0 = graph.scatter %x into %k[%at] axis 0 : <f32[n, 4]>, <f32[9, 4]>, <i64[n]>
  return %0 : !graph.tensor<f32[9, 4]>
}

// -----

// Here a later index follows from what is written.
// CHECK: graph.states = [#graph.state<replaced, input = 1, output = 0>]
func.func @main(%at: !graph.tensor<i64[n]>, %k: !graph.tensor<i64[9]>)
    -> (!graph.tensor<i64[9]>, !graph.tensor<i64[9]>) {
  %0 = graph.scatter %at into %k[%at] axis 0 : <i64[n]>, <i64[9]>, <i64[n]>
  %1 = graph.gather %at[%0] axis 0 : <i64[n]>, <i64[9]> -> <i64[9]>
  return %0, %1 : !graph.tensor<i64[9]>, !graph.tensor<i64[9]>
}

// -----

// CHECK: graph.states = [#graph.state<replaced, input = 0, output = 0>]
func.func @main(%h: !graph.tensor<f32[4]> {graph.name = "past_h"})
    -> (!graph.tensor<f32[4]> {graph.name = "present_h"}) {
  %0 = graph.elementwise neg %h : <f32[4]>
  return %0 : !graph.tensor<f32[4]>
}

// -----

// The input is read again, after the place that it shares has been written.
// CHECK-LABEL: @twice
// CHECK-NOT: graph.states
func.func @twice(%k: !graph.tensor<f32[past]>) -> !graph.tensor<f32[2 * past]> {
  %0 = graph.concat %k, %k axis 0 : <f32[past]>, <f32[past]> -> <f32[2 * past]>
  return %0 : !graph.tensor<f32[2 * past]>
}
