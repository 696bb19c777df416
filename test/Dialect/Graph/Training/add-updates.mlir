// RUN: dlc-opt %s --graph-add-updates="optimizer=sgd momentum=0.9 gradients" --graph-simplify \
// RUN:   | FileCheck %s
// RUN: dlc-opt %s --graph-add-updates=optimizer=adam --dlc-graph --dlc-kernels \
// RUN:   | FileCheck %s --check-prefix=FUSED

// CHECK-LABEL: @step
// CHECK-SAME: !graph.tensor<f64[]> {graph.name = "dlc.rate"}
// CHECK: graph.assert eq size1, 1, "the loss is NaN or infinite
// CHECK: %[[SLOT:.*]] = graph.variable "dlc.momentum.w"
// CHECK: graph.assign %{{.*}} to %[[SLOT]]
// CHECK-NOT: dlc.momentum.fixed
// CHECK-LABEL: @gradients
// CHECK-SAME: -> (!graph.tensor<f32[512, 256]> {graph.name = "w"}, !graph.tensor<f32[1, 1]>
// CHECK-NOT: graph.assign
// CHECK-LABEL: @update
// CHECK-SAME: (%arg0: !graph.tensor<f32[512, 256]> {graph.name = "w"}

// The gradient never reaches memory: its kernel follows the check, and updates in place.
// FUSED: graph.assert eq size3
// FUSED-NEXT: program.launch @[[LAST:matmul_[0-9]+]]({{.*}}
// FUSED-NEXT: program.launch @copy
// FUSED-NEXT: }
// FUSED: kernel.func @[[LAST]]
// FUSED: kernel.dot
// FUSED-COUNT-3: kernel.store
// FUSED-NOT: kernel.store
// FUSED: kernel.func @copy
func.func @step(%x: !graph.tensor<f32[n, 512]>) -> !graph.tensor<f32[1, 1]> {
  %w = graph.variable trained "w" <f32[512, 256]>
  %fixed = graph.variable "fixed" <f32[1, 1]>
  %y = graph.matmul %x, %w : <f32[n, 512]>, <f32[512, 256]> -> <f32[n, 256]>
  %sum = graph.reduce sum %y axes [0, 1] : <f32[n, 256]> -> <f32[1, 1]>
  %loss = graph.elementwise mul %sum, %fixed : <f32[1, 1]>
  return %loss : !graph.tensor<f32[1, 1]>
}
