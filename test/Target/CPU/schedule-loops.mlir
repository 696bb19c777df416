// RUN: dlc-opt %s --cpu-schedule-loops | FileCheck %s

// CHECK-LABEL: @dense
// CHECK-NEXT: schedule #cpu.loops<tile = [{{[0-9]+}}], width = 16, tasks = 1>
kernel.func @dense(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// Vectors follow the loop that is contiguous, wherever it stands.
// CHECK-LABEL: @contiguous_first
// CHECK-NEXT: schedule #cpu.loops<tile = [{{[0-9]+}}, 1], width = 16
// CHECK-NOT: vector = 1
kernel.func @contiguous_first(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 1000, d1 to 3] {
    %0 = kernel.load %x[d0 + 1000 * d1] : f32
    kernel.store %0, %y[d0 + 2000 * d1] : f32
  }
}

// CHECK-LABEL: @transpose
// CHECK-NEXT: schedule #cpu.loops<tile = [16, 16], width = 16
kernel.func @transpose(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 256, d1 to 512] {
    %0 = kernel.load %x[d0 + 256 * d1] : f32
    kernel.store %0, %y[512 * d0 + d1] : f32
  }
}

// A size is not taken to be small because it is a quotient.
// CHECK-LABEL: @downsampled
// CHECK-NEXT: width = 16
kernel.func @downsampled(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to samples / 320] {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// CHECK-LABEL: @forced
// CHECK-NEXT: schedule #cpu.loops<tile = [3]>
kernel.func @forced(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] schedule #cpu.loops<tile = [3]> {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// The parts of a split reduction differ in length, and the channels do not.
// CHECK-LABEL: @ragged_parts
// CHECK-NEXT: tile = [1, {{[0-9]+}}], width = 16, vector = 1
kernel.func @ragged_parts(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to (n + 99) / 100, d1 to 32] {
    %0 = kernel.reduce sum [d2 to min(n - 100 * d0, 100)] -> f32 {
      %1 = kernel.load %x[3200 * d0 + d1 + 32 * d2] : f32
      kernel.yield %1 : f32
    }
    kernel.store %0, %y[32 * d0 + d1] : f32
  }
}

// CHECK-LABEL: @few_channels_first
// CHECK-NEXT: kernel.for [d1 to 1000, d0 to 32] schedule #cpu.loops<tile = [16, 16]
kernel.func @few_channels_first(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 32, d1 to 1000] {
    %0 = kernel.load %x[d0 + 32 * d1] : f32
    kernel.store %0, %y[1000 * d0 + d1] : f32
  }
}
