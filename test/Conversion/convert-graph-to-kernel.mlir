// RUN: dlc-opt %s --split-input-file --convert-graph-to-kernel \
// RUN:   | dlc-opt --split-input-file | FileCheck %s

// The epilogue has a diamond and a view, and the operand is read through one.
// CHECK-LABEL: program.entry "main" ["a", "input1"] -> ["output0"]
// CHECK-NEXT: program.launch @matmul
// CHECK-NEXT: }
// CHECK: kernel.for [d0 to n, d1 to 6]
// CHECK-NEXT: kernel.dot %arg0[n * d2 + d0], %arg1[d1 + 6 * d2] over [d2 to 4]
// CHECK-NEXT: math.exp
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: kernel.store %{{.*}}, %arg2[6 * d0 + d1]
func.func @main(%a: !graph.tensor<f32[4, n]> {graph.name = "a"}, %b: !graph.tensor<f32[4, 6]>)
    -> !graph.tensor<f32[n, 2, 3]> {
  %0 = graph.transpose %a [1, 0] : <f32[4, n]> -> <f32[n, 4]>
  %1 = graph.matmul %0, %b : <f32[n, 4]>, <f32[4, 6]> -> <f32[n, 6]>
  %2 = graph.reshape %1 : <f32[n, 6]> -> <f32[n, 2, 3]>
  %3 = graph.elementwise exp %2 : <f32[n, 2, 3]>
  %4 = graph.elementwise mul %3, %2 : <f32[n, 2, 3]>
  return %4 : !graph.tensor<f32[n, 2, 3]>
}

// -----

// The pieces are computed in the padded output, and nothing is copied.
// CHECK-LABEL: program.entry
// CHECK-NEXT: program.launch @elementwise(%arg0, %arg2)
// CHECK-NEXT: program.launch @elementwise_0(%arg0, %arg2)
// CHECK-NEXT: program.launch @border(%arg1, %arg2)
// CHECK-NEXT: }
// CHECK: kernel.store %{{.*}}[d0 + 1]
// CHECK: kernel.store %{{.*}}[n + d0 + 1]
func.func @main(%x: !graph.tensor<f32[n]>, %fill: !graph.tensor<f32[]>) -> !graph.tensor<f32[2 * n + 1]> {
  %0 = graph.elementwise neg %x : <f32[n]>
  %1 = graph.elementwise abs %x : <f32[n]>
  %2 = graph.concat %0, %1 axis 0 : <f32[n]>, <f32[n]> -> <f32[2 * n]>
  %3 = graph.pad %2 with %fill low [1] : <f32[2 * n]>, <f32[]> -> <f32[2 * n + 1]>
  return %3 : !graph.tensor<f32[2 * n + 1]>
}

// -----

// What a broadcast would repeat is stored, and what only the reduction reads is
// computed in it.
// CHECK-LABEL: program.entry
// CHECK-NEXT: %[[ROW:.*]] = program.alloc 8
// CHECK-NEXT: program.launch @elementwise(%arg1, %[[ROW]])
// CHECK-NEXT: program.launch @reduce(%arg0, %[[ROW]], %arg2)
// CHECK: kernel.reduce max
// CHECK: arith.subf
// CHECK-NEXT: kernel.yield
func.func @main(%x: !graph.tensor<f32[n, 8]>, %y: !graph.tensor<f32[1, 8]>) -> !graph.tensor<f32[n, 1]> {
  %0 = graph.elementwise exp %y : <f32[1, 8]>
  %1 = graph.broadcast %0 : <f32[1, 8]> -> <f32[n, 8]>
  %2 = graph.elementwise sub %x, %1 : <f32[n, 8]>
  %3 = graph.reduce max %2 axes [1] : <f32[n, 8]> -> <f32[n, 1]>
  return %3 : !graph.tensor<f32[n, 1]>
}

// -----

// CHECK-LABEL: program.entry
// CHECK: program.launch @copy(%arg1, %arg2)
// CHECK-NEXT: program.for "t" to n {
// CHECK-NEXT: program.launch @elementwise
// CHECK-NEXT: program.launch @copy
// CHECK: kernel.func @elementwise
// CHECK: kernel.load %arg1[t]
// CHECK: kernel.store %{{.*}}[t]
func.func @main(%x: !graph.tensor<f32[n]>, %zero: !graph.tensor<f32[1]>)
    -> (!graph.tensor<f32[1]>, !graph.tensor<f32[n, 1]>) {
  %total, %sums = graph.loop "t" to n carry(%zero : <f32[1]>)
      -> <f32[1]>, <f32[n, 1]> (%sum: !graph.tensor<f32[1]>) {
    %0 = graph.slice %x starts [t] steps [1] : <f32[n]> -> <f32[1]>
    %1 = graph.elementwise add %sum, %0 : <f32[1]>
    graph.yield %1, %1 : <f32[1]>, <f32[1]>
  }
  return %total, %sums : !graph.tensor<f32[1]>, !graph.tensor<f32[n, 1]>
}

// -----

// The sides of a branch compute its result in place, through the reshapes.
// CHECK-LABEL: program.entry
// CHECK-NEXT: program.for "t" to min(c, 1) {
// CHECK-NEXT: program.launch @elementwise(%arg0, %arg2)
// CHECK-NEXT: }
// CHECK-NEXT: program.for "t" to -min(c, 1) + 1 {
// CHECK-NEXT: program.launch @elementwise_0(%arg0, %arg2)
// CHECK-NEXT: }
// CHECK-NEXT: }
func.func @main(%x: !graph.tensor<f32[2, 4]>, %unused: !graph.tensor<f32[c]>) -> !graph.tensor<f32[2, 4]> {
  %0 = graph.loop "t" to min(c, 1) -> <f32[min(c, 1), 2, 4]> () {
    %y = graph.elementwise exp %x : <f32[2, 4]>
    graph.yield %y : <f32[2, 4]>
  }
  %1 = graph.loop "t" to 1 - min(c, 1) -> <f32[1 - min(c, 1), 2, 4]> () {
    %y = graph.elementwise neg %x : <f32[2, 4]>
    graph.yield %y : <f32[2, 4]>
  }
  %2 = graph.reshape %0 : <f32[min(c, 1), 2, 4]> -> <f32[8 * min(c, 1)]>
  %3 = graph.reshape %1 : <f32[1 - min(c, 1), 2, 4]> -> <f32[8 - 8 * min(c, 1)]>
  %4 = graph.concat %2, %3 axis 0 : <f32[8 * min(c, 1)]>, <f32[8 - 8 * min(c, 1)]> -> <f32[8]>
  %5 = graph.reshape %4 : <f32[8]> -> <f32[2, 4]>
  return %5 : !graph.tensor<f32[2, 4]>
}
