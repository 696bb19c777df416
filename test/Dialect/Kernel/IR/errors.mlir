// RUN: dlc-opt %s --split-input-file --verify-diagnostics

kernel.func @unbound(%x: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    // expected-error @+1 {{uses d1 outside its loop}}
    %0 = kernel.load %x[d1] : f32
  }
}

// -----

kernel.func @rebound() {
  kernel.for [d0 to n] {
    // expected-error @+1 {{needs one extent for each index, and new indices}}
    kernel.for [d0 to n] {
    ^bb0:
    }
  }
}

// -----

kernel.func @ragged_tile(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{has a tile that is not whole vectors}}
  kernel.for [d0 to n] schedule<tile = [24], width = 16> {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @scratch_in_lanes() {
  // expected-error @+1 {{has vectors around vectors, scratch or a branch}}
  kernel.for [d0 to n] schedule<tile = [16], width = 16> {
    %0 = kernel.scratch 4 : <f32>
  }
}

// -----

kernel.func @no_dot(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{is not rows and columns around one kernel.dot}}
  kernel.for [d0 to n, d1 to n] schedule<tile = [1, 1], rowBlock = 1> {
    %0 = kernel.load %x[d0] : f32
  }
}
