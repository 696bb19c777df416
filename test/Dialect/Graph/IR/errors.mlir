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

func.func @bind(%a: !graph.tensor<i64[2]>) {
  // expected-error @+1 {{needs a name for each element of an i64 tensor}}
  graph.bind %a as [count] : <i64[2]>
  return
}

// -----

func.func @sort(%a: !graph.tensor<i64[2, 3]>) {
  // expected-error @+1 {{cannot make '!graph.tensor<i64[2, 4]>' from '!graph.tensor<i64[2, 3]>'}}
  %0 = graph.sort %a : <i64[2, 3]> -> <i64[2, 4]>
  return
}

// -----

func.func @arithmetic_on_narrow_type(%a: !graph.tensor<bf16[2]>) {
  // expected-error @+1 {{neg is not defined on 'bf16'}}
  %0 = graph.elementwise neg %a : <bf16[2]>
  return
}
