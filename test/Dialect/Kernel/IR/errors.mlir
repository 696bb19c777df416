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

// -----

kernel.func @short_group(%a: !kernel.buffer<ui8>, %b: !kernel.buffer<i8>) {
  kernel.for contraction [d0 to n, d1 to n] {
    // expected-error @+1 {{has a group that is not 32 or 64 contiguous bits}}
    %0 = kernel.dot %a[2 * d0 + d2], %b[2 * d1 + d2] over [d2 to 2] grouped : ui8, i8 -> i32
  }
}

// -----

kernel.func @three_fields(%a: !kernel.buffer<i8>, %b: !kernel.buffer<ui8>) {
  kernel.for [d0 to n] {
    // expected-error @+1 {{needs groups of bytes with 1, 2 or 4 fields each}}
    %0 = kernel.dot %a[4 * d1 + d2], %b[4 * d0 + d2] over [d1 to 3, d2 to 4] grouped bit_fields
        : i8, ui8 -> i32
  }
}
