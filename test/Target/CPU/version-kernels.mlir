// RUN: dlc-opt %s --convert-graph-to-kernel --cpu-version-kernels | FileCheck %s
// RUN: dlc-check %s --random-schedules=1

// CHECK-LABEL: program.entry "dynamic"
// CHECK-COUNT-9: program.launch
// CHECK-NEXT: }
func.func @dynamic(%x: !graph.tensor<ui8[c, n]>) -> !graph.tensor<ui8[n, c]>
    attributes {test.sizes = [{c = 0, n = 3}, {c = 1, n = 1}, {c = 3, n = 200}, {c = 70, n = 4}, {c = 5, n = 9}]} {
  %0 = graph.transpose %x [1, 0] : <ui8[c, n]> -> <ui8[n, c]>
  return %0 : !graph.tensor<ui8[n, c]>
}

// Vectors can run along the static side.
// CHECK-LABEL: program.entry "half_static"
// CHECK-NEXT: program.launch
// CHECK-NEXT: }
func.func @half_static(%x: !graph.tensor<f32[64, n]>) -> !graph.tensor<f32[n, 64]>
    attributes {test.sizes = [{n = 3}]} {
  %0 = graph.transpose %x [1, 0] : <f32[64, n]> -> <f32[n, 64]>
  return %0 : !graph.tensor<f32[n, 64]>
}

// CHECK: kernel.for [d0 to n, d1 to 3]
