// RUN: dlc-opt %s --cuda-attach-target=gpu=sm_90 | dlc-opt | FileCheck %s
// RUN: dlc-opt %s --cuda-attach-target=gpu=sm_99 | FileCheck %s
// RUN: dlc-opt %s --cuda-attach-target=gpu=sm_90a | dlc-opt | FileCheck %s --check-prefix=HOPPER

// CHECK: dlc.target = #cuda.target<capability = 90, ptx = 78, multiprocessors = 132, sharedBytes = 101376>
// HOPPER: dlc.target = #cuda.target<capability = 90, {{.*}} wgmma = true>
module {}
