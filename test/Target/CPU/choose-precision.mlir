// DEFINE: %{cpu} = znver4
// DEFINE: %{choose} = dlc-opt %s --pass-pipeline='builtin.module(cpu-attach-target{cpu=%{cpu}},convert-graph-to-kernel,kernel.func(kernel-normalize-contractions),cpu-choose-precision)'
// RUN: %{choose} | FileCheck %s
// REDEFINE: %{cpu} = x86-64-v4
// RUN: %{choose} | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: precision

// CHECK: kernel.dot {{.*}} over [d2 to 8] precision bf16
func.func @many_rows(%a: !graph.tensor<f32[512, 8]>, %b: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[512, 4]> {
  %y = graph.matmul %a, %b precision bf16 : <f32[512, 8]>, <f32[8, 4]> -> <f32[512, 4]>
  return %y : !graph.tensor<f32[512, 4]>
}

// CHECK: kernel.dot {{.*}} over [d2 to 6] : f32
func.func @few_rows(%a: !graph.tensor<f32[2, 6]>, %b: !graph.tensor<f32[6, 4]>) -> !graph.tensor<f32[2, 4]> {
  %y = graph.matmul %a, %b precision bf16 : <f32[2, 6]>, <f32[6, 4]> -> <f32[2, 4]>
  return %y : !graph.tensor<f32[2, 4]>
}

// CHECK: kernel.dot {{.*}} over [d2 to 7] : f32
func.func @odd_k(%a: !graph.tensor<f32[512, 7]>, %b: !graph.tensor<f32[7, 4]>) -> !graph.tensor<f32[512, 4]> {
  %y = graph.matmul %a, %b precision bf16 : <f32[512, 7]>, <f32[7, 4]> -> <f32[512, 4]>
  return %y : !graph.tensor<f32[512, 4]>
}
