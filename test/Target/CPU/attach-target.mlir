// RUN: dlc-opt %s --cpu-attach-target=cpu=x86-64-v3 | dlc-opt | FileCheck %s
// RUN: dlc-opt %s --cpu-attach-target=cpu=aarch64 | FileCheck %s --check-prefix=ARM
// RUN: not dlc-opt %s --cpu-attach-target=cpu=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK: dlc.target = #cpu.target<name = "x86-64-v3", triple = "x86_64-unknown-linux-gnu"
// CHECK-SAME: "avx2"
// CHECK-SAME: vectorBytes = 32, vectorRegisters = 16, l2Bytes = 524288
// CHECK-SAME: dots = [#cpu.dot<name = "fma", lhs = f32, rhs = f32, accumulator = f32
// ARM: triple = "aarch64-unknown-linux-gnu"
// ARM-SAME: vectorBytes = 16, vectorRegisters = 32
// UNKNOWN: unknown processor 'z80'
module {}
