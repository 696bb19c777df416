// RUN: dlc-opt %s --split-input-file --pass-pipeline='builtin.module(convert-graph-to-kernel{rows-in-scratch=false},kernel.func(kernel-simplify-loops,kernel-normalize-contractions),cuda-schedule-contractions)' | FileCheck %s

// Pixels become M, and the window and the channels K.
// CHECK-LABEL: program.entry
// CHECK: kernel.for contraction [d{{.*}} to 900 * n, d{{.*}} to 256] schedule #cuda.matmul<m = 128, n = 128
// CHECK-NEXT: kernel.dot {{.*}} over [d{{[0-9]+}} to 288]
func.func @main(%x: !graph.tensor<f32[n, 32, 32, 32]>, %w: !graph.tensor<f32[3, 3, 32, 256]>)
    -> !graph.tensor<f32[n, 30, 30, 256]> {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[n, 32, 32, 32]>, <f32[3, 3, 32, 256]> -> <f32[n, 30, 30, 256]>
  return %0 : !graph.tensor<f32[n, 30, 30, 256]>
}

// -----

// Rows of 33 cannot be fetched as vectors, and four tiles would read each.
// CHECK-LABEL: program.entry
// CHECK: program.alloc 36 * n
// CHECK-NEXT: program.launch @pack
func.func @main(%a: !graph.tensor<f32[n, 33]>, %b: !graph.tensor<f32[33, 512]>)
    -> !graph.tensor<f32[n, 512]> {
  %0 = graph.matmul %a, %b : <f32[n, 33]>, <f32[33, 512]> -> <f32[n, 512]>
  return %0 : !graph.tensor<f32[n, 512]>
}

// -----

// CHECK-LABEL: program.entry
// CHECK-NOT: schedule
func.func @main(%a: !graph.tensor<f32[n, 6, 6]>) -> !graph.tensor<f32[n, 6, 6]> {
  %0 = graph.matmul %a, %a : <f32[n, 6, 6]>, <f32[n, 6, 6]> -> <f32[n, 6, 6]>
  return %0 : !graph.tensor<f32[n, 6, 6]>
}
