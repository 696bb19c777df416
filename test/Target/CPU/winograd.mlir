// RUN: dlc-opt %s --split-input-file --graph-fold-constants --convert-graph-to-kernel \
// RUN:   --cpu-winograd --mlir-elide-resource-strings-if-larger=8 | FileCheck %s

// F(4x4) has 36 points, and one kernel takes tiles through all its steps.
// CHECK-LABEL: program.entry
// CHECK: program.fold{{.*}} to 147456
// CHECK-COUNT-1: program.launch
// CHECK-NOT: program.launch
// A tile that the guard finds spoilt is computed again in the direct form.
// CHECK: kernel.if
// CHECK: kernel.dot {{.*}} over [d{{.*}} to 3, d{{.*}} to 3, d{{.*}} to 64]
func.func @main(%x: !graph.tensor<f32[1, 58, 58, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 64, 64]>
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[1, 58, 58, 64]>, <f32[3, 3, 64, 64]> -> <f32[1, 56, 56, 64]>
  return %0 : !graph.tensor<f32[1, 56, 56, 64]>
}

// -----

// With few tiles the weights weigh more: F(2x2), with 16 points, in steps.
// CHECK-LABEL: program.entry
// CHECK: program.fold{{.*}} to 4194304
// CHECK-COUNT-3: program.launch
func.func @main(%x: !graph.tensor<f32[1, 9, 9, 512]>) -> !graph.tensor<f32[1, 7, 7, 512]> {
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 512, 512]>
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[1, 9, 9, 512]>, <f32[3, 3, 512, 512]> -> <f32[1, 7, 7, 512]>
  return %0 : !graph.tensor<f32[1, 7, 7, 512]>
}

// -----

// With a stride, the weights would grow more than the products shrink.
// CHECK-LABEL: program.entry
// CHECK: program.constant {{.*}} tensor<36864xf32>
// CHECK-NOT: program.fold
func.func @main(%x: !graph.tensor<f32[1, 59, 59, 64]>) -> !graph.tensor<f32[1, 29, 29, 64]> {
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 1.1>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 64, 64]>
  %0 = graph.conv %x, %w strides [2, 2] dilations [1, 1] groups 1
      : <f32[1, 59, 59, 64]>, <f32[3, 3, 64, 64]> -> <f32[1, 29, 29, 64]>
  return %0 : !graph.tensor<f32[1, 29, 29, 64]>
}

// -----

// The transform would turn an infinite weight into NaN.
// CHECK-LABEL: program.entry
// CHECK: program.constant {{.*}} tensor<36864xf32>
// CHECK-NOT: program.fold
func.func @main(%x: !graph.tensor<f32[1, 58, 58, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %taps = graph.constant <f32[3, 3, 1, 1]> array<f32: 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0x7F800000>
  %w = graph.broadcast %taps : <f32[3, 3, 1, 1]> -> <f32[3, 3, 64, 64]>
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[1, 58, 58, 64]>, <f32[3, 3, 64, 64]> -> <f32[1, 56, 56, 64]>
  return %0 : !graph.tensor<f32[1, 56, 56, 64]>
}

// -----

// A filter that counts must count exactly.
// CHECK-LABEL: program.entry
// CHECK: program.constant {{.*}} tensor<36864xf32>
// CHECK-NOT: program.fold
func.func @main(%x: !graph.tensor<f32[1, 58, 58, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %one = graph.constant <f32[1, 1, 1, 1]> array<f32: 1.0>
  %w = graph.broadcast %one : <f32[1, 1, 1, 1]> -> <f32[3, 3, 64, 64]>
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
      : <f32[1, 58, 58, 64]>, <f32[3, 3, 64, 64]> -> <f32[1, 56, 56, 64]>
  return %0 : !graph.tensor<f32[1, 56, 56, 64]>
}
