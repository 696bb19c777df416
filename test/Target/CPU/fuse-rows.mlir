// RUN: dlc-opt %s --convert-graph-to-kernel --program-fuse-consumers --cpu-fuse-rows | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK-LABEL: program.entry "three_passes"
// CHECK-COUNT-1: program.launch
// CHECK-NEXT: }
func.func @three_passes(%x: !graph.tensor<f32[n, k]>) -> !graph.tensor<f32[n, k]>
    attributes {test.sizes = [{n = 0, k = 5}, {n = 3, k = 1}, {n = 70, k = 83}]} {
  %peak = graph.reduce max %x axes [1] : <f32[n, k]> -> <f32[n, 1]>
  %peaks = graph.broadcast %peak : <f32[n, 1]> -> <f32[n, k]>
  %low = graph.elementwise sub %x, %peaks : <f32[n, k]>
  %sum = graph.reduce sum %low axes [1] : <f32[n, k]> -> <f32[n, 1]>
  %sums = graph.broadcast %sum : <f32[n, 1]> -> <f32[n, k]>
  %y = graph.elementwise mul %x, %sums : <f32[n, k]>
  return %y : !graph.tensor<f32[n, k]>
}

// Each row needs the results of all the others.
// CHECK-LABEL: program.entry "other_rows"
// CHECK-COUNT-2: program.launch
func.func @other_rows(%x: !graph.tensor<f32[40, 40]>) -> !graph.tensor<f32[40, 40]> {
  %sum = graph.reduce sum %x axes [1] : <f32[40, 40]> -> <f32[40, 1]>
  %row = graph.reshape %sum : <f32[40, 1]> -> <f32[1, 40]>
  %rows = graph.broadcast %row : <f32[1, 40]> -> <f32[40, 40]>
  %y = graph.elementwise mul %x, %rows : <f32[40, 40]>
  return %y : !graph.tensor<f32[40, 40]>
}

// CHECK-LABEL: program.entry "short_rows"
// CHECK-COUNT-2: program.launch
func.func @short_rows(%x: !graph.tensor<f32[40, 3]>) -> !graph.tensor<f32[40, 3]> {
  %sum = graph.reduce sum %x axes [1] : <f32[40, 3]> -> <f32[40, 1]>
  %sums = graph.broadcast %sum : <f32[40, 1]> -> <f32[40, 3]>
  %y = graph.elementwise mul %x, %sums : <f32[40, 3]>
  return %y : !graph.tensor<f32[40, 3]>
}

// CHECK-LABEL: program.entry "range"
func.func @range(%x: !graph.tensor<f32[n, k]>) -> !graph.tensor<f32[1, 1]>
    attributes {test.sizes = [{n = 1, k = 1}, {n = 300, k = 611}]} {
  %low = graph.reduce min %x axes [0, 1] : <f32[n, k]> -> <f32[1, 1]>
  %high = graph.reduce max %x axes [0, 1] : <f32[n, k]> -> <f32[1, 1]>
  %y = graph.elementwise sub %high, %low : <f32[1, 1]>
  return %y : !graph.tensor<f32[1, 1]>
}
