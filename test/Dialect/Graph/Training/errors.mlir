// RUN: dlc-opt %s --graph-differentiate --split-input-file --verify-diagnostics

func.func @growing(%x: !graph.tensor<f32[1]>) -> !graph.tensor<f32[1]> {
  // expected-error @+1 {{cannot differentiate a loop that changes the size of a value}}
  %y = graph.loop "t" to 3 carry(%x : <f32[1]>) -> <f32[4]> (%h: !graph.tensor<f32[t + 1]>) {
    %0 = graph.concat %h, %x axis 0 : <f32[t + 1]>, <f32[1]> -> <f32[t + 2]>
    graph.yield %0 : <f32[t + 2]>
  }
  %g = graph.gradient %y : <f32[4]> by %x : <f32[1]>
  return %g : !graph.tensor<f32[1]>
}

// -----

func.func @no_variable(%x: !graph.tensor<f32[1]>) {
  // expected-error @+1 {{can only assign to a graph.variable}}
  graph.assign %x to %x : <f32[1]>
  return
}
