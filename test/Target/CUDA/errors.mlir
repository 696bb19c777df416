// RUN: dlc-opt %s --split-input-file --cuda-lower-kernels --verify-diagnostics

kernel.func @odd_team(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{needs a team whose size is a power of two}}
  kernel.for [d0 to n] schedule #cuda.loops<tile = [1], threads = 48> {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @one_stage(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{needs whole tiles for its warps, and two stages}}
  kernel.for contraction [d0 to n, d1 to n]
      schedule #cuda.matmul<m = 16, n = 16, k = 16, warpsM = 1, warpsN = 1, stages = 1> {
    %0 = kernel.dot %x[d0 + d2], %x[d1 + d2] over [d2 to 4] : f32
  }
}

// -----

kernel.func @other_target(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{cannot be lowered for a GPU}}
  kernel.for [d0 to n] schedule #cpu.loops<tile = [1]> {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @term(%x: !kernel.buffer<f32>) {
  // expected-error @+2 {{cannot be lowered for a GPU}}
  kernel.for [d0 to n, d1 to n] schedule #cuda.loops<tile = [1, 1]> {
    %0 = kernel.dot %x[d0 + d2], %x[d1 + d2] over [d2 to 4] : f32 term(%a: f32, %b: f32) {
      kernel.yield %a : f32
    }
  }
}

// -----

kernel.func @wgmma_on_another_gpu(%x: !kernel.buffer<f16>) {
  // expected-error @+1 {{can use wgmma only on halves, and on sm_90a}}
  kernel.for contraction [d0 to n, d1 to n]
      schedule #cuda.matmul<m = 64, n = 16, k = 16, warpsM = 4, warpsN = 1, stages = 2, wgmma = true> {
    %0 = kernel.dot %x[d0 + d2], %x[d1 + d2] over [d2 to 4] precision f16 : f16, f16 -> f32
  }
}
