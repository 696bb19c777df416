// RUN: dlc-opt %s --cpu-attach-target=cpu=x86-64-v4 --kernel-normalize-contractions --cpu-schedule-contractions \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: dlc-opt %s --cpu-attach-target=cpu=x86-64-v3 --kernel-normalize-contractions --cpu-schedule-contractions \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AVX2

program.entry "main" ["x", "w"] -> ["y"]
    : (!graph.tensor<f32[b, n, 512]>, !graph.tensor<f32[512, 768]>) -> !graph.tensor<f32[b, n, 768]>
    (%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  program.launch @product(%x, %w, %y) : f32, f32, f32
  program.launch @forced(%x, %w, %y) : f32, f32, f32
}

// Both loops along which the weights stay the same become the rows.
// CHECK-LABEL: kernel.func @product
// CHECK-NEXT: kernel.for contraction [d{{.}} to b * n, d{{.}} to 768]
// AVX512-SAME: width = 16
// AVX2-SAME: width = 8
// CHECK-NEXT: kernel.dot {{.*}} pack
kernel.func @product(%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to b, d1 to n, d2 to 768] {
    %0 = kernel.dot %x[512 * n * d0 + 512 * d1 + d3], %w[768 * d3 + d2] over [d3 to 512] : f32
    kernel.store %0, %y[768 * n * d0 + 768 * d1 + d2] : f32
  }
}

// CHECK-LABEL: kernel.func @forced
// CHECK-NEXT: schedule #cpu.matmul<mr = 1, nr = 2, width = 2, mc = 1>
kernel.func @forced(%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for contraction [d0 to n, d1 to 768] schedule #cpu.matmul<mr = 1, nr = 2, width = 2, mc = 1> {
    %0 = kernel.dot %x[512 * d0 + d2], %w[768 * d2 + d1] over [d2 to 512] : f32
    kernel.store %0, %y[768 * d0 + d1] : f32
  }
}
