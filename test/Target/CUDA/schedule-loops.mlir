// RUN: dlc-opt %s --split-input-file --pass-pipeline='builtin.module(convert-graph-to-kernel{rows-in-scratch=false},kernel.func(kernel-simplify-loops),cuda-schedule-loops)' | FileCheck %s

// CHECK-LABEL: kernel.func @elementwise
// CHECK-NEXT: schedule #cuda.loops<tile = [4]>
// A warp has each row.
// CHECK-LABEL: kernel.func @softmax
// CHECK-NEXT: schedule #cuda.loops<tile = [1], threads = 32>
// CHECK-NEXT: kernel.reduce max {{.*}} schedule #cuda.loops<tile = [4], threads = 32>
// Down the columns, a thread has four of them.
// CHECK-LABEL: kernel.func @reduce
// CHECK-NEXT: schedule #cuda.loops<tile = [4]>
// CHECK-NEXT: kernel.reduce sum [d{{.*}} to 64] ->
// CHECK-LABEL: kernel.func @transpose
// CHECK-NEXT: schedule #cuda.loops<tile = [8, 1]>
func.func @main(%x: !graph.tensor<f32[64, 768]>)
    -> (!graph.tensor<f32[64, 768]>, !graph.tensor<f32[64, 768]>,
        !graph.tensor<f32[1, 768]>, !graph.tensor<f32[768, 64]>) {
  %0 = graph.elementwise neg %x : <f32[64, 768]>
  %1 = graph.softmax %x axis 1 : <f32[64, 768]>
  %2 = graph.reduce sum %x axes [0] : <f32[64, 768]> -> <f32[1, 768]>
  %3 = graph.transpose %x [1, 0] : <f32[64, 768]> -> <f32[768, 64]>
  return %0, %1, %2, %3 : !graph.tensor<f32[64, 768]>, !graph.tensor<f32[64, 768]>,
                          !graph.tensor<f32[1, 768]>, !graph.tensor<f32[768, 64]>
}

// -----

// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch {{.*}} if -n + 2049
// CHECK-NEXT: program.launch {{.*}} if n - 2048
// CHECK: threads = 512
// CHECK: threads = 32
func.func @main(%x: !graph.tensor<f32[m, n]>) -> !graph.tensor<f32[m, n]> {
  %0 = graph.softmax %x axis 1 : <f32[m, n]>
  return %0 : !graph.tensor<f32[m, n]>
}
