// RUN: dlc-opt %s --split-input-file --cpu-lower-kernels --verify-diagnostics

kernel.func @ragged_tile(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{has a tile that is not whole vectors}}
  kernel.for [d0 to n] schedule #cpu.loops<tile = [24], width = 16> {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @scratch_in_lanes(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{has vectors around vectors, scratch or a branch}}
  kernel.for [d0 to n] schedule #cpu.loops<tile = [16], width = 16> {
    %0 = kernel.scratch 4 : <f32>
  }
}

// -----

kernel.func @ordered_tasks(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{has more task loops than independent ones}}
  kernel.for ordered [d0 to n] schedule #cpu.loops<tile = [1], tasks = 1> {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @not_normalised(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{is no contraction of a kernel.dot}}
  kernel.for [d0 to n, d1 to n] schedule #cpu.matmul<mr = 2, nr = 4, width = 4, mc = 2> {
    %0 = kernel.dot %x[d0 + d2], %x[d1 + d2] over [d2 to 4] : f32
  }
}

// -----

kernel.func @ragged_block(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{has a block that is not whole tiles}}
  kernel.for contraction [d0 to n, d1 to n] schedule #cpu.matmul<mr = 2, nr = 4, width = 4, mc = 3> {
    %0 = kernel.dot %x[d0 + d2], %x[d1 + d2] over [d2 to 4] : f32
  }
}

// -----

kernel.func @other_target(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{cannot be lowered for a processor}}
  kernel.for [d0 to n] schedule #cuda.loops<tile = [1]> {
    %0 = kernel.load %x[d0] : f32
  }
}
