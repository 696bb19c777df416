// RUN: dlc-opt %s --kernel-block-sums | FileCheck %s

// CHECK-LABEL: @dynamic
// CHECK: kernel.reduce sum [d1 to (n + 4095) / 4096]
// CHECK-NEXT: kernel.reduce sum [d0 to min(n - 4096 * d1, 4096)]
// CHECK-NEXT: kernel.load %{{.*}}[d0 + 4096 * d1]
kernel.func @dynamic(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [] {
    %0 = kernel.reduce sum [d0 to n] -> f32 {
      %1 = kernel.load %x[d0] : f32
      kernel.yield %1 : f32
    }
    kernel.store %0, %y[0] : f32
  }
}

// The last loop stays whole, and the first is a short sum of its own.
// CHECK-LABEL: @nested
// CHECK: kernel.reduce sum [d0 to 70]
// CHECK-NEXT: kernel.reduce sum [d3 to (n + 255) / 256]
// CHECK-NEXT: kernel.reduce sum [d1 to min(n - 256 * d3, 256), d2 to 16]
kernel.func @nested(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [] {
    %0 = kernel.reduce sum [d0 to 70, d1 to n, d2 to 16] -> f32 {
      %1 = kernel.load %x[16 * n * d0 + d1 + n * d2] : f32
      kernel.yield %1 : f32
    }
    kernel.store %0, %y[0] : f32
  }
}

// CHECK-LABEL: @short_or_exact
// CHECK: kernel.reduce sum [d0 to 4096]
// CHECK: kernel.reduce max [d1 to n]
// CHECK: kernel.reduce sum [d2 to n]
kernel.func @short_or_exact(%x: !kernel.buffer<f32>, %k: !kernel.buffer<i64>) {
  kernel.for [] {
    %0 = kernel.reduce sum [d0 to 4096] -> f32 {
      %3 = kernel.load %x[d0] : f32
      kernel.yield %3 : f32
    }
    %1 = kernel.reduce max [d1 to n] -> f32 {
      %3 = kernel.load %x[d1] : f32
      kernel.yield %3 : f32
    }
    %2 = kernel.reduce sum [d2 to n] -> i64 {
      %3 = kernel.load %k[d2] : i64
      kernel.yield %3 : i64
    }
  }
}

// CHECK-LABEL: @product
// CHECK: kernel.reduce sum [d1 to (n + 4095) / 4096]
// CHECK-NEXT: kernel.dot {{.*}} over [d0 to min(n - 4096 * d1, 4096)]
kernel.func @product(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [] {
    %0 = kernel.dot %x[d0], %x[d0 + n] over [d0 to n] : f32
    kernel.store %0, %y[0] : f32
  }
}
