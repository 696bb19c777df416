// RUN: dlc-opt %s --kernel-normalize-contractions | FileCheck %s

// The loops that the rhs does not vary with become one M, after the batch.
// CHECK-LABEL: kernel.func @merged
// CHECK-NEXT: kernel.for contraction [d1 to 5, d{{.}} to 3 * n, d3 to 16]
kernel.func @merged(%a: !kernel.buffer<f32>, %b: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n, d1 to 5, d2 to 3, d3 to 16] {
    %0 = kernel.dot %a[120 * d0 + 24 * d1 + 8 * d2 + d4], %b[128 * d1 + 16 * d4 + d3] over [d4 to 8] : f32
    kernel.store %0, %y[240 * d0 + 48 * d1 + 16 * d2 + d3] : f32
  }
}

// The operand that varies with N becomes the rhs, and a missing M is added.
// CHECK-LABEL: kernel.func @swapped
// CHECK-NEXT: kernel.for contraction [d{{.}} to 1, d0 to 16]
// CHECK-NEXT: kernel.dot %arg1[d1], %arg0[8 * d0 + d1]
kernel.func @swapped(%a: !kernel.buffer<f32>, %v: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 16] {
    %0 = kernel.dot %a[8 * d0 + d1], %v[d1] over [d1 to 8] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// Both operands vary with the last loop, as in a depthwise convolution.
// CHECK-LABEL: kernel.func @depthwise
// CHECK-NEXT: kernel.for [
kernel.func @depthwise(%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n, d1 to 16] {
    %0 = kernel.dot %x[16 * d0 + d1 + 16 * d2], %w[d1 + 16 * d2] over [d2 to 3] : f32
    kernel.store %0, %y[16 * d0 + d1] : f32
  }
}
