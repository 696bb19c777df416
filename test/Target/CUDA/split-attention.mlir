// RUN: dlc-opt %s --pass-pipeline='builtin.module(convert-graph-to-kernel{max-head-size=64},kernel.func(kernel-simplify-loops,kernel-normalize-contractions),cuda-split-attention)' | FileCheck %s

// Few keys stay with the fused kernel.
// CHECK-LABEL: program.entry
// CHECK-DAG: program.launch @scores({{.*}}) if min(n - 256,
// CHECK-DAG: program.launch @attention{{.*}} if min(n - 256,
// CHECK-DAG: program.launch @combine({{.*}}) if min(n - 256,
// CHECK-DAG: program.launch @attention{{.*}} if -min(n - 256,
// CHECK-LABEL: kernel.func @combine(
// CHECK: kernel.reduce max
// CHECK-COUNT-2: kernel.reduce sum
func.func @main(%q: !graph.tensor<f32[3, 2, 8]>, %k: !graph.tensor<f32[3, 8, n]>, %v: !graph.tensor<f32[3, n, 8]>)
    -> !graph.tensor<f32[3, 2, 8]> {
  %0 = graph.matmul %q, %k : <f32[3, 2, 8]>, <f32[3, 8, n]> -> <f32[3, 2, n]>
  %1 = graph.softmax %0 axis 2 : <f32[3, 2, n]>
  %2 = graph.matmul %1, %v : <f32[3, 2, n]>, <f32[3, n, 8]> -> <f32[3, 2, 8]>
  return %2 : !graph.tensor<f32[3, 2, 8]>
}
