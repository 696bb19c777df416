// RUN: dlc-opt %s --convert-graph-to-kernel --cpu-fuse-borders | FileCheck %s
// RUN: dlc-check %s --random-schedules=1

// CHECK-LABEL: program.entry "constant"
// CHECK-NEXT: program.launch @[[KERNEL:[a-z_0-9]+]]
// CHECK-NEXT: }
func.func @constant(%x: !graph.tensor<f32[n, h, 20]>) -> !graph.tensor<f32[n, h + 3, 21]>
    attributes {test.sizes = [{n = 0, h = 3}, {n = 2, h = 0}, {n = 3, h = 500}]} {
  %one = graph.constant <f32[]> array<f32: 1.0>
  %0 = graph.elementwise neg %x : <f32[n, h, 20]>
  %1 = graph.pad %0 with %one low [0, 1, 1] : <f32[n, h, 20]>, <f32[]> -> <f32[n, h + 3, 21]>
  return %1 : !graph.tensor<f32[n, h + 3, 21]>
}

// A filler that is read from memory may not be there yet.
// CHECK-LABEL: program.entry "variable"
// CHECK-COUNT-2: program.launch
func.func @variable(%x: !graph.tensor<f32[5]>, %y: !graph.tensor<f32[]>) -> !graph.tensor<f32[7]> {
  %0 = graph.pad %x with %y low [1] : <f32[5]>, <f32[]> -> <f32[7]>
  return %0 : !graph.tensor<f32[7]>
}

// CHECK: kernel.func @[[KERNEL]](
// CHECK: kernel.for [d0 to n, d1 to h, d2 to 20]
// CHECK: kernel.for [d0 to n, {{.*}} to 21]
// CHECK: kernel.for [d0 to n, {{.*}} to 21]
// CHECK: kernel.for [d0 to n, {{.*}} to h,
