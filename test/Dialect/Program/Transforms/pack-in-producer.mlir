// RUN: dlc-opt %s --program-pack-operands | FileCheck %s

// CHECK: program.alloc 8
// CHECK-NOT: program.launch @pack
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<i8[3, 2]>) -> !graph.tensor<i8[3, 3]>
    (%x: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  %w = program.alloc 6 : <i8>
  program.launch @producer(%x, %w) : i8, i8
  program.launch @product(%x, %w, %y) : i8, i8, i8
}

// CHECK-LABEL: kernel.func @producer
// CHECK: kernel.store %{{.*}}, %arg1[2 * d0 + d1 + 2 * (d1 / 2)]
kernel.func @producer(%x: !kernel.buffer<i8>, %w: !kernel.buffer<i8>) {
  kernel.for [d0 to 2, d1 to 3] {
    %0 = kernel.load %x[d0 + 2 * d1] : i8
    kernel.store %0, %w[3 * d0 + d1] : i8
  }
}

// CHECK-LABEL: kernel.func @product
// CHECK: kernel.dot %arg0[2 * d0 + d2], %arg1[d1 + 2 * d2 + 2 * (d1 / 2)]
kernel.func @product(%x: !kernel.buffer<i8>, %w: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  kernel.for contraction [d0 to 3, d1 to 3] {
    %0 = kernel.dot %x[2 * d0 + d2], %w[3 * d2 + d1] over [d2 to 2] pack 2 : i8
    kernel.store %0, %y[3 * d0 + d1] : i8
  }
}
