// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel --program-fuse-consumers | FileCheck %s

// Two results, and a copy that becomes an update in place.
// CHECK-LABEL: program.entry "in_place"
// CHECK-NOT: program.alloc
// CHECK: program.launch @matmul
// CHECK-NOT: program.launch
// CHECK: kernel.dot
// CHECK: kernel.load %[[SUM:.*]][4 * d0 + d1]
// CHECK: kernel.store %{{.*}}, %[[SUM]][4 * d0 + d1]
func.func @in_place(%a: !graph.tensor<f32[2, 8]>, %b: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[2, 4]> {
  %sum = graph.variable "sum" <f32[2, 4]>
  %y = graph.matmul %a, %b : <f32[2, 8]>, <f32[8, 4]> -> <f32[2, 4]>
  %next = graph.elementwise add %sum, %y : <f32[2, 4]>
  graph.assign %next to %sum : <f32[2, 4]>
  return %y : !graph.tensor<f32[2, 4]>
}

// -----

// Other iterations still need the old elements.
// CHECK-LABEL: program.entry "shifted"
// CHECK: program.launch @slice
// CHECK: program.launch @copy
func.func @shifted() {
  %x = graph.variable "x" <f32[4, 8]>
  %next = graph.slice %x starts [3, 0] steps [-1, 1] : <f32[4, 8]> -> <f32[4, 8]>
  graph.assign %next to %x : <f32[4, 8]>
  return
}

// -----

// Columns of one matrix are apart.
// CHECK-LABEL: program.entry "columns"
// CHECK: program.launch
// CHECK-NOT: program.launch
func.func @columns(%x: !graph.tensor<f32[n, 8]>) -> !graph.tensor<f32[n, 16]> {
  %a = graph.elementwise exp %x : <f32[n, 8]>
  %b = graph.elementwise neg %x : <f32[n, 8]>
  %y = graph.concat %a, %b axis 1 : <f32[n, 8]>, <f32[n, 8]> -> <f32[n, 16]>
  return %y : !graph.tensor<f32[n, 16]>
}

// -----

// CHECK-LABEL: program.entry "checked"
// CHECK: program.bind
// CHECK: program.launch @copy
func.func @checked(%x: !graph.tensor<i64[1]>) {
  %kept = graph.variable "kept" <i64[1]>
  %y = graph.elementwise neg %x : <i64[1]>
  graph.bind %y as [size] : <i64[1]>
  graph.assign %y to %kept : <i64[1]>
  return
}
