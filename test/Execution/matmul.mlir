// RUN: dlc-check %s --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --random-schedules=1
// RUN: dlc-check %s --gpu=sm_80 --precision=fp16 --tolerance=2e-3 --random-schedules=2
// RUN: dlc-check %s --gpu=sm_90a --precision=fp16 --tolerance=2e-3 --random-schedules=4
// RUN: dlc-check %s --cpu=native --external-weights
// RUN: dlc-check %s --gpu=sm_90 --precision=tf32 --tolerance=2e-3 --external-weights --random-schedules=1

// Every size of leftover rows, with a short and with a long epilogue.
func.func @dynamic_rows(%a: !graph.tensor<f32[m, 40]>,
                        %b: !graph.tensor<f32[40, 100]> {test.constant},
                        %bias: !graph.tensor<f32[1, 100]> {test.constant})
    -> (!graph.tensor<f32[m, 100]>, !graph.tensor<f32[m, 100]>)
    attributes {test.sizes = [{m = 0}, {m = 1}, {m = 2}, {m = 3}, {m = 4}, {m = 5},
                              {m = 6}, {m = 7}, {m = 11}, {m = 1500}]} {
  %0 = graph.matmul %a, %b : <f32[m, 40]>, <f32[40, 100]> -> <f32[m, 100]>
  %1 = graph.broadcast %bias : <f32[1, 100]> -> <f32[m, 100]>
  %2 = graph.elementwise add %0, %1 : <f32[m, 100]>
  %3 = graph.elementwise neg %a : <f32[m, 40]>
  %4 = graph.matmul %3, %b : <f32[m, 40]>, <f32[40, 100]> -> <f32[m, 100]>
  %5 = graph.elementwise gelu %4 : <f32[m, 100]>
  return %2, %5 : !graph.tensor<f32[m, 100]>, !graph.tensor<f32[m, 100]>
}

func.func @all_dynamic(%a: !graph.tensor<f32[m, k]>, %b: !graph.tensor<f32[k, n]>)
    -> !graph.tensor<f32[m, n]>
    attributes {test.sizes = [{m = 3, k = 0, n = 5}, {m = 1, k = 1, n = 1},
                              {m = 13, k = 7, n = 65}, {m = 20, k = 5000, n = 127},
                              {m = 2, k = 3, n = 0}]} {
  %0 = graph.matmul %a, %b : <f32[m, k]>, <f32[k, n]> -> <f32[m, n]>
  return %0 : !graph.tensor<f32[m, n]>
}

func.func @blocks_of_depth(%a: !graph.tensor<f32[19, 4099]>,
                           %b: !graph.tensor<f32[4099, 70]> {test.constant})
    -> !graph.tensor<f32[19, 70]> {
  %0 = graph.matmul %a, %b : <f32[19, 4099]>, <f32[4099, 70]> -> <f32[19, 70]>
  return %0 : !graph.tensor<f32[19, 70]>
}

// The second product has one row, and runs its vectors along the depth.
func.func @transposed_batches(%a: !graph.tensor<f32[3, 37, 20]>,
                              %v: !graph.tensor<f32[3, 1, 20]>,
                              %b: !graph.tensor<f32[3, n, 20]>)
    -> (!graph.tensor<f32[3, 37, n]>, !graph.tensor<f32[3, 1, n]>)
    attributes {test.sizes = [{n = 1}, {n = 16}, {n = 83}]} {
  %0 = graph.transpose %b [0, 2, 1] : <f32[3, n, 20]> -> <f32[3, 20, n]>
  %1 = graph.matmul %a, %0 : <f32[3, 37, 20]>, <f32[3, 20, n]> -> <f32[3, 37, n]>
  %2 = graph.matmul %v, %0 : <f32[3, 1, 20]>, <f32[3, 20, n]> -> <f32[3, 1, n]>
  return %1, %2 : !graph.tensor<f32[3, 37, n]>, !graph.tensor<f32[3, 1, n]>
}

func.func @weights_times_vector(%w: !graph.tensor<f32[50, 33]> {test.constant},
                                %x: !graph.tensor<f32[33, 1]>)
    -> !graph.tensor<f32[50, 1]> {
  %0 = graph.matmul %w, %x : <f32[50, 33]>, <f32[33, 1]> -> <f32[50, 1]>
  return %0 : !graph.tensor<f32[50, 1]>
}

// Masked lanes must not let an infinity into their neighbours.
func.func @non_finite(%a: !graph.tensor<f32[9, 3]> {test.special},
                      %b: !graph.tensor<f32[3, 21]> {test.special})
    -> !graph.tensor<f32[9, 21]> {
  %0 = graph.matmul %a, %b : <f32[9, 3]>, <f32[3, 21]> -> <f32[9, 21]>
  return %0 : !graph.tensor<f32[9, 21]>
}

func.func @other_types(%a: !graph.tensor<i32[7, 9]>, %b: !graph.tensor<i32[9, 18]>,
                       %c: !graph.tensor<f64[7, 9]>,
                       %d: !graph.tensor<f64[9, 18]> {test.constant})
    -> (!graph.tensor<i32[7, 18]>, !graph.tensor<f64[7, 18]>) {
  %0 = graph.matmul %a, %b : <i32[7, 9]>, <i32[9, 18]> -> <i32[7, 18]>
  %1 = graph.matmul %c, %d : <f64[7, 9]>, <f64[9, 18]> -> <f64[7, 18]>
  return %0, %1 : !graph.tensor<i32[7, 18]>, !graph.tensor<f64[7, 18]>
}
