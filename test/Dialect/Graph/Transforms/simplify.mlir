// RUN: dlc-opt %s --graph-simplify | FileCheck %s
// RUN: dlc-check %s --cpu=native

// CHECK-LABEL: @sink_broadcast
// CHECK: %[[SMALL:.*]] = graph.elementwise exp %arg0 : <f32[1, 4]>
// CHECK: graph.broadcast %[[SMALL]]
func.func @sink_broadcast(%x: !graph.tensor<f32[1, 4]>) -> !graph.tensor<f32[9, 4]> {
  %0 = graph.broadcast %x : <f32[1, 4]> -> <f32[9, 4]>
  %1 = graph.elementwise exp %0 : <f32[9, 4]>
  return %1 : !graph.tensor<f32[9, 4]>
}

// Adding zero stays, since it turns -0 into 0.
// CHECK-LABEL: @neutral
// CHECK-NOT: mul
// CHECK: graph.elementwise add %arg0
func.func @neutral(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %one = graph.constant <f32[2]> array<f32: 1.0, 1.0>
  %zero = graph.constant <f32[2]> array<f32: 0.0, 0.0>
  %0 = graph.elementwise mul %one, %x : <f32[2]>
  %1 = graph.elementwise add %0, %zero : <f32[2]>
  return %1 : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @powers
// CHECK-COUNT-2: graph.elementwise mul
// CHECK: graph.elementwise sqrt
// CHECK-NOT: pow
func.func @powers(%x: !graph.tensor<f32[200]> {test.special})
    -> (!graph.tensor<f32[200]>, !graph.tensor<f32[200]>) {
  %three = graph.constant <f32[1]> array<f32: 3.0>
  %half = graph.constant <f32[1]> array<f32: 0.5>
  %0 = graph.broadcast %three : <f32[1]> -> <f32[200]>
  %1 = graph.broadcast %half : <f32[1]> -> <f32[200]>
  %2 = graph.elementwise pow %x, %0 : <f32[200]>
  %3 = graph.elementwise pow %x, %1 : <f32[200]>
  return %2, %3 : !graph.tensor<f32[200]>, !graph.tensor<f32[200]>
}

// CHECK-LABEL: @constant_index
// CHECK: graph.assert le 2, n, "an index is out of range"
// CHECK: graph.slice %arg0 starts [n - 2, 0]
func.func @constant_index(%x: !graph.tensor<f32[n, 4]>) -> !graph.tensor<f32[4]>
    attributes {test.sizes = [{n = 5}]} {
  %i = graph.constant <i64[]> array<i64: -2>
  %0 = graph.gather %x[%i] axis 0 : <f32[n, 4]>, <i64[]> -> <f32[4]>
  return %0 : !graph.tensor<f32[4]>
}

// Only pads with one filler merge.
// CHECK-LABEL: @pads
// CHECK: %[[MERGED:.*]] = graph.pad %arg0 with %arg1 low [3]
// CHECK: graph.pad %[[MERGED]] with %arg2 low [1]
func.func @pads(%x: !graph.tensor<f32[2]>, %a: !graph.tensor<f32[]>, %b: !graph.tensor<f32[]>)
    -> !graph.tensor<f32[7]> {
  %0 = graph.pad %x with %a low [1] : <f32[2]>, <f32[]> -> <f32[4]>
  %1 = graph.pad %0 with %a low [2] : <f32[4]>, <f32[]> -> <f32[6]>
  %2 = graph.pad %1 with %b low [1] : <f32[6]>, <f32[]> -> <f32[7]>
  return %2 : !graph.tensor<f32[7]>
}

// CHECK-LABEL: @scales
// CHECK: graph.constant <f32[]> array<f32: 2.5{{0*}}e-01>
// CHECK: %[[Q:.*]] = graph.elementwise mul %arg0
// CHECK: graph.matmul %[[Q]], %arg1
func.func @scales(%q: !graph.tensor<f32[3, 3]>, %k: !graph.tensor<f32[3, 3]>)
    -> !graph.tensor<f32[3, 3]> {
  %half = graph.constant <f32[1, 1]> array<f32: 0.5>
  %0 = graph.broadcast %half : <f32[1, 1]> -> <f32[3, 3]>
  %1 = graph.elementwise mul %q, %0 : <f32[3, 3]>
  %2 = graph.elementwise mul %k, %0 : <f32[3, 3]>
  %3 = graph.matmul %1, %2 : <f32[3, 3]>, <f32[3, 3]> -> <f32[3, 3]>
  return %3 : !graph.tensor<f32[3, 3]>
}

// CHECK-LABEL: @transposed_splat
// CHECK-NOT: graph.transpose
// CHECK: graph.broadcast {{.*}} -> <f32[3, 2]>
func.func @transposed_splat(%x: !graph.tensor<f32[1, 1]>) -> !graph.tensor<f32[3, 2]> {
  %0 = graph.broadcast %x : <f32[1, 1]> -> <f32[2, 3]>
  %1 = graph.transpose %0 [1, 0] : <f32[2, 3]> -> <f32[3, 2]>
  return %1 : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @reduce_flattened
// CHECK-NEXT: graph.reduce max %arg0 axes [0, 1]
func.func @reduce_flattened(%x: !graph.tensor<f32[3, 4]>) -> !graph.tensor<f32[1]> {
  %0 = graph.reshape %x : <f32[3, 4]> -> <f32[12]>
  %1 = graph.reduce max %0 axes [0] : <f32[12]> -> <f32[1]>
  return %1 : !graph.tensor<f32[1]>
}

// CHECK-LABEL: @growing_concat
// CHECK-NEXT: %[[TWO:.*]] = graph.concat %arg0, %arg1
// CHECK-NEXT: %[[THREE:.*]] = graph.concat %[[TWO]], %arg2
// CHECK-NEXT: graph.concat %[[THREE]], %arg0
func.func @growing_concat(%a: !graph.tensor<f32[1]>, %b: !graph.tensor<f32[2]>, %c: !graph.tensor<f32[3]>)
    -> (!graph.tensor<f32[3]>, !graph.tensor<f32[6]>, !graph.tensor<f32[7]>) {
  %0 = graph.concat %a, %b axis 0 : <f32[1]>, <f32[2]> -> <f32[3]>
  %1 = graph.concat %a, %b, %c axis 0 : <f32[1]>, <f32[2]>, <f32[3]> -> <f32[6]>
  %2 = graph.concat %a, %b, %c, %a axis 0 : <f32[1]>, <f32[2]>, <f32[3]>, <f32[1]> -> <f32[7]>
  return %0, %1, %2 : !graph.tensor<f32[3]>, !graph.tensor<f32[6]>, !graph.tensor<f32[7]>
}

// CHECK-LABEL: @rows_then_columns
// CHECK: graph.gather %arg0[%{{.*}}, %{{.*}}] axis 0
// CHECK-NOT: graph.gather
func.func @rows_then_columns(%x: !graph.tensor<f32[4, 5]>) -> !graph.tensor<f32[3, 2]> {
  %rows = graph.constant <i64[3]> array<i64: 3, 0, -2>
  %columns = graph.constant <i64[2]> array<i64: 4, 1>
  %0 = graph.gather %x[%rows] axis 0 : <f32[4, 5]>, <i64[3]> -> <f32[3, 5]>
  %1 = graph.gather %0[%columns] axis 1 : <f32[3, 5]>, <i64[2]> -> <f32[3, 2]>
  return %1 : !graph.tensor<f32[3, 2]>
}
