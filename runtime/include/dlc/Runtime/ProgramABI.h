// What a compiled program and the runtime linked with it ask of each other.
// None of these symbols is visible outside the library.
//
// One call of the program goes through these steps, in this order:
//   1. read the inputs' dimensions, and check what compiling could not prove;
//   2. declare the shape of every output;
//   3. reserve memory, and return if there is none;
//   4. launch kernels.

#ifndef DLC_RUNTIME_PROGRAMABI_H
#define DLC_RUNTIME_PROGRAMABI_H

#include <stdint.h>

extern "C" {

/// The runtime's state for one call of the program.
struct DlcCall;

/// Runs tasks [begin, end) of a kernel. `scratch` belongs to the calling
/// thread, is aligned to 64 bytes, and has the size that was reserved.
using DlcKernel = void (*)(const void *arguments, int64_t begin, int64_t end,
                           void *scratch);

//===----------------------------------------------------------------------===//
// Defined by the compiler
//===----------------------------------------------------------------------===//

/// The inputs already agree with the manifest's signature.
void dlc_program(DlcCall *call);

extern const uint8_t dlc_manifest[];
extern const uint8_t dlc_weights[];

//===----------------------------------------------------------------------===//
// Defined by the runtime
//===----------------------------------------------------------------------===//

const void *dlc_rt_input(DlcCall *call, int64_t input);
int64_t dlc_rt_input_dim(DlcCall *call, int64_t input, int64_t axis);

/// `shape` holds as many sizes as the manifest gives this output axes.
void dlc_rt_declare_output(DlcCall *call, int64_t output, const int64_t *shape);

/// Finds memory for the declared outputs, for the arena and for each thread's
/// scratch. Returns the arena, which is aligned to 64 bytes, or null if the
/// program must return: after an error, or if the caller only wants shapes.
void *dlc_rt_reserve(DlcCall *call, int64_t arenaBytes, int64_t scratchBytes);

void *dlc_rt_output(DlcCall *call, int64_t output);

/// Runs tasks [0, tasks) of a kernel and waits for them; after a failure it
/// does nothing. Tasks cost about the same, and neighbours share data. `cycles`
/// estimates the whole kernel on one core, and decides how many threads help.
/// `id` indexes the manifest's list of launches; it and the counts of `flops`
/// and `bytes` are for profiles.
void dlc_rt_launch(DlcCall *call, DlcKernel kernel, const void *arguments,
                   int64_t tasks, int64_t cycles, int64_t id, int64_t flops,
                   int64_t bytes);

/// Makes the call fail. The message is `message`, then " (first vs second)".
/// Kernels may call this from any thread; the first failure is the one kept.
void dlc_rt_fail(DlcCall *call, const char *message, int64_t first,
                 int64_t second);
}

#endif // DLC_RUNTIME_PROGRAMABI_H
