// RUN: dlc-opt %s --split-input-file --pass-pipeline='builtin.module(convert-graph-to-kernel{rows-in-scratch=false},kernel.func(kernel-simplify-loops,kernel-normalize-contractions),cuda-schedule-contractions,cuda-split-k,cuda-schedule-loops,cuda-fuse-launches)' | dlc-opt --split-input-file | FileCheck %s --implicit-check-not=program.launch

// The third product needs the first two.
// CHECK-LABEL: program.entry
// CHECK: program.launch @[[BOTH:[a-z_0-9]*]]
// CHECK: program.launch
// CHECK: kernel.func @[[BOTH]](
// CHECK-COUNT-2: kernel.for contraction
// CHECK: kernel.func
func.func @main(%x: !graph.tensor<f32[64, 64]>, %y: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[64, 64]> {
  %0 = graph.matmul %x, %y : <f32[64, 64]>, <f32[64, 64]> -> <f32[64, 64]>
  %1 = graph.matmul %x, %x : <f32[64, 64]>, <f32[64, 64]> -> <f32[64, 64]>
  %2 = graph.matmul %0, %1 : <f32[64, 64]>, <f32[64, 64]> -> <f32[64, 64]>
  return %2 : !graph.tensor<f32[64, 64]>
}

// -----

// Each version goes with its like.
// CHECK-LABEL: program.entry
// CHECK-COUNT-3: program.launch {{.*}} if
func.func @main(%x: !graph.tensor<f32[n, 64]>, %v: !graph.tensor<f32[64, 128]>, %w: !graph.tensor<f32[64, 128]>)
    -> (!graph.tensor<f32[n, 128]>, !graph.tensor<f32[n, 128]>) {
  %0 = graph.matmul %x, %v : <f32[n, 64]>, <f32[64, 128]> -> <f32[n, 128]>
  %1 = graph.matmul %x, %w : <f32[n, 64]>, <f32[64, 128]> -> <f32[n, 128]>
  return %0, %1 : !graph.tensor<f32[n, 128]>, !graph.tensor<f32[n, 128]>
}

// -----

// A border shares a buffer with the kernel that fills the inside, but no element.
// CHECK-LABEL: program.entry
// CHECK: program.launch @matmul
func.func @main(%x: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[66, 64]> {
  %zero = graph.constant <f32[]> array<f32: 0.0>
  %0 = graph.matmul %x, %x : <f32[64, 64]>, <f32[64, 64]> -> <f32[64, 64]>
  %1 = graph.pad %0 with %zero low [1, 0] : <f32[64, 64]>, <f32[]> -> <f32[66, 64]>
  return %1 : !graph.tensor<f32[66, 64]>
}

// -----

// A large elementwise kernel would lose occupancy.
// CHECK-LABEL: program.entry
// CHECK-COUNT-2: program.launch
func.func @main(%x: !graph.tensor<f32[64, 64]>, %y: !graph.tensor<f32[4000000]>)
    -> (!graph.tensor<f32[64, 64]>, !graph.tensor<f32[4000000]>) {
  %0 = graph.matmul %x, %x : <f32[64, 64]>, <f32[64, 64]> -> <f32[64, 64]>
  %1 = graph.elementwise neg %y : <f32[4000000]>
  return %0, %1 : !graph.tensor<f32[64, 64]>, !graph.tensor<f32[4000000]>
}
