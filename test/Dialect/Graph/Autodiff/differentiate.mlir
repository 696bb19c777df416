// RUN: dlc-opt %s --graph-differentiate --graph-simplify | FileCheck %s
// RUN: dlc-opt %s --graph-differentiate=keep-detached | FileCheck %s --check-prefix=KEPT
// KEPT: graph.detach

// Only what leads to a source gets a gradient, and a detach leads nowhere.
// CHECK-LABEL: @needed
// CHECK-NOT: graph.detach
// CHECK: %[[G:.*]] = graph.matmul {{.*}} -> <f32[8, 4]>
// CHECK-NOT: graph.matmul
// CHECK: return %[[G]]
func.func @needed(%x: !graph.tensor<f32[n, 8]>, %w: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[8, 4]> {
  %fixed = graph.detach %w : <f32[8, 4]>
  %a = graph.matmul %x, %w : <f32[n, 8]>, <f32[8, 4]> -> <f32[n, 4]>
  %b = graph.matmul %x, %fixed : <f32[n, 8]>, <f32[8, 4]> -> <f32[n, 4]>
  %y = graph.elementwise add %a, %b : <f32[n, 4]>
  %g = graph.gradient %y : <f32[n, 4]> by %w : <f32[8, 4]>
  return %g : !graph.tensor<f32[8, 4]>
}

// CHECK-LABEL: @slices
// CHECK-NOT: graph.pad
// CHECK: graph.concat
func.func @slices(%x: !graph.tensor<f32[n, 8]>) -> !graph.tensor<f32[n, 8]> {
  %a = graph.slice %x starts [0, 0] steps [1, 1] : <f32[n, 8]> -> <f32[n, 4]>
  %b = graph.slice %x starts [0, 4] steps [1, 1] : <f32[n, 8]> -> <f32[n, 4]>
  %y = graph.elementwise mul %a, %b : <f32[n, 4]>
  %g = graph.gradient %y : <f32[n, 4]> by %x : <f32[n, 8]>
  return %g : !graph.tensor<f32[n, 8]>
}

// The weight's gradient is one product, after the backward loop.
// CHECK-LABEL: @through_time
// CHECK: graph.loop "t" to n
// CHECK: graph.loop reverse "t" to n
// CHECK: graph.matmul {{.*}} -> <f32[2, 4]>
// CHECK-NEXT: graph.yield
// CHECK: graph.matmul {{.*}} : <f32[4, 2 * n]>, <f32[2 * n, 4]> -> <f32[4, 4]>
func.func @through_time(%first: !graph.tensor<f32[2, 4]>, %w: !graph.tensor<f32[4, 4]>,
                        %like: !graph.tensor<i1[n]>) -> !graph.tensor<f32[4, 4]> {
  %y = graph.loop "t" to n carry(%first : <f32[2, 4]>) -> <f32[2, 4]> (%h: !graph.tensor<f32[2, 4]>) {
    %0 = graph.matmul %h, %w : <f32[2, 4]>, <f32[4, 4]> -> <f32[2, 4]>
    graph.yield %0 : <f32[2, 4]>
  }
  %g = graph.gradient %y : <f32[2, 4]> by %w : <f32[4, 4]>
  return %g : !graph.tensor<f32[4, 4]>
}
