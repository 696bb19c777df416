// RUN: dlc-opt %s --cuda-attach-target=gpu=sm_90 | dlc-opt | FileCheck %s

// CHECK: dlc.target = #cuda.target<capability = 90, ptx = 78, multiprocessors = 132
module {}
