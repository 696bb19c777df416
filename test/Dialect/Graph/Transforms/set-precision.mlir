// RUN: dlc-opt %s --graph-set-precision=precision=bf16 | FileCheck %s
// RUN: dlc-opt %s --graph-set-precision=precision=fp32 | FileCheck %s --check-prefix=FULL

// CHECK: graph.matmul %arg0, %arg0 precision bf16 : <f32
// CHECK: graph.matmul %arg1, %arg1 : <f64
// FULL: graph.matmul %arg0, %arg0 : <f32
func.func @main(%a: !graph.tensor<f32[4, 4]>, %b: !graph.tensor<f64[4, 4]>)
    -> (!graph.tensor<f32[4, 4]>, !graph.tensor<f64[4, 4]>) {
  %0 = graph.matmul %a, %a precision f16 : <f32[4, 4]>, <f32[4, 4]> -> <f32[4, 4]>
  %1 = graph.matmul %b, %b : <f64[4, 4]>, <f64[4, 4]> -> <f64[4, 4]>
  return %0, %1 : !graph.tensor<f32[4, 4]>, !graph.tensor<f64[4, 4]>
}
