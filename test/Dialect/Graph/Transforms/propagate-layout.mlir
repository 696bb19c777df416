// RUN: dlc-opt %s --graph-propagate-layout | FileCheck %s
// RUN: dlc-check %s --cpu=native

// Between the convolutions all is channels-last.
// CHECK-LABEL: @between_convolutions
// CHECK: graph.conv
// CHECK: graph.transpose %arg2 [0, 2, 1] : <f32[1, 4, 1]> -> <f32[1, 1, 4]>
// CHECK: graph.elementwise mul {{.*}} : <f32[1, 9, 4]>
// CHECK: graph.concat {{.*}} axis 2
// CHECK: graph.slice {{.*}} starts [0, 0, 2]
// CHECK: %[[Y:.*]] = graph.softmax {{.*}} axis 2
// CHECK: graph.conv %[[Y]]
func.func @between_convolutions(%x: !graph.tensor<f32[1, 9, 4]>,
                                %w: !graph.tensor<f32[1, 4, 4]>,
                                %scale: !graph.tensor<f32[1, 4, 1]>)
    -> !graph.tensor<f32[1, 9, 4]> {
  %0 = graph.conv %x, %w strides [1] dilations [1] groups 1
      : <f32[1, 9, 4]>, <f32[1, 4, 4]> -> <f32[1, 9, 4]>
  %1 = graph.transpose %0 [0, 2, 1] : <f32[1, 9, 4]> -> <f32[1, 4, 9]>
  %2 = graph.broadcast %scale : <f32[1, 4, 1]> -> <f32[1, 4, 9]>
  %3 = graph.elementwise mul %1, %2 : <f32[1, 4, 9]>
  %4 = graph.concat %3, %1 axis 1 : <f32[1, 4, 9]>, <f32[1, 4, 9]> -> <f32[1, 8, 9]>
  %5 = graph.slice %4 starts [0, 2, 0] steps [1, 1, 1] : <f32[1, 8, 9]> -> <f32[1, 4, 9]>
  %6 = graph.softmax %5 axis 1 : <f32[1, 4, 9]>
  %7 = graph.transpose %6 [0, 2, 1] : <f32[1, 4, 9]> -> <f32[1, 9, 4]>
  %8 = graph.conv %7, %w strides [1] dilations [1] groups 1
      : <f32[1, 9, 4]>, <f32[1, 4, 4]> -> <f32[1, 9, 4]>
  return %8 : !graph.tensor<f32[1, 9, 4]>
}

// Any other transpose moves only while no second one is needed.
// CHECK-LABEL: @only_if_free
// CHECK-NEXT: graph.elementwise neg %arg0 : <f32[2, 3]>
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.elementwise add {{.*}} : <f32[3, 2]>
func.func @only_if_free(%x: !graph.tensor<f32[2, 3]>, %y: !graph.tensor<f32[3, 2]>)
    -> !graph.tensor<f32[3, 2]> {
  %0 = graph.transpose %x [1, 0] : <f32[2, 3]> -> <f32[3, 2]>
  %1 = graph.elementwise neg %0 : <f32[3, 2]>
  %2 = graph.elementwise add %1, %y : <f32[3, 2]>
  return %2 : !graph.tensor<f32[3, 2]>
}

// With no window around, a pointwise convolution is a product in either layout.
// CHECK-LABEL: @pointwise
// CHECK-NOT: graph.conv
// CHECK: graph.matmul {{.*}} -> <f32[1, 1, 5, 9]>
func.func @pointwise(%x: !graph.tensor<f32[1, 4, 9]>, %w: !graph.tensor<f32[1, 4, 5]>)
    -> !graph.tensor<f32[1, 5, 9]> {
  %0 = graph.transpose %x [0, 2, 1] : <f32[1, 4, 9]> -> <f32[1, 9, 4]>
  %1 = graph.conv %0, %w strides [1] dilations [1] groups 1
      : <f32[1, 9, 4]>, <f32[1, 4, 5]> -> <f32[1, 9, 5]>
  %2 = graph.transpose %1 [0, 2, 1] : <f32[1, 9, 5]> -> <f32[1, 5, 9]>
  return %2 : !graph.tensor<f32[1, 5, 9]>
}

// A group norm, as PyTorch exports it, has a shift for each group.
// CHECK-LABEL: @group_norm
// CHECK-NOT: graph.{{transpose|normalize}}
// CHECK: graph.reduce sum {{.*}} axes [2] : <f32[n, 4, 5, 6]>
// CHECK-NOT: graph.{{transpose|normalize}}
// CHECK: return
func.func @group_norm(%x: !graph.tensor<f32[n, 5, 6, 6]>, %shift: !graph.tensor<f32[1, 2, 1]>)
    -> !graph.tensor<f32[n, 4, 5, 6]> attributes {test.sizes = [{n = 0}, {n = 3}]} {
  %0 = graph.pool max %x window [2, 2] strides [1, 1] dilations [1, 1] : <f32[n, 5, 6, 6]> -> <f32[n, 4, 5, 6]>
  %1 = graph.transpose %0 [0, 3, 1, 2] : <f32[n, 4, 5, 6]> -> <f32[n, 6, 4, 5]>
  %2 = graph.reshape %1 : <f32[n, 6, 4, 5]> -> <f32[n, 2, 60]>
  %3 = graph.normalize %2 axis 2 epsilon 1.0e-5 : <f32[n, 2, 60]>
  %4 = graph.broadcast %shift : <f32[1, 2, 1]> -> <f32[n, 2, 60]>
  %5 = graph.elementwise sub %4, %3 : <f32[n, 2, 60]>
  %6 = graph.reshape %5 : <f32[n, 2, 60]> -> <f32[n, 6, 4, 5]>
  %7 = graph.transpose %6 [0, 2, 3, 1] : <f32[n, 6, 4, 5]> -> <f32[n, 4, 5, 6]>
  return %7 : !graph.tensor<f32[n, 4, 5, 6]>
}
