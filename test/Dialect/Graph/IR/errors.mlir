// RUN: dlc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a tensor cannot hold 'si32'}}
func.func private @element_type(!graph.tensor<si32[2]>)

// -----

func.func @constant_size() {
  // expected-error @+1 {{has 8 bytes, but '!graph.tensor<f32[3]>' takes 12}}
  %0 = graph.constant <f32[3]> array<f32: 1.0, 2.0>
  return
}

// -----

func.func @no_implicit_broadcast(%a: !graph.tensor<f32[n]>, %b: !graph.tensor<f32[1]>) {
  // expected-error @+1 {{expects operand 1 to be '!graph.tensor<f32[n]>', not '!graph.tensor<f32[1]>'}}
  %0 = graph.elementwise add %a, %b : <f32[n]>, <f32[1]> -> <f32[n]>
  return
}

// -----

func.func @wrong_domain(%a: !graph.tensor<i32[n]>) {
  // expected-error @+1 {{exp is not defined on 'i32'}}
  %0 = graph.elementwise exp %a : <i32[n]>
  return
}

// -----

func.func @reshape(%a: !graph.tensor<f32[n]>) {
  // expected-error @+1 {{cannot make [n + 1] from [n]}}
  %0 = graph.reshape %a : <f32[n]> -> <f32[n + 1]>
  return
}

// -----

func.func @slice(%a: !graph.tensor<f32[4]>) {
  // expected-error @+1 {{cannot make [3] from [4]: it has no element 4}}
  %0 = graph.slice %a starts [0] steps [2] : <f32[4]> -> <f32[3]>
  return
}

// -----

func.func @matmul(%a: !graph.tensor<f32[2, k]>, %b: !graph.tensor<f32[3, 4]>) {
  // expected-error @+2 {{cannot multiply '!graph.tensor<f32[2, k]>' by '!graph.tensor<f32[3, 4]>'}}
  // expected-error @+1 {{failed to infer returned types}}
  %0 = graph.matmul %a, %b : <f32[2, k]>, <f32[3, 4]> -> <f32[2, 4]>
  return
}

// -----

func.func @growing_loop(%a: !graph.tensor<f32[n]>) {
  // expected-error @+1 {{has a type that depends on its counter}}
  %0 = graph.loop "t" to n -> <f32[n, 1]> () {
    %1 = graph.slice %a starts [0] steps [1] : <f32[n]> -> <f32[t]>
    %2 = graph.reduce sum %1 axes [0] : <f32[t]> -> <f32[1]>
    graph.yield %2 : <f32[1]>
  }
  return
}
