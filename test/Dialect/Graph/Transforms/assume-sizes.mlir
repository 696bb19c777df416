// RUN: dlc-opt %s --graph-assume-sizes | FileCheck %s

// CHECK: sym.typical_sizes = {h = 256 : i64, n = 1 : i64, start = 0 : i64, w = 640 : i64}
module attributes {sym.typical_sizes = {w = 640}} {
  func.func @main(%x: !graph.tensor<f32[n, h, w, 3]>, %f: !graph.tensor<f32[1, 1, 3, 8]>)
      -> !graph.tensor<f32[n, h, w, 8]> {
    %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] groups 1
        : <f32[n, h, w, 3]>, <f32[1, 1, 3, 8]> -> <f32[n, h, w, 8]>
    return %0 : !graph.tensor<f32[n, h, w, 8]>
  }

  func.func @slice(%x: !graph.tensor<f32[500]>) -> !graph.tensor<f32[max(0, ?end - ?start)]> {
    %0 = graph.slice %x starts [?start] steps [1] : <f32[500]> -> <f32[max(0, ?end - ?start)]>
    return %0 : !graph.tensor<f32[max(0, ?end - ?start)]>
  }

  // No start would make this one seem longer.
  func.func @remainder(%x: !graph.tensor<f32[?size]>) -> !graph.tensor<f32[?size - 2 * (?size / 2)]> {
    %0 = graph.slice %x starts [2 * (?size / 2)] steps [1] : <f32[?size]> -> <f32[?size - 2 * (?size / 2)]>
    return %0 : !graph.tensor<f32[?size - 2 * (?size / 2)]>
  }
}
