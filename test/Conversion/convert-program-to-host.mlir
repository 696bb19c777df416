// RUN: dlc-opt %s --cpu-lower-kernels --convert-program-to-host \
// RUN:   --dlc-convert-to-llvm | FileCheck %s

// The steps come in the order that ProgramABI.h lays down.
// CHECK-LABEL: llvm.func @copy(!llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr)
// CHECK-LABEL: llvm.func @dlc_program(
// CHECK-NEXT: llvm.call @[[ENTRY:[a-z_.0-9]*]](
// CHECK: constant @[[MESSAGE:.*]]("too long\00")
// CHECK: llvm.func internal @[[ENTRY]](
// CHECK: llvm.call @dlc_rt_input_dim
// CHECK: llvm.call @dlc_rt_weights
// CHECK: llvm.mlir.addressof @[[MESSAGE]]
// CHECK-NEXT: llvm.call @dlc_rt_fail
// CHECK: llvm.call @dlc_rt_declare_output
// CHECK: llvm.call @dlc_rt_reserve
// CHECK: llvm.call @dlc_rt_proceeds
// CHECK: llvm.call @dlc_rt_output
// CHECK: llvm.mlir.addressof @copy
// CHECK: llvm.call @dlc_rt_launch
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[n]>
    (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  %0 = program.constant <f32> array<f32: 1.0, 2.0> at 0
  %1 = program.alloc n : <f32>
  program.launch @copy(%0, %y) : f32, f32
  program.launch @copy(%x, %1) : f32, f32
  graph.assert le n, 2, "too long"
}

kernel.func @copy(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}
