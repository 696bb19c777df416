// dlc-check must be able to fail. Rounding differs from the evaluator's, which
// a tolerance of zero does not forgive.

// RUN: not dlc-check %s --tolerance=0 2>&1 | FileCheck %s

// CHECK: error: on x86-64-v{{[34]}} with schedule 0 at {}, result 0: element
// CHECK: 0 right, 1 wrong
func.func @rounded(%x: !graph.tensor<f32[1000]>) -> !graph.tensor<f32[1000]> {
  %0 = graph.elementwise gelu %x : <f32[1000]>
  return %0 : !graph.tensor<f32[1000]>
}
