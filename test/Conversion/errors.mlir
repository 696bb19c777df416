// RUN: dlc-opt %s --split-input-file --convert-program-to-llvm --verify-diagnostics

// expected-error @+1 {{no input has a dimension named m}}
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[m]>
    (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
}

// -----

program.entry "main" [] -> ["y"] : () -> !graph.tensor<f32[1]> (%y: !kernel.buffer<f32>) {
  // expected-error @+1 {{needs its memory planned}}
  %0 = program.constant <f32> array<f32: 1.0>
}
