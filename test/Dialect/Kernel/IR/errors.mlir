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

kernel.func @no_dot(%x: !kernel.buffer<f32>) {
  // expected-error @+1 {{around one kernel.dot}}
  kernel.for contraction [d0 to n, d1 to n] {
    %0 = kernel.load %x[d0] : f32
  }
}

// -----

kernel.func @short_accumulator(%x: !kernel.buffer<f64>) {
  kernel.for [] {
    // expected-error @+1 {{cannot accumulate}}
    %0 = kernel.dot %x[d0], %x[d0] over [d0 to 4] : f64, f64 -> f32
  }
}

// -----

kernel.func @mixed_kinds(%x: !kernel.buffer<i8>, %y: !kernel.buffer<f32>) {
  kernel.for [] {
    // expected-error @+1 {{cannot accumulate}}
    %0 = kernel.dot %x[d0], %y[d0] over [d0 to 4] : i8, f32 -> i32
  }
}
