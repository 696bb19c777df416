# Builds in the current folder, and runs on an emulated Cortex-M4.

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
DLC ?= dlc
CFLAGS := -mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -nostdlib -I.
MEMORY := --defsym=flash_start=0,--defsym=ram_start=0x20000000,--defsym=ram_bytes=32768

run: digits.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<

digits.elf: $(HERE)main.c $(HERE)board.c digits.o
	arm-none-eabi-gcc $(CFLAGS) -Wl,--gc-sections,-z,noexecstack,$(MEMORY) -T $(HERE)board.ld $^ -lgcc -o $@

digits.o: $(HERE)../digits/digits.onnx
	$(DLC) $< -o $@ --platform none --cpu cortex-m4 --dim batch=1 --quantize int8
