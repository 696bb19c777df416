// What a compiled program and the runtime linked with it ask of each other.
// None of these symbols is visible outside the library.
//
// A program reads the inputs' dimensions, checks what compiling could not
// prove, declares outputs, reserves memory and launches kernels. Whenever it
// has read more sizes from their results, it does the same for what depends on
// those. Once a call has failed, or if the caller only wants shapes, the
// runtime reserves, reads and launches nothing, so the program need not stop at
// once.

#ifndef DLC_RUNTIME_PROGRAMABI_H
#define DLC_RUNTIME_PROGRAMABI_H

#include <stdint.h>

namespace dlc {
/// The key of a call's random numbers is the seed times this, plus the count of
/// earlier calls. It is odd, and far from any count.
inline constexpr int64_t seedSpacing = 0x2545f4914f6cdd1d;
/// The bytes in which the offsets of `DlcStateLayout::rows` are counted.
inline constexpr int64_t rowOffsetUnit = 64;
} // namespace dlc

extern "C" {

/// The runtime's state for one call of the program.
struct DlcCall;

/// Runs tasks [begin, end) of a kernel. `scratch` belongs to the calling
/// thread, is aligned to 64 bytes, and has the size that was reserved. `memo`
/// is 0 in a thread's first call of a launch, and then what its last call left,
/// so that a kernel can tell what the scratch holds.
using DlcKernel = void (*)(const void *arguments, int64_t begin, int64_t end,
                           void *scratch, int64_t *memo);

/// What stands for a kernel on a GPU. The manifest's launch gives its name in
/// `dlc_ptx`. Its parameters are the words of `arguments`, with the address of
/// a `DlcFault` for the first, and then that of the scratch of all its blocks.
struct DlcDeviceKernel {
  int64_t threads;
  int64_t sharedBytes;
  int64_t words;
  /// Whether it can fill in the `DlcFault`.
  int64_t hasChecks;
};

/// Where a call finds the states that are kept in place.
struct DlcStateLayout {
  /// The room along each axis that grows. It is 0 in a plain call, whose states
  /// are dense, and whose inputs and outputs lie apart.
  int64_t capacity;
  /// For each sequence, how far its states lie beyond the inputs' addresses,
  /// and then a vector's worth of zeros.
  const int64_t *rows;
  /// How many of the first tokens need no logits.
  int64_t skippedLogits;
};

/// The first check that failed on a GPU.
struct DlcFault {
  /// As for `dlc_rt_fail_check`, or 0 for none.
  uint64_t message;
  int64_t first;
  int64_t second;
};

/// What the 64 bits of each printed element stand for. A `Single` is a double
/// of which few digits count.
enum class DlcPrintFormat : int64_t {
  Nothing,
  Single,
  Double,
  Signed,
  Unsigned,
  Boolean
};

//===----------------------------------------------------------------------===//
// Defined by the compiler
//===----------------------------------------------------------------------===//

/// Runs the call's function. The inputs already agree with its signature.
void dlc_program(DlcCall *call);

/// Fills the state. Its inputs are the manifest's parameters.
void dlc_prepare(DlcCall *call);

/// Only for a GPU. The second is empty if no kernel checks anything.
extern const char dlc_ptx[];

/// The messages of the kernels' checks, one after another.
extern const char dlc_messages[];
extern const int64_t dlc_arena_count;
extern const int64_t dlc_frame_words;
extern const uint8_t dlc_manifest[];
/// They may be out of reach of a 32-bit offset.
#if defined(__x86_64__) && defined(__ELF__)
[[gnu::model("large")]]
#endif
extern const uint8_t dlc_weights[];

//===----------------------------------------------------------------------===//
// Defined by the runtime
//===----------------------------------------------------------------------===//

/// The index of the function in the manifest.
int64_t dlc_rt_function(DlcCall *call);

/// Whose code to run: an index into the manifest's `faster` processors, or
/// their number for its own.
int64_t dlc_rt_variant(DlcCall *call);

/// `dlc_frame_words` words for the program's own use. It needs no more stack
/// for a larger model.
int64_t *dlc_rt_frame(DlcCall *call);

/// On a GPU, the addresses of data are the device's.
const void *dlc_rt_weights(DlcCall *call);
void *dlc_rt_state(DlcCall *call);
const void *dlc_rt_input(DlcCall *call, int64_t input);
int64_t dlc_rt_input_dim(DlcCall *call, int64_t input, int64_t axis);

/// A field of the call's `DlcStateLayout`, by its position.
int64_t dlc_rt_state_layout(DlcCall *call, int64_t field);

/// How many runs the context has made before this one.
int64_t dlc_rt_call_number(DlcCall *call);

/// What this call's random numbers follow from.
int64_t dlc_rt_random_key(DlcCall *call);

/// 1 if kernels are still to run, and otherwise 0.
int64_t dlc_rt_proceeds(DlcCall *call);

/// `*element`, or 0 if no kernel has run.
int64_t dlc_rt_read(DlcCall *call, const int64_t *element);

/// Writes a text, which is as for `dlc_rt_fail_check`, and a tensor. `layout`
/// is an offset, and then a size and a stride for each axis.
void dlc_rt_print(DlcCall *call, int64_t text, const int64_t *data,
                  int64_t rank, const int64_t *layout, DlcPrintFormat format,
                  int64_t endsLine);

/// Finds memory for an output. `shape` holds as many sizes as the manifest
/// gives it axes.
void dlc_rt_declare_output(DlcCall *call, int64_t output, const int64_t *shape);

/// These make room in an arena, and return its address, which is aligned to 64
/// bytes. Only the second keeps its contents.
void *dlc_rt_reserve(DlcCall *call, int64_t arena, int64_t bytes);
void *dlc_rt_grow(DlcCall *call, int64_t arena, int64_t bytes);

/// Makes room in each thread's scratch, or in the GPU's, and starts the threads
/// that such a launch takes.
void dlc_rt_reserve_launch(DlcCall *call, int64_t bytes, int64_t tasks,
                           int64_t cycles);

void *dlc_rt_output(DlcCall *call, int64_t output);

/// Runs tasks [0, tasks) of a kernel and waits for them; after a failure it
/// does nothing. Tasks cost about the same, and neighbours share data. `cycles`
/// estimates the whole kernel on one core, and decides how many threads help.
/// `id` indexes the manifest's list of launches; it and the counts of `flops`
/// and `bytes` are for profiles. On a GPU a task is a block, `kernel` is a
/// `DlcDeviceKernel` and not a `DlcKernel`, and nothing is waited for.
void dlc_rt_launch(DlcCall *call, const void *kernel, const void *arguments,
                   int64_t tasks, int64_t cycles, int64_t id, int64_t flops,
                   int64_t bytes);

/// Fills `order` with the positions of `size` keys, of which the first `count`
/// are those of the least keys, in order. It overwrites the keys.
void dlc_rt_sort(int64_t *keys, int64_t *order, int64_t size, int64_t count);

/// Makes the call fail. The message is `message` and then, unless that ends in
/// a full stop, " (first vs second)". Kernels may call this from any thread;
/// the first failure is the one kept.
void dlc_rt_fail(DlcCall *call, const char *message, int64_t first,
                 int64_t second);

/// The same, where `message` is one more than an offset in `dlc_messages`.
void dlc_rt_fail_check(DlcCall *call, int64_t message, int64_t first,
                       int64_t second);
}

#endif // DLC_RUNTIME_PROGRAMABI_H
