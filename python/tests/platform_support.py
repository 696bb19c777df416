"""Builds and runs libraries that Python cannot load: under QEMU, Wine and Node."""

import io
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
from onnx import helper
from support import EXAMPLES, TESTS, command, run

ARM = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
MINGW = "x86_64-w64-mingw32-gcc"
# For each core, its compiler's flags and QEMU's machine.
BOARDS = {
    "cortex-m4": ("-mcpu=cortex-m4 -mfloat-abi=hard", "mps2-an386"),
    "cortex-m4+nofp": ("-mcpu=cortex-m4", "mps2-an386"),
    "cortex-m7": ("-mcpu=cortex-m7 -mfloat-abi=hard", "mps2-an500"),
    "cortex-m0": ("-mcpu=cortex-m0", "mps2-an385"),
    "rv32imac": ("-march=rv32imac -mabi=ilp32", "virt -bios none"),
    "rv32imafc": ("-march=rv32imafc -mabi=ilp32f", "virt -bios none"),
}
HEADER = struct.Struct("PNNii16q")


def link(library, *flags):
    run("clang-22", *flags, "-I.", TESTS / "runner.c", library, "-lm", "-o", "runner")


def link_for_arm(library):
    link(library, "--target=aarch64-linux-gnu", "-fuse-ld=lld")


def pack_inputs(arrays):
    return b"".join(
        HEADER.pack(0, 0, a.nbytes, helper.np_dtype_to_tensor_dtype(a.dtype), a.ndim,
                    *a.shape, *[0] * (16 - a.ndim)) + a.tobytes()
        for a in arrays
    )  # fmt: skip


def emulate(emulator, arrays, program="./runner"):
    stream = io.BytesIO(subprocess.check_output([*emulator, program], input=pack_inputs(arrays)))
    outputs = []
    while header := stream.read(HEADER.size):
        _, _, size, element, rank, *shape = HEADER.unpack(header)
        dtype = helper.tensor_dtype_to_np_dtype(element)
        outputs.append(np.frombuffer(stream.read(size), dtype).reshape(shape[:rank]))
    return outputs


def run_on_windows(model, arrays, *flags):
    command(model, "--platform=windows", *flags, "-o", "model.dll")
    run(MINGW, "-I.", TESTS / "runner.c", "model.lib", "-o", "runner.exe")
    return emulate(["wine"], arrays, "runner.exe")


def run_in_node(model, arrays, *flags):
    command(model, "--platform=wasm", *flags, "-o", "model.wasm")
    return emulate(["node", *list_node_flags(flags)], arrays, TESTS / "runner.mjs")


def list_node_flags(flags):
    """Relaxed SIMD is on by default from Node 21."""
    is_old = int(run("node", "--version")[1:].split(".")[0]) < 21
    return ["--experimental-wasm-relaxed-simd"] * (is_old and "--cpu=relaxed-simd" in flags)


def link_for_android(library, source=TESTS / "runner.c"):
    """Against glibc, which has all of the same functions but under one other name."""
    Path("errno.c").write_text("#include <errno.h>\nint *__errno(void) { return &errno; }\n")
    flags = "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-I."
    run("clang-22", *flags, source, "errno.c", library, "-lm", "-o", "runner")


def run_on_android(model, arrays, *flags):
    command(model, "--platform=android", *flags, "-o", "model.a")
    link_for_android("model.a")
    return emulate(ARM, arrays)


def run_on_board(core, model, arrays, *flags):
    """Gives the bytes of each output."""
    command(model, "--platform=none", f"--cpu={core}", *flags, "-o", "model.o")
    sizes = re.findall(r"OUTPUT\d+_BYTES (\d+)", Path("model.h").read_text())
    aligned, lines = "static _Alignas(8)", []
    for i, array in enumerate(arrays):
        lines.append(
            f"{aligned} const char x{i}[] = {{{','.join(map(str, [*array.tobytes(), 0]))}}};"
        )
    lines += [f"{aligned} char y{i}[{size} + 1];" for i, size in enumerate(sizes)]
    inputs, outputs = (
        "".join(f"{x}{i}, " for i in range(n)) for x, n in [("x", len(arrays)), ("y", len(sizes))]
    )
    lines.append(f"static const void *const inputs[] = {{{inputs}0}};")
    lines.append(f"static void *const outputs[] = {{{outputs}0}};")
    lines.append(f"static const int output_bytes[] = {{{','.join(sizes)}}};")
    Path("tensors.h").write_text("\n".join(lines))

    (options, machine), board = BOARDS[core], EXAMPLES / "board"
    is_arm = core.startswith("cortex")
    flash, ram = (0, 0x20000000) if is_arm else (0x80000000, 0x81000000)
    memory = f"flash_start={flash}", f"ram_start={ram}", "ram_bytes=4M", "stack_bytes=8192"
    run(
        "arm-none-eabi-gcc" if is_arm else "riscv64-unknown-elf-gcc", *options.split(),
        "-O1", "-ffreestanding", "-nostdlib", "-I.", f"-I{board}",
        *(f"-Wl,--defsym={each}" for each in memory), f"-T{board}/board.ld",
        TESTS / "board_runner.c", board / "board.c", "model.o", "-lgcc", "-o", "board.elf",
    )  # fmt: skip
    printed = run(
        f"qemu-system-{'arm' if is_arm else 'riscv32'}", "-machine", *machine.split(),
        "-display", "none", "-chardev", "stdio,id=out", "-semihosting-config", "chardev=out",
        "-kernel", "board.elf", stdin=subprocess.DEVNULL,
    )  # fmt: skip
    return list(map(bytes.fromhex, printed.splitlines()))


RUNNERS = {"windows": run_on_windows, "wasm": run_in_node, "android": run_on_android}


def run_like(expected, where, model, arrays, *flags):
    """`where` is a platform or a board's core. A board does not say its outputs' types."""
    if where in RUNNERS:
        return RUNNERS[where](model, arrays, *flags)
    outputs = zip(run_on_board(where, model, arrays, *flags), expected, strict=True)
    return [np.frombuffer(data, like.dtype).reshape(like.shape) for data, like in outputs]
