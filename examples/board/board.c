/* Starts a Cortex-M or RISC-V core, and talks to its debugger by semihosting.
 */

#include "board.h"

#include <stdint.h>

enum { WRITE_TEXT = 4, EXIT = 0x18, FINISHED = 0x20026, FAILED = 0x20023 };

/* From board.ld. */
extern char stack_top[], bss_start[], bss_end[];

static void ask_debugger(uintptr_t request, uintptr_t argument) {
#ifdef __riscv
  __asm__ volatile(
      "mv a0, %0; mv a1, %1; .balign 16; .option push; .option norvc\n"
      "slli x0, x0, 31; ebreak; srai x0, x0, 7; .option pop"
      :
      : "r"(request), "r"(argument)
      : "a0", "a1", "memory");
#else
  __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xab"
                   :
                   : "r"(request), "r"(argument)
                   : "r0", "r1", "memory");
#endif
}

void board_print(const char *text) {
  ask_debugger(WRITE_TEXT, (uintptr_t)text);
}

__attribute__((used)) static void run(void) {
#if defined(__ARM_FP)
  /* CPACR: turns the FPU on. */
  *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
  __asm__ volatile("dsb; isb");
#elif defined(__riscv_flen)
  __asm__ volatile("csrs mstatus, %0" : : "r"(1 << 13));
#endif
  for (volatile char *byte = bss_start; byte < bss_end; ++byte)
    *byte = 0;
  ask_debugger(EXIT, main() == 0 ? FINISHED : FAILED);
}

#ifdef __riscv
__asm__(".section .start, \"ax\"; la sp, stack_top; j run; .text");
#else
static void fault(void) { ask_debugger(EXIT, FAILED); }

__attribute__((section(".start"), used)) static const struct {
  char *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {run, fault, fault}};
#endif
