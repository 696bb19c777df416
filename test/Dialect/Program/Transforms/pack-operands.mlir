// RUN: dlc-opt %s --program-pack-operands | FileCheck %s

// The constant's two panels have two columns each, and are made by the same kernel.
// CHECK: %[[PACKED:.*]] = program.fold(%{{.*}} : i8) to 8
// CHECK: kernel.store %{{.*}}, %{{.*}}[2 * d0 + d1 + 2 * (d1 / 2)]
// CHECK: program.launch @weights(%arg0, %arg1, %[[PACKED]])
// CHECK-NEXT: %[[BUFFER:.*]] = program.alloc 4 * ((n + 1) / 2)
// CHECK-NEXT: program.launch @pack(%arg0, %[[BUFFER]])
// CHECK-NEXT: program.launch @computed(%arg0, %arg1, %[[BUFFER]])
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<i8[n, 2]>) -> !graph.tensor<i8[n, n]>
    (%x: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  %w = program.constant <i8> array<i8: 1, 2, 3, 4, 5, 6>
  program.launch @weights(%x, %w, %y) : i8, i8, i8
  program.launch @computed(%x, %y) : i8, i8
}

// CHECK-LABEL: kernel.func @weights
// CHECK: kernel.dot %arg0[2 * d0 + d2], %arg2[d1 + 2 * d2 + 2 * (d1 / 2)]
kernel.func @weights(%x: !kernel.buffer<i8>, %w: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  kernel.for contraction [d0 to n, d1 to 3] {
    %0 = kernel.dot %x[2 * d0 + d2], %w[3 * d2 + d1] over [d2 to 2] pack 2 : i8
    kernel.store %0, %y[3 * d0 + d1] : i8
  }
}

// CHECK-LABEL: kernel.func @pack
// CHECK-NEXT: kernel.for [d2 to 2, d1 to n]
// CHECK-NEXT: kernel.load %arg0[2 * d1 + d2]
// CHECK-NEXT: kernel.store %{{.*}}, %arg1[d1 + 2 * d2 + 2 * (d1 / 2)]
kernel.func @computed(%x: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  kernel.for contraction [d0 to n, d1 to n] {
    %0 = kernel.dot %x[2 * d0 + d2], %x[2 * d1 + d2] over [d2 to 2] pack 2 : i8
    kernel.store %0, %y[n * d0 + d1] : i8
  }
}
