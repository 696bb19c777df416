// RUN: dlc-opt %s --graph-tie-state=fp16-cache --graph-skip-logits --cse | FileCheck %s

// CHECK: func.func @main(%[[X:.*]]: !graph.tensor<f32[1, n, 4]>, %{{.*}}: !graph.tensor<f16[1, past, 4]>,
// CHECK: graph.concat {{.*}} -> <f16[1, n + past, 4]>
// CHECK: %[[LAST:.*]] = graph.slice %[[X]] starts [0, min("dlc.skipped", n), 0]
// CHECK-NEXT: graph.matmul %[[LAST]], {{.*}} -> <f32[1, n - min("dlc.skipped", n), 9]>
// CHECK-NEXT: graph.elementwise tanh
func.func @main(%x: !graph.tensor<f32[1, n, 4]>, %k: !graph.tensor<f32[1, past, 4]>, %w: !graph.tensor<f32[1, 4, 9]>)
    -> (!graph.tensor<f32[1, n, 9]> {graph.name = "logits"}, !graph.tensor<f32[1, n + past, 4]>) {
  %0 = graph.concat %k, %x axis 1 : <f32[1, past, 4]>, <f32[1, n, 4]> -> <f32[1, n + past, 4]>
  %1 = graph.matmul %x, %w : <f32[1, n, 4]>, <f32[1, 4, 9]> -> <f32[1, n, 9]>
  %2 = graph.elementwise tanh %1 : <f32[1, n, 9]>
  return %2, %0 : !graph.tensor<f32[1, n, 9]>, !graph.tensor<f32[1, n + past, 4]>
}
