// RUN: dlc-opt %s --convert-graph-to-kernel --program-merge-kernels | FileCheck %s

// Kernels that differ only in a message are one, and each launch keeps its own.
// CHECK: program.launch @gather({{.*}}) messages ["{{.*}}first
// CHECK: program.launch @gather({{.*}}) messages ["{{.*}}second
// CHECK: kernel.func @gather
// CHECK-NOT: kernel.func
func.func @main(%x: !graph.tensor<f32[9]>, %i: !graph.tensor<i64[4]>, %j: !graph.tensor<i64[4]>)
    -> (!graph.tensor<f32[4]>, !graph.tensor<f32[4]>) {
  %0 = graph.gather %x[%i] axis 0 : <f32[9]>, <i64[4]> -> <f32[4]> loc("first")
  %1 = graph.gather %x[%j] axis 0 : <f32[9]>, <i64[4]> -> <f32[4]> loc("second")
  return %0, %1 : !graph.tensor<f32[4]>, !graph.tensor<f32[4]>
}
