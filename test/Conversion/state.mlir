// RUN: dlc-opt %s --graph-tie-state --convert-graph-to-kernel | dlc-opt | FileCheck %s

// Only a plain call copies the past. On sequences, each row has its own place.
// CHECK: program.launch @copy(%arg1, %arg2) if -min("dlc.capacity", 1) + 1
// CHECK-NEXT: program.launch @[[NEW:.*]](%arg0, %arg2) :
// CHECK: kernel.func @[[NEW]]
// CHECK: kernel.store {{.*}}max("dlc.capacity", n + past){{.*}}16 * load({{.*}}"dlc.rows"
func.func @main(%x: !graph.tensor<f32[b, 2, n, 4]>, %k: !graph.tensor<f32[b, 2, past, 4]>)
    -> !graph.tensor<f32[b, 2, n + past, 4]> {
  %0 = graph.concat %k, %x axis 2 : <f32[b, 2, past, 4]>, <f32[b, 2, n, 4]> -> <f32[b, 2, n + past, 4]>
  return %0 : !graph.tensor<f32[b, 2, n + past, 4]>
}
