/* The link's command defines flash_start, ram_start and ram_bytes. The stack comes
   first, so that a program faults when it overflows. There are no variables with
   first values. */

SECTIONS {
  . = flash_start;
  .text : { KEEP(*(.start)) *(.text*) }
  .weights : { *(.rodata.dlc_weights) }
  .rodata : { *(.rodata*) *(.srodata*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  . = ram_start;
  .stack (NOLOAD) : { . += DEFINED(stack_bytes) ? stack_bytes : 2048; stack_top = .; }
  .bss (NOLOAD) : { bss_start = .; *(.bss*) *(.sbss*) bss_end = .; }
  ASSERT(bss_end <= ram_start + ram_bytes, "the program needs more RAM")
}
