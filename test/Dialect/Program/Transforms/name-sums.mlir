// RUN: dlc-opt %s --convert-graph-to-kernel --program-name-sums | dlc-opt | FileCheck %s
// RUN: dlc-check %s --cpu=native
// RUN: dlc-check %s --gpu=sm_80

// CHECK: program.let [[ALL:.*]] = n0 + n1 + n10 + n2
// CHECK: program.let [[NINE:.*]] = [[ALL]] - n10 - n9
// CHECK: program.let [[TEN:.*]] = [[ALL]] - n10
// CHECK: kernel.store %{{.*}}[{{.*}}[[TEN]]
func.func @main(%x0: !graph.tensor<f32[2, n0]>, %x1: !graph.tensor<f32[2, n1]>,
                %x2: !graph.tensor<f32[2, n2]>, %x3: !graph.tensor<f32[2, n3]>,
                %x4: !graph.tensor<f32[2, n4]>, %x5: !graph.tensor<f32[2, n5]>,
                %x6: !graph.tensor<f32[2, n6]>, %x7: !graph.tensor<f32[2, n7]>,
                %x8: !graph.tensor<f32[2, n8]>, %x9: !graph.tensor<f32[2, n9]>,
                %x10: !graph.tensor<f32[2, n10]>)
    -> !graph.tensor<f32[2, n0 + n1 + n2 + n3 + n4 + n5 + n6 + n7 + n8 + n9 + n10]>
    attributes {test.sizes = [{n0 = 0, n1 = 2, n2 = 4, n3 = 1, n4 = 3, n5 = 0, n6 = 2, n7 = 4, n8 = 1, n9 = 3, n10 = 0}]} {
  %0 = graph.concat %x0, %x1, %x2, %x3, %x4, %x5, %x6, %x7, %x8, %x9, %x10 axis 1
      : <f32[2, n0]>, <f32[2, n1]>, <f32[2, n2]>, <f32[2, n3]>, <f32[2, n4]>, <f32[2, n5]>,
        <f32[2, n6]>, <f32[2, n7]>, <f32[2, n8]>, <f32[2, n9]>, <f32[2, n10]>
      -> <f32[2, n0 + n1 + n2 + n3 + n4 + n5 + n6 + n7 + n8 + n9 + n10]>
  return %0 : !graph.tensor<f32[2, n0 + n1 + n2 + n3 + n4 + n5 + n6 + n7 + n8 + n9 + n10]>
}
