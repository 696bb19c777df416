// RUN: dlc-opt %s --dlc-kernels=cpu=x86-64-v4 | FileCheck %s --check-prefix=WIDE
// RUN: dlc-opt %s --dlc-kernels=cpu=x86-64-v4 | dlc-opt --pass-pipeline='builtin.module(kernel.func(cpu-retarget{cpu=x86-64-v3}))' | FileCheck %s

// The panels stay, and a narrower tile walks through them.
// WIDE: schedule<tile = [6, 64], width = 16
// CHECK: schedule<tile = [6, 16], width = 8
// CHECK-NEXT: kernel.dot {{.*}} / 64)
// CHECK-NOT: schedule
func.func @main(%a: !graph.tensor<f32[m, 512]>, %b: !graph.tensor<f32[512, 512]>) -> !graph.tensor<f32[m, 512]> {
  %0 = graph.matmul %a, %b : <f32[m, 512]>, <f32[512, 512]> -> <f32[m, 512]>
  return %0 : !graph.tensor<f32[m, 512]>
}
