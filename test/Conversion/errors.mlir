// RUN: dlc-opt %s --split-input-file --convert-program-to-host --verify-diagnostics

// expected-error @+1 {{no input has a dimension named m}}
program.entry "main" ["x"] -> ["y"] : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[m]>
    (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
}

// -----

program.entry "main" [] -> ["y"] : () -> !graph.tensor<f32[1]> (%y: !kernel.buffer<f32>) {
  // expected-error @+1 {{needs its memory planned}}
  %0 = program.constant <i64> array<i64: 1>
  program.bind %0[0] as [n] : <i64>
}
