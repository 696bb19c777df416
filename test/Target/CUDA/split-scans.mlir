// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel --cuda-split-scans | FileCheck %s

// CHECK-LABEL: program.entry
// CHECK-NEXT: program.alloc 128
// CHECK-NEXT: program.launch @reduce
// CHECK-NEXT: program.launch @scan
// CHECK-LABEL: kernel.func @scan(
// CHECK-NEXT: kernel.for {{\[}}[[CHUNK:d[0-9]+]] to 128,
// CHECK: kernel.reduce sum [d{{[0-9]+}} to [[CHUNK]]]
// CHECK: kernel.for ordered [d{{[0-9]+}} to 32]
func.func @main(%x: !graph.tensor<f32[4096]>) -> !graph.tensor<f32[4096]> {
  %0 = graph.scan sum %x axis 0 : <f32[4096]>
  return %0 : !graph.tensor<f32[4096]>
}

// -----

// A chunk's product could overflow where no prefix does.
// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch @scan
// CHECK: kernel.for ordered [d{{[0-9]+}} to 4096]
func.func @main(%x: !graph.tensor<f32[4096]>) -> !graph.tensor<f32[4096]> {
  %0 = graph.scan prod %x axis 0 : <f32[4096]>
  return %0 : !graph.tensor<f32[4096]>
}
