// RUN: dlc-opt %s --program-pack-operands | FileCheck %s

// Each step takes the next of two matrices, so both are packed when compiling.
// CHECK: program.fold(%{{.*}} : i8) to 16
// CHECK-NOT: program.launch @pack
// CHECK: kernel.dot %arg0[2 * d0 + d2], %arg2[8 * t + d1 + 2 * d2 + 2 * (d1 / 2)]
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<i8[n, 2]>) -> !graph.tensor<i8[n, 3]>
    (%x: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  %w = program.constant <i8> array<i8: 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12>
  program.for "t" to 2 {
    program.launch @stacked(%x, %w, %y) : i8, i8, i8
  }
}

kernel.func @stacked(%x: !kernel.buffer<i8>, %w: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  kernel.for contraction [d0 to n, d1 to 3] {
    %0 = kernel.dot %x[2 * d0 + d2], %w[6 * t + 3 * d2 + d1] over [d2 to 2] pack 2 : i8
    kernel.store %0, %y[3 * d0 + d1] : i8
  }
}
