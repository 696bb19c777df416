// Keeps a sequence's state, and runs the model on it.

#include "Sequence.h"
#include "dlc/Runtime/ElementTypes.h"

#include <inttypes.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;
using manifest::State;

static bool isInPlace(const State &state) {
  return state.kind() != manifest::StateKind_Replaced;
}

static const manifest::Tensor &getInput(const State &state) {
  return *getModel().inputs()->Get(state.input());
}

bool runtime::begin(DlcCall *call, const dlc_sequence *sequence) {
  if (!call)
    return false;
  call->restart();
  return sequence ? sequence->cache.checkIsReachable(*call)
                  : call->fail(DLC_INVALID_ARGUMENT, "the sequence is null");
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static int64_t countBytes(const dlc_input &tensor) {
  return tensor.type ? countTensorBytes(tensor.type, tensor.shape, tensor.rank)
                     : 0;
}

template <>
bool HostTensor::assign(DlcCall &call, const dlc_input &source) {
  int64_t bytes = ::countBytes(source);
  Buffer larger;
  if (bytes < 0 ||
      (bytes + Buffer::spareBytes > memory.size() && !larger.reserve(bytes)))
    return failForMemory(call);
  if (larger.data())
    memory.swap(larger);
  if (source.data)
    memcpy(memory.data(), source.data, bytes);
  else
    memset(memory.data(), 0, bytes);
  tensor = source;
  tensor.data = memory.data();
  return true;
}

template <>
bool StateTensor::assign(DlcCall &call, const dlc_input &source) {
  int64_t bytes = ::countBytes(source);
  if (bytes < 0)
    return failForMemory(call);
  if (source.type &&
      !(memory.reserve(call, bytes) &&
        memory.write(call, 0, static_cast<const char *>(source.data),
                     {static_cast<size_t>(bytes)})))
    return false;
  tensor = source;
  tensor.data = memory.data();
  return true;
}

bool dlc_sequence::initialize(DlcCall &call) {
  if (!slots.allocate(getStates().size()) ||
      !inputs.allocate(getModel().inputs()->size()))
    return failForMemory(call);
  Slot *slot = slots.begin();
  for (const State &state : getStates()) {
    dlc_input declared = describeFixed(getInput(state));
    slot->stepBytes = getElementTypeInfo(declared.type).bytes;
    for (int axis = 0; axis < declared.rank; ++axis)
      if (declared.shape[axis] >= 0)
        (axis < state.axis() ? slot->runs : slot->stepBytes) *=
            declared.shape[axis];
    ++slot;
  }
  return true;
}

/// Lays the states of `to` out for its capacity, with the contents of `from`.
static bool layOut(DlcCall &call, dlc_sequence &to, const dlc_sequence &from,
                   int64_t capacity) {
  auto countSteps = [](const State &state, int64_t steps) -> size_t {
    return state.axis() >= 0 ? steps : isInPlace(state);
  };
  auto countBytes = [&](size_t index) {
    const Slot &slot = from.slots[index];
    return roundUp(slot.runs * countSteps(getStates()[index], capacity) *
                       slot.stepBytes,
                   rowOffsetUnit);
  };
  size_t bytes = 0;
  for (size_t index = 0; index < from.slots.size(); ++index)
    bytes += countBytes(index);
  StateMemory cache;
  if (!cache.reserve(call, bytes))
    return false;

  size_t offset = 0;
  for (size_t index = 0; index < from.slots.size(); ++index) {
    const Slot &slot = from.slots[index];
    size_t used = countSteps(getStates()[index], slot.length);
    if (!cache.write(call, offset,
                     from.calls > 0 ? from.cache.data() + slot.offset : nullptr,
                     {used * slot.stepBytes, slot.runs,
                      capacity * slot.stepBytes,
                      from.capacity * slot.stepBytes}))
      return false;
    offset += countBytes(index);
  }
  // Only now can nothing fail.
  offset = 0;
  for (size_t index = 0; index < from.slots.size(); ++index)
    to.slots[index].offset = std::exchange(offset, offset + countBytes(index));
  to.cache.swap(cache);
  to.capacity = capacity;
  to.written = 0;
  return true;
}

bool dlc_sequence::setCapacity(DlcCall &call, int64_t wanted) {
  constexpr int64_t maxCapacity = int64_t{1} << 31;
  if (wanted > maxCapacity)
    return failForMemory(call);
  return wanted == capacity || layOut(call, *this, *this, wanted);
}

bool dlc_sequence::makeRoom(DlcCall &call, int64_t length) {
  if (length <= capacity && capacity > 0)
    return true;
  // An odd multiple keeps the runs from all meeting in the same sets of a
  // cache.
  constexpr int64_t granule = 16, spare = 256;
  int64_t wanted = (length + std::max(length / 4, spare)) / granule;
  wanted = (wanted | 1) * granule;
  int64_t limit = getManifest().context_length();
  return setCapacity(call, length <= limit
                               ? std::min(wanted, std::max<int64_t>(limit, 1))
                               : wanted);
}

bool dlc_sequence::clearUpTo(DlcCall &call, int64_t end) {
  if (end <= written)
    return true;
  // Ahead of need, since on a GPU each run is a call of the driver.
  constexpr int64_t ahead = 64;
  end = std::min(end + ahead, capacity);
  for (const Slot &slot : slots)
    if (int64_t first = std::max(written, slot.length);
        first < end &&
        !cache.write(call, slot.offset + first * slot.stepBytes, nullptr,
                     {(end - first) * slot.stepBytes, slot.runs,
                      capacity * slot.stepBytes}))
      return false;
  written = end;
  return true;
}

bool dlc_sequence::copy(DlcCall &call, const dlc_sequence &original) {
  if (!layOut(call, *this, original, original.capacity))
    return false;
  for (size_t index = 0; index < slots.size(); ++index) {
    slots[index].length = original.slots[index].length;
    if (!slots[index].value.assign(call, original.slots[index].value.tensor))
      return false;
  }
  for (size_t index = 0; index < inputs.size(); ++index)
    if (!inputs[index].assign(call, original.inputs[index].tensor))
      return false;
  calls = original.calls;
  hasChangedOtherwise = original.hasChangedOtherwise;
  tokens = original.tokens;
  return logits.assign(call, original.logits.tensor);
}

void dlc_sequence::swap(dlc_sequence &other) {
  // Nothing in it refers to its own address.
  auto *own = reinterpret_cast<char *>(this);
  std::swap_ranges(own, own + sizeof(*this), reinterpret_cast<char *>(&other));
}

void dlc_sequence::commit() {
  for (size_t index = 0; index < slots.size(); ++index) {
    Slot &slot = slots[index];
    manifest::StateKind kind = getStates()[index].kind();
    slot.length = slot.stagedLength;
    bool isReplaced = slot.staged.tensor.type != 0;
    if (isReplaced)
      slot.value.swap(slot.staged);
    // What only the first side of a merged decoder gives, no token changes.
    hasChangedOtherwise |=
        kind == manifest::StateKind_Overwritten ||
        (isReplaced && (calls > 0 || dlc_model_find_function("dlc.first") < 0));
  }
  ++calls;
}

void dlc_sequence::rewind(DlcCall &call, int64_t length) {
  for (size_t index = 0; index < slots.size(); ++index) {
    Slot &slot = slots[index];
    slot.length = length == 0 ? 0 : slot.length - (tokens - length);
    if (length > 0)
      continue;
    slot.value.tensor = {};
    if (getStates()[index].kind() == manifest::StateKind_Overwritten &&
        capacity > 0 &&
        !cache.write(call, slot.offset, nullptr, {slot.stepBytes}))
      return;
  }
  if (length == 0) {
    calls = 0;
    hasChangedOtherwise = false;
  }
  tokens = length;
  written = 0;
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

bool runtime::placeState(DlcCall &call, size_t output) {
  std::span states = getStates();
  auto state = std::ranges::lower_bound(states, output, {}, &State::output);
  if (state == states.end() || state->output() != output)
    return false;
  dlc_sequence &sequence = *call.sequence;
  Slot &slot = sequence.slots[state - states.begin()];
  dlc_output &result = call.outputs[output];
  const dlc_input &before = call.inputs[state->input()];
  if (!isInPlace(*state)) {
    if (!slot.staged.memory.reserve(call, result.bytes))
      return true;
    result.data = slot.staged.memory.data();
    slot.staged.tensor = {result.data, result.bytes ? result.type : 0,
                          result.rank};
    std::copy_n(result.shape, result.rank, slot.staged.tensor.shape);
    return true;
  }

  result.data = const_cast<void *>(before.data);
  for (int axis = 0; axis < result.rank; ++axis) {
    int64_t size = result.shape[axis];
    if (axis == state->axis())
      slot.stagedLength = size;
    else if (size != before.shape[axis])
      call.fail(DLC_INVALID_ARGUMENT,
                "the state '%s' has size %" PRId64
                " on axis %d, and would get %" PRId64,
                getInput(*state).name()->c_str(), before.shape[axis], axis,
                size);
  }
  if (slot.stagedLength > sequence.capacity) {
    sequence.neededCapacity =
        std::max(sequence.neededCapacity, slot.stagedLength);
    call.fail(DLC_BUFFER_TOO_SMALL, "the state '%s' outgrew its room",
              getInput(*state).name()->c_str());
  }
  return true;
}

/// The size that the inputs which are no state give a dynamic dimension, or -1.
static int64_t findSize(const DlcCall &call, uint32_t symbol) {
  const manifest::Tensors &inputs = *getModel().inputs();
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    const dlc_input &given = call.spareInputs[index];
    const auto &shape = *inputs[index]->shape();
    for (int axis = 0; axis < std::min<int64_t>(given.rank, shape.size());
         ++axis)
      if (shape[axis]->size() < 0 && shape[axis]->symbol() == symbol &&
          !dlc_model_is_state(static_cast<int>(index)))
        return given.shape[axis];
  }
  return -1;
}

/// Zeros, with nothing along an axis that a call makes longer.
static bool makeFirstValue(DlcCall &call, const State &state, Slot &slot) {
  dlc_input first = describeFixed(getInput(state));
  const auto &before = *getInput(state).shape(),
             &after = *getModel().outputs()->Get(state.output())->shape();
  for (int axis = 0; axis < first.rank; ++axis) {
    if (first.shape[axis] >= 0)
      continue;
    int64_t size = findSize(call, before[axis]->symbol());
    // The output's size is then a sum.
    bool grows =
        after[axis]->size() < 0 &&
        strchr(getManifest().symbols()->Get(after[axis]->symbol())->c_str(),
               '+');
    first.shape[axis] = size >= 0 ? size : !grows;
  }
  return slot.value.assign(call, first);
}

static bool feedStates(DlcCall &call, std::span<dlc_sequence *const> sequences,
                       const char *base) {
  for (size_t index = 0; index < getStates().size(); ++index) {
    const State &state = getStates()[index];
    Slot &slot = sequences[0]->slots[index];
    dlc_input &input = call.spareInputs[state.input()];
    slot.staged.tensor = {};
    if (!isInPlace(state)) {
      if (sequences[0]->calls == 0 && !makeFirstValue(call, state, slot))
        return false;
      input = slot.value.tensor;
      continue;
    }
    input = describeFixed(getInput(state));
    input.data = base + slot.offset;
    if (input.rank > 0 && input.shape[0] < 0)
      input.shape[0] = std::ssize(sequences);
    if (state.axis() < 0)
      continue;
    int64_t &longest = input.shape[state.axis()] = 0;
    for (const dlc_sequence *sequence : sequences)
      longest = std::max(longest, sequence->slots[index].length);
  }
  return true;
}

bool runtime::stage(DlcCall &call, int function,
                    std::span<dlc_sequence *const> sequences,
                    int64_t skippedLogits) {
  dlc_sequence &first = *sequences[0];
  if (!first.makeRoom(call, 0))
    return false;
  while (true) {
    const char *base = first.cache.data();
    for (const dlc_sequence *sequence : sequences)
      base = std::min<const char *>(base, sequence->cache.data(), std::less());
    RowTable rows = {};
    for (size_t row = 0; row < sequences.size(); ++row)
      rows[row] = static_cast<int64_t>(
          (reinterpret_cast<uintptr_t>(sequences[row]->cache.data()) -
           reinterpret_cast<uintptr_t>(base)) /
          rowOffsetUnit);
    if (!feedStates(call, sequences, base))
      return false;

    call.sequence = &first;
    call.layout = {first.capacity, rows.data(), skippedLogits};
    first.neededCapacity = 0;
    callFunction(call, function, call.spareInputs.begin(),
                 call.spareOutputs.begin());
    call.sequence = nullptr;
    call.layout = plainLayout;
    if (!call.hasFailed())
      return true;
    for (dlc_sequence *sequence : sequences)
      sequence->written = 0;
    if (first.neededCapacity == 0 || sequences.size() > 1)
      return false;
    call.restart();
    if (!first.makeRoom(call, first.neededCapacity))
      return false;
  }
}

//===----------------------------------------------------------------------===//
// The C API
//===----------------------------------------------------------------------===//

static dlc_sequence *makeSequence(DlcCall &call, const dlc_sequence *original) {
  if (getStates().empty()) {
    failForNoState(call);
    return nullptr;
  }
  auto *sequence = create<dlc_sequence>();
  if (!sequence)
    failForMemory(call);
  else if (sequence->initialize(call) &&
           (!original || sequence->copy(call, *original)))
    return sequence;
  dlc_model_destroy_sequence(sequence);
  return nullptr;
}

dlc_sequence *dlc_model_create_sequence(dlc_context *context) {
  if (!context)
    return nullptr;
  context->restart();
  return makeSequence(*context, nullptr);
}

dlc_sequence *dlc_model_clone_sequence(dlc_context *context,
                                       const dlc_sequence *original) {
  return begin(context, original) ? makeSequence(*context, original) : nullptr;
}

void dlc_model_destroy_sequence(dlc_sequence *sequence) {
  if (sequence)
    destroy(sequence);
}

dlc_status dlc_model_run_sequence(dlc_context *context, dlc_sequence *sequence,
                                  const dlc_input *inputs,
                                  dlc_output *outputs) {
  if (!begin(context, sequence))
    return getStatus(context);
  if (!inputs || !outputs) {
    context->fail(DLC_INVALID_ARGUMENT,
                  "the array of inputs or outputs is null");
    return getStatus(context);
  }
  uint32_t count = getModel().outputs()->size();
  std::copy_n(inputs, getModel().inputs()->size(),
              context->spareInputs.begin());
  std::copy_n(outputs, count, context->spareOutputs.begin());
  if (stage(*context, 0, {&sequence, 1}))
    sequence->commit();
  for (uint32_t index = 0; index < count; ++index)
    if (!std::ranges::binary_search(getStates(), index, {}, &State::output))
      outputs[index] = context->spareOutputs[index];
  return getStatus(context);
}
