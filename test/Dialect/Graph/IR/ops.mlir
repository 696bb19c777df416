// RUN: dlc-opt %s | dlc-opt | FileCheck %s
// RUN: dlc-opt %s --mlir-print-op-generic | dlc-opt | FileCheck %s

// Formulas print in one form, however they were written.
// CHECK-LABEL: @formulas
// CHECK-SAME: <f32[a * a + 2 * a + 1, (h + 3) / 4, a - 2 * (a / 2)]>
// CHECK-SAME: <ui8["two words", "d0", min(a, 512), a, broadcast(a, b), 0]>
func.func private @formulas(
    !graph.tensor<f32[(a + 1) * (1 + a), ((h + 1) / 2 + 1) / 2, a - a / 2 * 2]>,
    !graph.tensor<ui8["two words", "d0", min(512, a), max(a, a - 1),
                      broadcast(b, a, 1, b), a - a]>)

// CHECK-LABEL: @sources
func.func @sources() {
  // CHECK: graph.constant <f32[2, 1]> array<f32: 1.0{{.*}}, 2.0{{.*}}>
  %0 = graph.constant <f32[2, 1]> array<f32: 1.0, 2.0>
  // CHECK: graph.constant <i1[2]> array<i1: true, false>
  %1 = graph.constant <i1[2]> array<i1: true, false>
  // CHECK: graph.constant <ui8[]> array<ui8: 255>
  %2 = graph.constant <ui8[]> array<ui8: 255>
  // CHECK: graph.sizes [n, 2 * n] : <i64[2]>
  %3 = graph.sizes [n, n * 2] : <i64[2]>
  // CHECK: graph.iota : <i64[n]>
  %4 = graph.iota : <i64[n]>
  // CHECK: graph.assert le n, 512, "too long"
  graph.assert le n, 512, "too long"
  return
}

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: !graph.tensor<f32[n]>) {
  // CHECK: graph.elementwise add %{{.*}}, %{{.*}} : <f32[n]>{{$}}
  %0 = graph.elementwise add %x, %x : <f32[n]>
  // CHECK: graph.elementwise lt %{{.*}} : <f32[n]>, <f32[n]> -> <i1[n]>
  %1 = graph.elementwise lt %x, %0 : <f32[n]>, <f32[n]> -> <i1[n]>
  return
}

// CHECK-LABEL: @movement
func.func @movement(%x: !graph.tensor<f32[n, 6]>, %i: !graph.tensor<i64[k, 2]>,
                    %zero: !graph.tensor<f32[]>) {
  // CHECK: graph.reshape %{{.*}} : <f32[n, 6]> -> <f32[2 * n, 1, 3]>
  %0 = graph.reshape %x : <f32[n, 6]> -> <f32[2 * n, 1, 3]>
  // CHECK: graph.broadcast %{{.*}} -> <f32[2 * n, 5, 3]>
  %1 = graph.broadcast %0 : <f32[2 * n, 1, 3]> -> <f32[2 * n, 5, 3]>
  // CHECK: graph.transpose %{{.*}} [1, 0]
  %2 = graph.transpose %x [1, 0] : <f32[n, 6]> -> <f32[6, n]>
  // CHECK: graph.slice %{{.*}} starts [n - 1, 1] steps [-1, 2]
  %3 = graph.slice %x starts [n - 1, 1] steps [-1, 2] : <f32[n, 6]> -> <f32[n, 3]>
  // CHECK: graph.pad %{{.*}} with %{{.*}} low [1, 0]
  %4 = graph.pad %x with %zero low [1, 0] : <f32[n, 6]>, <f32[]> -> <f32[n + 3, 6]>
  // CHECK: graph.concat %{{.*}} axis 0 {{.*}} -> <f32[2 * n + 3, 6]>
  %5 = graph.concat %x, %4 axis 0 : <f32[n, 6]>, <f32[n + 3, 6]> -> <f32[2 * n + 3, 6]>
  // CHECK: graph.gather %{{.*}}[%{{.*}}] axis 0 {{.*}} -> <f32[k, 2, 6]>
  %6 = graph.gather %x[%i] axis 0 : <f32[n, 6]>, <i64[k, 2]> -> <f32[k, 2, 6]>
  return
}

// CHECK-LABEL: @reductions
func.func @reductions(%x: !graph.tensor<f32[n, w, 4]>, %f: !graph.tensor<f32[3, 2, 6]>,
                      %b: !graph.tensor<f32[n, 4, 7]>) {
  // CHECK: graph.reduce sum %{{.*}} axes [0, 2]
  %0 = graph.reduce sum %x axes [0, 2] : <f32[n, w, 4]> -> <f32[1, w, 1]>
  // CHECK: graph.pool max %{{.*}} window [2] strides [2] dilations [1]
  %1 = graph.pool max %x window [2] strides [2] dilations [1]
      : <f32[n, w, 4]> -> <f32[n, w / 2, 4]>
  // CHECK: graph.softmax %{{.*}} axis 1
  %2 = graph.softmax %x axis 1 : <f32[n, w, 4]>
  // CHECK: graph.normalize %{{.*}} axis 2 epsilon 1.0{{0*}}e-05
  %3 = graph.normalize %x axis 2 epsilon 1.0e-5 : <f32[n, w, 4]>
  // CHECK: graph.matmul %{{.*}} -> <f32[n, w, 7]>
  %4 = graph.matmul %x, %b : <f32[n, w, 4]>, <f32[n, 4, 7]> -> <f32[n, w, 7]>
  // CHECK: graph.conv %{{.*}} strides [1] dilations [2] groups 2
  %5 = graph.conv %x, %f strides [1] dilations [2] groups 2
      : <f32[n, w, 4]>, <f32[3, 2, 6]> -> <f32[n, w - 4, 6]>
  return
}

// CHECK-LABEL: @indexed
func.func @indexed(%x: !graph.tensor<f32[9]>, %y: !graph.tensor<f32[2]>,
                   %at: !graph.tensor<i64[2]>) {
  // CHECK: graph.scatter max %arg1 into %arg0[%arg2] axis 0 : <f32[2]>, <f32[9]>, <i64[2]>
  %0 = graph.scatter max %y into %x[%at] axis 0 : <f32[2]>, <f32[9]>, <i64[2]>
  // CHECK: graph.scan prod %arg0 axis 0 : <f32[9]>
  %1 = graph.scan prod %x axis 0 : <f32[9]>
  // CHECK: graph.sort %arg2 : <i64[2]> -> <i64[1]>
  %2 = graph.sort %at : <i64[2]> -> <i64[1]>
  // CHECK: graph.bind %arg2 as [count, ?start] : <i64[2]>
  graph.bind %at as [count, ?start] : <i64[2]>
  return
}
