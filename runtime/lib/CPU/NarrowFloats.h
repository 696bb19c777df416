// Conversions that LLVM calls where the processor has no instruction for them.
// A C compiler would link them in from its own support library.

#ifndef DLC_RUNTIME_CPU_NARROWFLOATS_H
#define DLC_RUNTIME_CPU_NARROWFLOATS_H

extern "C" {
float __extendhfsf2(_Float16 value);
_Float16 __truncsfhf2(float value);
_Float16 __truncdfhf2(double value);
__bf16 __truncsfbf2(float value);
__bf16 __truncdfbf2(double value);
}

#endif // DLC_RUNTIME_CPU_NARROWFLOATS_H
