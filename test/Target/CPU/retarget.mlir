// RUN: dlc-opt %s --dlc-kernels=cpu=x86-64-v4 | FileCheck %s --check-prefix=AVX512
// RUN: dlc-opt %s --dlc-kernels=cpu=x86-64-v4 | dlc-opt --cpu-attach-target=cpu=x86-64-v3 --cpu-retarget | FileCheck %s

// The panels stay, and a narrower tile walks through them.
// AVX512: #cpu.matmul<mr = 6, nr = 64, width = 16
// CHECK: #cpu.matmul<mr = 6, nr = 16, width = 8
// CHECK-NEXT: kernel.dot {{.*}} / 64)
// CHECK-NOT: schedule
func.func @main(%a: !graph.tensor<f32[m, 512]>, %b: !graph.tensor<f32[512, 512]>) -> !graph.tensor<f32[m, 512]> {
  %0 = graph.matmul %a, %b : <f32[m, 512]>, <f32[512, 512]> -> <f32[m, 512]>
  return %0 : !graph.tensor<f32[m, 512]>
}
