// RUN: dlc-opt %s --split-input-file --pass-pipeline='builtin.module(convert-graph-to-kernel{rows-in-scratch=false},kernel.func(kernel-simplify-loops,kernel-normalize-contractions),cuda-schedule-contractions,cuda-split-k)' | FileCheck %s

// Small tiles, over parts of K. The second kernel has the epilogue.
// CHECK-LABEL: kernel.func @matmul(
// CHECK: kernel.reduce sum [d{{.*}} to 24]
// CHECK: math.tanh
// CHECK-LABEL: kernel.func @matmul_0(
// CHECK-NEXT: kernel.for contraction [d{{.*}} to 24, d{{.*}} to 32, d{{.*}} to 128] schedule #cuda.matmul<m = 32, n = 64
// CHECK-NEXT: kernel.dot {{.*}} to 128]
// CHECK-NEXT: kernel.store
func.func @main(%a: !graph.tensor<f32[32, 3072]>, %b: !graph.tensor<f32[3072, 128]>)
    -> !graph.tensor<f32[32, 128]> {
  %0 = graph.matmul %a, %b : <f32[32, 3072]>, <f32[3072, 128]> -> <f32[32, 128]>
  %1 = graph.elementwise tanh %0 : <f32[32, 128]>
  return %1 : !graph.tensor<f32[32, 128]>
}

// -----

// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch @[[LARGE:.*]]({{.*}}) if {{.*}}(n + 127) / 128
// CHECK-NEXT: program.launch @[[MEDIUM:.*]]({{.*}}) if min(
// CHECK-NEXT: program.launch @{{.*}} if {{.*}}(n + 63) / 64
// CHECK: kernel.func @[[LARGE]](
// CHECK-NEXT: m = 128, n = 128
// CHECK: kernel.func @[[MEDIUM]](
// CHECK-NEXT: m = 64, n = 64
func.func @main(%a: !graph.tensor<f32[n, 64]>, %b: !graph.tensor<f32[64, 128]>)
    -> !graph.tensor<f32[n, 128]> {
  %0 = graph.matmul %a, %b : <f32[n, 64]>, <f32[64, 128]> -> <f32[n, 128]>
  return %0 : !graph.tensor<f32[n, 128]>
}

// -----

// CHECK-LABEL: program.entry
// CHECK-NEXT: program.alloc 128
// CHECK: kernel.reduce max [d{{.*}} to 128]
// CHECK: kernel.reduce max [d{{.*}} to 8192]
func.func @main(%x: !graph.tensor<f32[1048576]>) -> !graph.tensor<f32[1]> {
  %0 = graph.reduce max %x axes [0] : <f32[1048576]> -> <f32[1]>
  return %0 : !graph.tensor<f32[1]>
}
