// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel=max-head-size=64 --cpu-decompose-attention \
// RUN:   | FileCheck %s

// A dynamic number of queries gets both forms. With no mask, nothing is tested.
// CHECK: program.launch @[[FEW:.*]]({{.*}}) if -n + 5
// CHECK-NEXT: program.launch @combine({{.*}}) if -n + 5
// CHECK-NEXT: program.launch @attention({{.*}}) if n - 4
// CHECK-LABEL: kernel.func @attention(
// CHECK-NEXT: kernel.for [d{{[0-9]+}} to 3, d{{[0-9]+}} to (n + 63) / 64]
// CHECK: kernel.for ordered [d{{[0-9]+}} to (n + 63) / 64]
// CHECK-NOT: kernel.if
// CHECK: kernel.dot
// CHECK: kernel.reduce max
// CHECK: math.exp
// CHECK: kernel.dot
// CHECK-NOT: kernel.if
func.func @main(%q: !graph.tensor<f32[3, n, 8]>, %k: !graph.tensor<f32[3, 8, n]>)
    -> !graph.tensor<f32[3, n, 8]> {
  %0 = graph.matmul %q, %k : <f32[3, n, 8]>, <f32[3, 8, n]> -> <f32[3, n, n]>
  %1 = graph.softmax %0 axis 2 : <f32[3, n, n]>
  %2 = graph.matmul %1, %q : <f32[3, n, n]>, <f32[3, n, 8]> -> <f32[3, n, 8]>
  return %2 : !graph.tensor<f32[3, n, 8]>
}

// -----

// Each task takes a block of keys for all heads that share them, unless it is hidden.
// CHECK-LABEL: kernel.func @attention(
// CHECK-NEXT: kernel.for [d{{[0-9]+}} to 1, d{{[0-9]+}} to 4]
// CHECK: kernel.if
// CHECK-NEXT: kernel.for [d{{[0-9]+}} to 64, d{{[0-9]+}} to 12]
// CHECK-NEXT: kernel.dot {{.*}} streamed
// CHECK-LABEL: kernel.func @combine(
func.func @main(%q: !graph.tensor<f32[12, 1, 8]>, %k: !graph.tensor<f32[1, 256, 8]>,
                %mask: !graph.tensor<f32[1, 1, 256]>) -> !graph.tensor<f32[12, 1, 8]> {
  %v = graph.broadcast %k : <f32[1, 256, 8]> -> <f32[12, 256, 8]>
  %t = graph.transpose %v [0, 2, 1] : <f32[12, 256, 8]> -> <f32[12, 8, 256]>
  %0 = graph.matmul %q, %t : <f32[12, 1, 8]>, <f32[12, 8, 256]> -> <f32[12, 1, 256]>
  %m = graph.broadcast %mask : <f32[1, 1, 256]> -> <f32[12, 1, 256]>
  %1 = graph.elementwise add %0, %m : <f32[12, 1, 256]>
  %2 = graph.softmax %1 axis 2 : <f32[12, 1, 256]>
  %3 = graph.matmul %2, %v : <f32[12, 1, 256]>, <f32[12, 256, 8]> -> <f32[12, 1, 8]>
  return %3 : !graph.tensor<f32[12, 1, 8]>
}
