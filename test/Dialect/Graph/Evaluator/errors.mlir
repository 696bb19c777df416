// RUN: dlc-translate --evaluate --dim n=3 --split-input-file --verify-diagnostics %s

func.func @index(%x: !graph.tensor<f32[2]>, %i: !graph.tensor<i64[n]>) {
  // expected-error @+1 {{index 2 is out of range for an axis of size 2}}
  %0 = graph.gather %x[%i] axis 0 : <f32[2]>, <i64[n]> -> <f32[n]>
  return
}

// -----

func.func @division(%x: !graph.tensor<i32[2]>) {
  // expected-error @+1 {{integer division by zero}}
  %0 = graph.elementwise rem %x, %x : <i32[2]>
  return
}

// -----

func.func @assertion(%x: !graph.tensor<i32[n]>) {
  // expected-error @+1 {{too long (3 vs 2)}}
  graph.assert le n, 2, "too long"
  return
}

// -----

func.func @unchecked_slice(%x: !graph.tensor<i32[n]>) {
  // expected-error @+1 {{cannot make [4] from [3]}}
  %0 = graph.slice %x starts [0] steps [1] : <i32[n]> -> <i32[4]>
  return
}

// -----

func.func @unbound() {
  // expected-error @+1 {{needs the value of m}}
  %0 = graph.iota : <i64[m]>
  return
}
