// RUN: dlc-check %s --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1

func.func @floats(%x: !graph.tensor<f32[m, n]> {test.special})
    -> (!graph.tensor<f32[m, 1]>, !graph.tensor<f32[1, n]>, !graph.tensor<f32[m, 1]>,
        !graph.tensor<f32[1, n]>)
    attributes {test.sizes = [{m = 0, n = 3}, {m = 3, n = 0}, {m = 40, n = 5},
                              {m = 3, n = 131}]} {
  %0 = graph.reduce sum %x axes [1] : <f32[m, n]> -> <f32[m, 1]>
  %1 = graph.reduce max %x axes [0] : <f32[m, n]> -> <f32[1, n]>
  %2 = graph.reduce min %x axes [1] : <f32[m, n]> -> <f32[m, 1]>
  %3 = graph.reduce prod %x axes [0] : <f32[m, n]> -> <f32[1, n]>
  return %0, %1, %2, %3
      : !graph.tensor<f32[m, 1]>, !graph.tensor<f32[1, n]>, !graph.tensor<f32[m, 1]>, !graph.tensor<f32[1, n]>
}

func.func @integers(%x: !graph.tensor<i8[5, 7, 37]>, %y: !graph.tensor<i1[9, 20]> {test.range = array<i64: 0, 9>})
    -> (!graph.tensor<i8[1, 7, 1]>, !graph.tensor<ui8[5, 7, 1]>, !graph.tensor<i1[9, 1]>) {
  %0 = graph.reduce sum %x axes [0, 2] : <i8[5, 7, 37]> -> <i8[1, 7, 1]>
  %1 = graph.elementwise cast %x : <i8[5, 7, 37]> -> <ui8[5, 7, 37]>
  %2 = graph.reduce max %1 axes [2] : <ui8[5, 7, 37]> -> <ui8[5, 7, 1]>
  %3 = graph.reduce min %y axes [1] : <i1[9, 20]> -> <i1[9, 1]>
  return %0, %2, %3 : !graph.tensor<i8[1, 7, 1]>, !graph.tensor<ui8[5, 7, 1]>, !graph.tensor<i1[9, 1]>
}

// One running sum in single precision would be wrong in the third digit.
func.func @long_sum(%x: !graph.tensor<f32[n, 16]> {test.range = array<i64: 1, 2>})
    -> !graph.tensor<f32[1, 16]> attributes {test.sizes = [{n = 1000003}]} {
  %0 = graph.reduce sum %x axes [0] : <f32[n, 16]> -> <f32[1, 16]>
  return %0 : !graph.tensor<f32[1, 16]>
}

func.func @softmax(%x: !graph.tensor<f32[m, n]> {test.special, test.range = array<i64: -200, 200>})
    -> (!graph.tensor<f32[m, n]>, !graph.tensor<f32[m, n]>)
    attributes {test.sizes = [{m = 1, n = 1}, {m = 33, n = 4}, {m = 5, n = 70}]} {
  %0 = graph.softmax %x axis 0 : <f32[m, n]>
  %1 = graph.softmax %x axis 1 : <f32[m, n]>
  return %0, %1 : !graph.tensor<f32[m, n]>, !graph.tensor<f32[m, n]>
}

// The mean is far larger than the spread.
func.func @normalize(%x: !graph.tensor<f32[20, 100]> {test.range = array<i64: 48, 52>})
    -> (!graph.tensor<f32[20, 100]>, !graph.tensor<f32[20, 100]>) {
  %0 = graph.normalize %x axis 0 epsilon 1.0e-5 : <f32[20, 100]>
  %1 = graph.normalize %x axis 1 epsilon 1.0e-5 : <f32[20, 100]>
  return %0, %1 : !graph.tensor<f32[20, 100]>, !graph.tensor<f32[20, 100]>
}

// A function of pairs takes the register tile, whichever operand comes first.
func.func @pairs(%a: !graph.tensor<f32[n, 1, d]>, %b: !graph.tensor<f32[1, m, d]>)
    -> (!graph.tensor<f32[n, m, 1]>, !graph.tensor<f32[n, m, 1]>)
    attributes {test.sizes = [{n = 1, m = 1, d = 1}, {n = 2, m = 70, d = 19},
                              {n = 13, m = 5, d = 1100}, {n = 3, m = 2, d = 0}]} {
  %x = graph.broadcast %a : <f32[n, 1, d]> -> <f32[n, m, d]>
  %y = graph.broadcast %b : <f32[1, m, d]> -> <f32[n, m, d]>
  %0 = graph.elementwise sub %y, %x : <f32[n, m, d]>
  %1 = graph.elementwise mul %0, %0 : <f32[n, m, d]>
  %2 = graph.reduce sum %1 axes [2] : <f32[n, m, d]> -> <f32[n, m, 1]>
  %3 = graph.elementwise sigmoid %0 : <f32[n, m, d]>
  %4 = graph.reduce sum %3 axes [2] : <f32[n, m, d]> -> <f32[n, m, 1]>
  return %2, %4 : !graph.tensor<f32[n, m, 1]>, !graph.tensor<f32[n, m, 1]>
}

// Blocks of columns go down the axis together, and the last is cut short.
func.func @scan_across_columns(%x: !graph.tensor<f32[2, m, 3, n]>) -> !graph.tensor<f32[2, m, 3, n]>
    attributes {test.sizes = [{m = 5, n = 0}, {m = 1, n = 256}, {m = 7, n = 531}]} {
  %0 = graph.scan sum %x axis 1 : <f32[2, m, 3, n]>
  return %0 : !graph.tensor<f32[2, m, 3, n]>
}
