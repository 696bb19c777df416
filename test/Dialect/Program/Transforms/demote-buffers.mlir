// RUN: dlc-opt %s --split-input-file --pass-pipeline='builtin.module(convert-graph-to-kernel{rows-in-scratch=false},kernel.func(kernel-simplify-loops),program-demote-buffers)' | FileCheck %s

// The input is copied, the weights and the first result are stored rounded, and
// the second result stays as it is.
// CHECK-LABEL: program.entry
// CHECK: program.fold({{.*}} : f32) to 4 : <f16>
// CHECK: program.launch @demote(%arg0, %{{.*}}) : f32, f16
// CHECK: program.launch @matmul({{.*}}) : f16, f16, f16
// CHECK: program.launch @matmul_0({{.*}}) : f16, f16, f32
func.func @main(%x: !graph.tensor<f32[n, 2]>) -> !graph.tensor<f32[n, 2]> {
  %w = graph.constant <f32[2, 2]> array<f32: 1.0, 2.0, 3.0, 4.0>
  %0 = graph.matmul %x, %w precision f16 : <f32[n, 2]>, <f32[2, 2]> -> <f32[n, 2]>
  %1 = graph.matmul %0, %w precision f16 : <f32[n, 2]>, <f32[2, 2]> -> <f32[n, 2]>
  return %1 : !graph.tensor<f32[n, 2]>
}

// -----

// A bf16 input is read in place.
// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch @matmul({{.*}}%arg0{{.*}})
// CHECK-NEXT: }
func.func @main(%x: !graph.tensor<bf16[n, n]>) -> !graph.tensor<f32[n, n]> {
  %0 = graph.elementwise cast %x : <bf16[n, n]> -> <f32[n, n]>
  %1 = graph.matmul %0, %0 precision bf16 : <f32[n, n]>, <f32[n, n]> -> <f32[n, n]>
  return %1 : !graph.tensor<f32[n, n]>
}

// -----

// What a product in full precision reads is never rounded.
// CHECK-LABEL: program.entry
// CHECK-NOT: <f16>
func.func @main(%x: !graph.tensor<f32[n, n]>) -> (!graph.tensor<f32[n, n]>, !graph.tensor<f32[n, n]>) {
  %0 = graph.elementwise neg %x : <f32[n, n]>
  %1 = graph.matmul %0, %0 precision f16 : <f32[n, n]>, <f32[n, n]> -> <f32[n, n]>
  %2 = graph.matmul %0, %0 : <f32[n, n]>, <f32[n, n]> -> <f32[n, n]>
  return %1, %2 : !graph.tensor<f32[n, n]>, !graph.tensor<f32[n, n]>
}

// -----

// Rounding commutes with a maximum, so the pool's input is stored rounded too.
// CHECK-LABEL: program.entry
// CHECK: program.launch @matmul({{.*}}) : f16, f16{{$}}
// CHECK: program.launch @reduce({{.*}}) : f16, f16{{$}}
func.func @main(%x: !graph.tensor<f32[n, 64, 64]>) -> !graph.tensor<f32[n, 1, 64]> {
  %0 = graph.matmul %x, %x precision f16 : <f32[n, 64, 64]>, <f32[n, 64, 64]> -> <f32[n, 64, 64]>
  %1 = graph.reduce max %0 axes [1] : <f32[n, 64, 64]> -> <f32[n, 1, 64]>
  %2 = graph.matmul %1, %x precision f16 : <f32[n, 1, 64]>, <f32[n, 64, 64]> -> <f32[n, 1, 64]>
  return %2 : !graph.tensor<f32[n, 1, 64]>
}
