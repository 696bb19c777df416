// RUN: dlc-opt %s --cuda-lower-kernels | dlc-opt | FileCheck %s

// Threads, shared bytes, words, and whether it has checks.
// CHECK: llvm.mlir.global internal constant @sum(dense<[64, 8, 3, 0]>
// CHECK: llvm.mlir.global internal constant @product(dense<[32, 2048, 4, 0]>
// CHECK: module @kernels
// CHECK: llvm.mlir.global external @dlc_shared() {{.*}}alignment = 1024

// CHECK-LABEL: llvm.func @sum(
// CHECK-SAME: {llvm.noalias, llvm.readonly}
// CHECK: llvm.load {{.*}} invariant {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-COUNT-5: nvvm.shfl.sync bfly
// CHECK: nvvm.barrier0
// CHECK: nvvm.shfl.sync bfly
// CHECK: math.exp
kernel.func @sum(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 9] schedule #cuda.loops<tile = [1], threads = 64> {
    %0 = kernel.reduce sum [d1 to 256] schedule #cuda.loops<tile = [4], threads = 64> -> f32 {
      %1 = kernel.load %x[256 * d0 + d1] : f32
      kernel.yield %1 : f32
    }
    %2 = math.exp %0 : f32
    kernel.store %2, %y[d0] : f32
  }
}

// The rhs is contiguous along its columns, and is read transposed.
// CHECK-LABEL: llvm.func @product(
// CHECK-COUNT-2: nvvm.cp.async.shared.global {{.*}}, 16, cache = cg
// CHECK: scf.for
// CHECK: nvvm.cp.async.wait.group 0
// CHECK-NEXT: nvvm.barrier0
// CHECK: nvvm.cp.async.commit.group
// CHECK: nvvm.ldmatrix {{.*}}<row>
// CHECK: nvvm.ldmatrix {{.*}}<col>
// CHECK-COUNT-2: nvvm.mma.sync
kernel.func @product(%a: !kernel.buffer<bf16>, %b: !kernel.buffer<bf16>, %c: !kernel.buffer<f32>) {
  kernel.for contraction [d0 to 16, d1 to 16]
      schedule #cuda.matmul<m = 16, n = 16, k = 16, warpsM = 1, warpsN = 1, stages = 2> {
    %0 = kernel.dot %a[64 * d0 + d2], %b[16 * d2 + d1] over [d2 to 64] precision bf16 : bf16, bf16 -> f32
    kernel.store %0, %c[16 * d0 + d1] : f32
  }
}
