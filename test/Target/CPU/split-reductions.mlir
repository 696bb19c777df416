// RUN: dlc-opt %s --convert-graph-to-kernel --cpu-split-reductions | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK-LABEL: program.entry "few_results"
// CHECK: %[[PARTS:.*]] = program.alloc
// CHECK-NEXT: program.launch @{{.*}}(%arg0, %[[PARTS]])
// CHECK-NEXT: program.launch @{{.*}}(%arg1, %[[PARTS]])
func.func @few_results(%x: !graph.tensor<f32[n, 20, 20, 32]>) -> !graph.tensor<f32[1, 1, 1, 32]>
    attributes {test.sizes = [{n = 0}, {n = 3}, {n = 70}]} {
  %y = graph.reduce sum %x axes [0, 1, 2] : <f32[n, 20, 20, 32]> -> <f32[1, 1, 1, 32]>
  return %y : !graph.tensor<f32[1, 1, 1, 32]>
}

// CHECK-LABEL: program.entry "many_results"
// CHECK-NEXT: program.launch
// CHECK-NEXT: }
func.func @many_results(%x: !graph.tensor<f32[20, 20, 512]>) -> !graph.tensor<f32[1, 1, 512]> {
  %y = graph.reduce sum %x axes [0, 1] : <f32[20, 20, 512]> -> <f32[1, 1, 512]>
  return %y : !graph.tensor<f32[1, 1, 512]>
}

// CHECK-LABEL: program.entry "one_axis"
// CHECK-COUNT-2: program.launch
func.func @one_axis(%x: !graph.tensor<f32[100001]>) -> !graph.tensor<f32[1]> {
  %y = graph.reduce max %x axes [0] : <f32[100001]> -> <f32[1]>
  return %y : !graph.tensor<f32[1]>
}

// CHECK-LABEL: program.entry "whole_dynamic_tensor"
// CHECK-COUNT-2: program.launch
func.func @whole_dynamic_tensor(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[1]>
    attributes {test.sizes = [{n = 0}, {n = 3}, {n = 4097}, {n = 200000}]} {
  %y = graph.reduce max %x axes [0] : <f32[n]> -> <f32[1]>
  return %y : !graph.tensor<f32[1]>
}
