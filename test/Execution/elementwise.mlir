// RUN: dlc-check %s --cpu=native,x86-64-v3,x86-64
// RUN: dlc-check %s --gpu=sm_80

!i1 = !graph.tensor<i1[67]>
!i8 = !graph.tensor<i8[67]>
!ui8 = !graph.tensor<ui8[67]>
!i32 = !graph.tensor<i32[67]>
!ui32 = !graph.tensor<ui32[67]>
!i64 = !graph.tensor<i64[67]>
!ui64 = !graph.tensor<ui64[67]>
!f32 = !graph.tensor<f32[67]>
!f64 = !graph.tensor<f64[67]>

func.func @unary_f32(%x: !f32 {test.special})
    -> (!f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32,
        !f32, !f32, !f32, !f32) {
  %0 = graph.elementwise neg %x : <f32[67]>
  %1 = graph.elementwise abs %x : <f32[67]>
  %2 = graph.elementwise floor %x : <f32[67]>
  %3 = graph.elementwise ceil %x : <f32[67]>
  %4 = graph.elementwise round %x : <f32[67]>
  %5 = graph.elementwise sqrt %x : <f32[67]>
  %6 = graph.elementwise exp %x : <f32[67]>
  %7 = graph.elementwise expm1 %x : <f32[67]>
  %8 = graph.elementwise log %x : <f32[67]>
  %9 = graph.elementwise log1p %x : <f32[67]>
  %10 = graph.elementwise sin %x : <f32[67]>
  %11 = graph.elementwise cos %x : <f32[67]>
  %12 = graph.elementwise tanh %x : <f32[67]>
  %13 = graph.elementwise erf %x : <f32[67]>
  %14 = graph.elementwise sigmoid %x : <f32[67]>
  %15 = graph.elementwise gelu %x : <f32[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15
      : !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32,
        !f32, !f32, !f32, !f32
}

func.func @unary_f64(%x: !f64 {test.special})
    -> (!f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64,
        !f64, !f64, !f64, !f64) {
  %0 = graph.elementwise neg %x : <f64[67]>
  %1 = graph.elementwise abs %x : <f64[67]>
  %2 = graph.elementwise floor %x : <f64[67]>
  %3 = graph.elementwise ceil %x : <f64[67]>
  %4 = graph.elementwise round %x : <f64[67]>
  %5 = graph.elementwise sqrt %x : <f64[67]>
  %6 = graph.elementwise exp %x : <f64[67]>
  %7 = graph.elementwise expm1 %x : <f64[67]>
  %8 = graph.elementwise log %x : <f64[67]>
  %9 = graph.elementwise log1p %x : <f64[67]>
  %10 = graph.elementwise sin %x : <f64[67]>
  %11 = graph.elementwise cos %x : <f64[67]>
  %12 = graph.elementwise tanh %x : <f64[67]>
  %13 = graph.elementwise erf %x : <f64[67]>
  %14 = graph.elementwise sigmoid %x : <f64[67]>
  %15 = graph.elementwise gelu %x : <f64[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15
      : !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64,
        !f64, !f64, !f64, !f64
}

func.func @binary(%x: !f32 {test.special},
                  %y: !f32 {test.special})
    -> (!f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !i1, !i1, !i1) {
  %0 = graph.elementwise add %x, %y : <f32[67]>
  %1 = graph.elementwise sub %x, %y : <f32[67]>
  %2 = graph.elementwise mul %x, %y : <f32[67]>
  %3 = graph.elementwise div %x, %y : <f32[67]>
  %4 = graph.elementwise rem %x, %y : <f32[67]>
  %5 = graph.elementwise pow %x, %y : <f32[67]>
  %6 = graph.elementwise max %x, %y : <f32[67]>
  %7 = graph.elementwise min %x, %y : <f32[67]>
  %8 = graph.elementwise eq %x, %y : <f32[67]>, <f32[67]> -> <i1[67]>
  %9 = graph.elementwise lt %x, %y : <f32[67]>, <f32[67]> -> <i1[67]>
  %10 = graph.elementwise le %x, %y : <f32[67]>, <f32[67]> -> <i1[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10
      : !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !i1, !i1, !i1
}

// The least integer over -1 wraps.
func.func @signed(%x: !i8 {test.range = array<i64: -140, 20>},
                  %y: !i8 {test.range = array<i64: -3, -1>})
    -> (!i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i1, !i1, !i1) {
  %0 = graph.elementwise neg %x : <i8[67]>
  %1 = graph.elementwise abs %x : <i8[67]>
  %2 = graph.elementwise add %x, %y : <i8[67]>
  %3 = graph.elementwise sub %x, %y : <i8[67]>
  %4 = graph.elementwise mul %x, %y : <i8[67]>
  %5 = graph.elementwise div %x, %y : <i8[67]>
  %6 = graph.elementwise rem %x, %y : <i8[67]>
  %7 = graph.elementwise max %x, %y : <i8[67]>
  %8 = graph.elementwise min %x, %y : <i8[67]>
  %9 = graph.elementwise and %x, %y : <i8[67]>
  %10 = graph.elementwise or %x, %y : <i8[67]>
  %11 = graph.elementwise xor %x, %y : <i8[67]>
  %12 = graph.elementwise eq %x, %y : <i8[67]>, <i8[67]> -> <i1[67]>
  %13 = graph.elementwise lt %x, %y : <i8[67]>, <i8[67]> -> <i1[67]>
  %14 = graph.elementwise le %x, %y : <i8[67]>, <i8[67]> -> <i1[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14
      : !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i1, !i1, !i1
}

func.func @unsigned(%x: !ui8 {test.range = array<i64: 0, 255>},
                    %y: !ui8 {test.range = array<i64: 1, 255>})
    -> (!ui8, !ui8, !ui8, !ui8, !i1, !i1, !i1, !i64, !f32, !i1) {
  %0 = graph.elementwise div %x, %y : <ui8[67]>
  %1 = graph.elementwise rem %x, %y : <ui8[67]>
  %2 = graph.elementwise max %x, %y : <ui8[67]>
  %3 = graph.elementwise min %x, %y : <ui8[67]>
  %4 = graph.elementwise eq %x, %y : <ui8[67]>, <ui8[67]> -> <i1[67]>
  %5 = graph.elementwise lt %x, %y : <ui8[67]>, <ui8[67]> -> <i1[67]>
  %6 = graph.elementwise le %x, %y : <ui8[67]>, <ui8[67]> -> <i1[67]>
  %7 = graph.elementwise cast %x : <ui8[67]> -> <i64[67]>
  %8 = graph.elementwise cast %x : <ui8[67]> -> <f32[67]>
  %9 = graph.elementwise cast %x : <ui8[67]> -> <i1[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9
      : !ui8, !ui8, !ui8, !ui8, !i1, !i1, !i1, !i64, !f32, !i1
}

func.func @saturating_casts(%x: !f32 {test.special, test.range = array<i64: -400, 400>})
    -> (!i1, !i8, !ui8, !i32, !ui32, !i64, !ui64, !f64) {
  %0 = graph.elementwise cast %x : <f32[67]> -> <i1[67]>
  %1 = graph.elementwise cast %x : <f32[67]> -> <i8[67]>
  %2 = graph.elementwise cast %x : <f32[67]> -> <ui8[67]>
  %3 = graph.elementwise cast %x : <f32[67]> -> <i32[67]>
  %4 = graph.elementwise cast %x : <f32[67]> -> <ui32[67]>
  %5 = graph.elementwise cast %x : <f32[67]> -> <i64[67]>
  %6 = graph.elementwise cast %x : <f32[67]> -> <ui64[67]>
  %7 = graph.elementwise cast %x : <f32[67]> -> <f64[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7
      : !i1, !i8, !ui8, !i32, !ui32, !i64, !ui64, !f64
}

func.func @wrapping_casts(%x: !i32 {test.range = array<i64: -400, 400>})
    -> (!i1, !i8, !ui8, !ui32, !i64, !ui64, !f32) {
  %0 = graph.elementwise cast %x : <i32[67]> -> <i1[67]>
  %1 = graph.elementwise cast %x : <i32[67]> -> <i8[67]>
  %2 = graph.elementwise cast %x : <i32[67]> -> <ui8[67]>
  %3 = graph.elementwise cast %x : <i32[67]> -> <ui32[67]>
  %4 = graph.elementwise cast %x : <i32[67]> -> <i64[67]>
  %5 = graph.elementwise cast %x : <i32[67]> -> <ui64[67]>
  %6 = graph.elementwise cast %x : <i32[67]> -> <f32[67]>
  return %0, %1, %2, %3, %4, %5, %6
      : !i1, !i8, !ui8, !ui32, !i64, !ui64, !f32
}

func.func @booleans(%x: !i1 {test.range = array<i64: 0, 1>},
                    %y: !i1 {test.range = array<i64: 0, 1>})
    -> (!i1, !i1, !i1, !i1, !i1, !i1, !i1, !i32, !f32) {
  %0 = graph.elementwise and %x, %y : <i1[67]>
  %1 = graph.elementwise or %x, %y : <i1[67]>
  %2 = graph.elementwise xor %x, %y : <i1[67]>
  %3 = graph.elementwise eq %x, %y : <i1[67]>
  %4 = graph.elementwise max %x, %y : <i1[67]>
  %5 = graph.elementwise min %x, %y : <i1[67]>
  %6 = graph.elementwise select %x, %y, %2 : <i1[67]>
  %7 = graph.elementwise cast %x : <i1[67]> -> <i32[67]>
  %8 = graph.elementwise cast %x : <i1[67]> -> <f32[67]>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8
      : !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i32, !f32
}

func.func @shifts(%x: !graph.tensor<i32[n]> {test.range = array<i64: -999, 999>},
                  %by: !graph.tensor<i32[n]> {test.range = array<i64: -3, 40>})
    -> (!graph.tensor<i32[n]>, !graph.tensor<i32[n]>) attributes {test.sizes = [{n = 203}]} {
  %0 = graph.elementwise shl %x, %by : <i32[n]>
  %1 = graph.elementwise shr %x, %by : <i32[n]>
  return %0, %1 : !graph.tensor<i32[n]>, !graph.tensor<i32[n]>
}

func.func @halves(%x: !graph.tensor<f32[n]>) -> (!graph.tensor<i16[n]>, !graph.tensor<f32[n]>)
    attributes {test.sizes = [{n = 203}]} {
  %0 = graph.elementwise cast %x : <f32[n]> -> <f16[n]>
  %1 = graph.elementwise bitcast %0 : <f16[n]> -> <i16[n]>
  %2 = graph.elementwise cast %0 : <f16[n]> -> <f32[n]>
  return %1, %2 : !graph.tensor<i16[n]>, !graph.tensor<f32[n]>
}

func.func @inverse_trigonometry(%x: !graph.tensor<f32[n]> {test.special})
    -> (!graph.tensor<f32[n]>, !graph.tensor<f32[n]>, !graph.tensor<f32[n]>)
    attributes {test.sizes = [{n = 37}]} {
  %0 = graph.elementwise asin %x : <f32[n]>
  %1 = graph.elementwise acos %x : <f32[n]>
  %2 = graph.elementwise atan %x : <f32[n]>
  return %0, %1, %2 : !graph.tensor<f32[n]>, !graph.tensor<f32[n]>, !graph.tensor<f32[n]>
}
