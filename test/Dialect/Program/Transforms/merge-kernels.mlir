// RUN: dlc-opt %s --program-merge-kernels | FileCheck %s

// CHECK: program.launch @first(%arg0, %arg1)
// CHECK-NEXT: program.launch @first(%arg1, %arg0)
// CHECK-NEXT: program.launch @backwards(%arg0, %arg1)
// CHECK-NOT: @second
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[n]>
    (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  program.launch @first(%x, %y) : f32, f32
  program.launch @second(%y, %x) : f32, f32
  program.launch @backwards(%x, %y) : f32, f32
}

kernel.func @first(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

kernel.func @second(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

kernel.func @backwards(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    %0 = kernel.load %y[d0] : f32
    kernel.store %0, %x[d0] : f32
  }
}
