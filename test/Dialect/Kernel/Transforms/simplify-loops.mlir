// RUN: dlc-opt %s --kernel-simplify-loops | FileCheck %s

// CHECK-LABEL: @dense
// CHECK-NEXT: kernel.for [d2 to 8 * n] {
// CHECK-NEXT: kernel.load %arg0[d2]
kernel.func @dense(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n, d1 to 1, d2 to 8] {
    %0 = kernel.load %x[8 * d0 + 8 * d1 + d2] : f32
    kernel.store %0, %y[8 * d0 + d2] : f32
  }
}

// CHECK-LABEL: @bias
// CHECK-NEXT: kernel.for [d1 to 5 * n, d2 to 8] {
kernel.func @bias(%b: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n, d1 to 5, d2 to 8] {
    %0 = kernel.load %b[d2] : f32
    kernel.store %0, %y[40 * d0 + 8 * d1 + d2] : f32
  }
}

// Reading a transposed tensor as if it were flat.
// CHECK-LABEL: @divided
// CHECK-NEXT: kernel.for [d0 to 3, d1 to n] {
// CHECK-NEXT: kernel.load %arg0[d0 + 3 * d1]
kernel.func @divided(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 3 * n] {
    %0 = kernel.load %x[3 * (d0 - n * (d0 / n)) + d0 / n] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// A row of a window is one run of memory.
// CHECK-LABEL: @window
// CHECK: over [d1 to 3, d3 to 48]
kernel.func @window(%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 8] {
    %0 = kernel.dot %x[160 * d1 + 16 * d2 + d3], %w[384 * d1 + 128 * d2 + 8 * d3 + d0]
        over [d1 to 3, d2 to 3, d3 to 16] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// An extent keeps its division, which must not split the loop for ever.
// CHECK-LABEL: kernel.func @divided_extent
// CHECK-NEXT: kernel.for [d{{.}} to 3, d{{.}} to 12]
kernel.func @divided_extent(%y: !kernel.buffer<f32>) {
  kernel.for [d0 to 36] {
    kernel.for [d1 to 5 - d0 / 12] {
      %0 = arith.constant 1.0 : f32
      kernel.store %0, %y[5 * d0 + d1] : f32
    }
  }
}
