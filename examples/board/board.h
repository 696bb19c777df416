/* What a program needs of QEMU's bare boards: mps2-an386 and its kin, and
 * RISC-V's virt. */

#ifndef BOARD_H
#define BOARD_H

/* The board calls this, and stops with its result. */
int main(void);

/* Writes to the debugger's console. */
void board_print(const char *text);

#endif /* BOARD_H */
