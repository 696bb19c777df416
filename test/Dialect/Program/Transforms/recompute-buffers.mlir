// RUN: dlc-opt %s --convert-graph-to-kernel --program-recompute-buffers=least-peak-bytes=0 \
// RUN:   --program-fuse-consumers | FileCheck %s
// RUN: dlc-opt %s --convert-graph-to-kernel --program-recompute-buffers | FileCheck %s --check-prefix=SMALL

// SMALL-NOT: program.recomputes

// CHECK-LABEL: program.entry "from_input"
// CHECK: program.launch @elementwise{{.*}}(%arg0, %[[FIRST:[0-9]+]])
// CHECK: program.launch @elementwise{{.*}}(%arg0, %[[SECOND:[0-9]+]]) {program.recomputes}
// CHECK-NEXT: program.launch @matmul{{.*}}%[[SECOND]]
func.func @from_input(%x: !graph.tensor<f32[8, 8]>, %w: !graph.tensor<f32[8, 64]>,
                      %v: !graph.tensor<f32[64, 8]>) -> !graph.tensor<f32[8, 8]> {
  %h = graph.elementwise tanh %x : <f32[8, 8]>
  %0 = graph.matmul %h, %x : <f32[8, 8]>, <f32[8, 8]> -> <f32[8, 8]>
  %1 = graph.matmul %0, %w : <f32[8, 8]>, <f32[8, 64]> -> <f32[8, 64]>
  %2 = graph.matmul %1, %v : <f32[8, 64]>, <f32[64, 8]> -> <f32[8, 8]>
  %3 = graph.matmul %2, %h : <f32[8, 8]>, <f32[8, 8]> -> <f32[8, 8]>
  return %3 : !graph.tensor<f32[8, 8]>
}

// CHECK-LABEL: program.entry "from_product"
// CHECK-NOT: program.recomputes
func.func @from_product(%x: !graph.tensor<f32[8, 8]>, %w: !graph.tensor<f32[8, 64]>,
                        %v: !graph.tensor<f32[64, 8]>) -> !graph.tensor<f32[8, 8]> {
  %h = graph.matmul %x, %x : <f32[8, 8]>, <f32[8, 8]> -> <f32[8, 8]>
  %0 = graph.matmul %h, %x : <f32[8, 8]>, <f32[8, 8]> -> <f32[8, 8]>
  %1 = graph.matmul %0, %w : <f32[8, 8]>, <f32[8, 64]> -> <f32[8, 64]>
  %2 = graph.matmul %1, %v : <f32[8, 64]>, <f32[64, 8]> -> <f32[8, 8]>
  %3 = graph.matmul %2, %h : <f32[8, 8]>, <f32[8, 8]> -> <f32[8, 8]>
  return %3 : !graph.tensor<f32[8, 8]>
}
