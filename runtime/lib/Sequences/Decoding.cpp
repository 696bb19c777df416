// Feeds tokens to a decoder, whose other inputs follow from their names.

#include "Sequence.h"
#include "dlc/Runtime/ElementTypes.h"

#include <inttypes.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;
using manifest::State;
using Sequences = std::span<dlc_sequence *const>;

/// More tokens at once would be no faster, and their activations would leave
/// the caches.
static constexpr int64_t maxChunk = 512;

namespace {
enum class Role : uint8_t {
  Tokens,
  Mask,
  Positions,
  Start,
  End,
  HasPast,
  Other
};

/// One call, which appends `count` tokens to each sequence.
struct Step {
  bool run() const;

  DlcCall &call;
  Sequences sequences;
  const int64_t *tokens;
  int64_t count;

private:
  int64_t getLongest() const {
    return std::ranges::max(sequences, {}, &dlc_sequence::tokens)->tokens;
  }
  bool feedInputs() const;
  void shapeInput(Role role, dlc_input &input) const;
  void fillInput(Role role, const dlc_input &input) const;
  bool stageLogits() const;
};
} // namespace

static int findTokens() {
  int index = dlc_model_find_input("decoder_input_ids");
  return index >= 0 ? index : dlc_model_find_input("input_ids");
}

static Role getRole(const char *name, bool hasPrefix) {
  constexpr char prefix[] = "decoder_";
  if (hasPrefix && strncmp(name, prefix, sizeof(prefix) - 1) == 0)
    name += sizeof(prefix) - 1;
  else if (hasPrefix && strcmp(name, "use_cache_branch") != 0)
    return Role::Other;
  static constexpr struct {
    char name[17];
    Role role;
  } roles[] = {
      {"input_ids", Role::Tokens},        {"attention_mask", Role::Mask},
      {"position_ids", Role::Positions},  {"cache_position", Role::Positions},
      {"write_indices", Role::Start},     {"nonpad_kv_seqlen", Role::End},
      {"use_cache_branch", Role::HasPast}};
  for (const auto &each : roles)
    if (strcmp(name, each.name) == 0)
      return each.role;
  return Role::Other;
}

//===----------------------------------------------------------------------===//
// One step
//===----------------------------------------------------------------------===//

/// A mask of a fixed size keeps it, for a cache of a fixed size.
void Step::shapeInput(Role role, dlc_input &input) const {
  for (int axis = 0; axis < input.rank; ++axis) {
    int64_t &size = input.shape[axis];
    if (axis == input.rank - 1 && role <= Role::Positions)
      size = role != Role::Mask ? count
             : size < 0         ? getLongest() + count
                                : size;
    else if (size < 0)
      size = axis == 0 && role != Role::HasPast ? std::ssize(sequences) : 1;
  }
}

void Step::fillInput(Role role, const dlc_input &input) const {
  size_t width = getElementTypeInfo(input.type).bytes;
  int64_t elements =
      countTensorBytes(input.type, input.shape, input.rank) / width;
  int64_t columns = role <= Role::Positions && input.rank > 0
                        ? input.shape[input.rank - 1]
                        : 1;
  auto *element = static_cast<char *>(const_cast<void *>(input.data));
  for (int64_t row = 0; row * columns < elements; ++row) {
    size_t own = row % sequences.size();
    int64_t past = sequences[own]->tokens;
    for (int64_t column = 0; column < columns; ++column, element += width) {
      int64_t value = role == Role::Tokens    ? tokens[own * count + column]
                      : role == Role::Mask    ? column < past + count
                      : role == Role::End     ? past + count
                      : role == Role::HasPast ? past > 0
                                              : past + column;
      auto real = static_cast<float>(value);
      // A token that is too large must not turn into another.
      auto word = static_cast<int32_t>(
          std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
      if (input.type == DLC_FLOAT32)
        memcpy(element, &real, sizeof(real));
      else if (width == sizeof(value))
        memcpy(element, &value, sizeof(value));
      else
        memcpy(element, &word, width);
    }
  }
}

bool Step::feedInputs() const {
  const manifest::Tensors &declared = *getModel().inputs();
  bool hasPrefix = dlc_model_find_input("decoder_input_ids") >= 0;
  auto getOwnRole = [&](uint32_t index) {
    return sequences[0]->inputs[index].tensor.type
               ? Role::Other
               : getRole(declared[index]->name()->c_str(), hasPrefix);
  };
  auto countBytes = [](const dlc_input &input) {
    return roundUp(countTensorBytes(input.type, input.shape, input.rank), 64);
  };
  size_t bytes = 0;
  for (uint32_t index = 0; index < declared.size(); ++index) {
    dlc_input &input = call.spareInputs[index] =
        sequences[0]->inputs[index].tensor;
    if (input.type || dlc_model_is_state(static_cast<int>(index)))
      continue;
    Role role = getOwnRole(index);
    input = describeFixed(*declared[index]);
    if (role == Role::Other ||
        !(input.type == DLC_INT64 || input.type == DLC_INT32 ||
          input.type == DLC_BOOL || input.type == DLC_FLOAT32))
      return call.fail(
          DLC_INVALID_ARGUMENT,
          "input '%s' does not follow from the tokens, and has not "
          "been given to the sequence",
          declared[index]->name()->c_str());
    shapeInput(role, input);
    bytes += countBytes(input);
  }
  if (!call.spareBytes.reserve(bytes))
    return failForMemory(call);
  char *place = call.spareBytes.data();
  for (uint32_t index = 0; index < declared.size(); ++index) {
    if (dlc_input &input = call.spareInputs[index]; input.type && !input.data) {
      input.data = std::exchange(place, place + countBytes(input));
      fillInput(getOwnRole(index), input);
    }
  }
  return true;
}

bool Step::stageLogits() const {
  const dlc_output &logits = call.spareOutputs[dlc_model_find_output("logits")];
  int64_t words = logits.rank > 0 ? logits.shape[logits.rank - 1] : 0;
  size_t rowBytes = logits.bytes / sequences.size();
  if (logits.type != DLC_FLOAT32 || words == 0 ||
      rowBytes < words * sizeof(float))
    return call.fail(DLC_INVALID_ARGUMENT,
                     "'logits' must hold float32 scores for each sequence");
  const auto *end = static_cast<const char *>(logits.data);
  for (dlc_sequence *sequence : sequences) {
    end += rowBytes;
    if (!sequence->stagedLogits.assign(
            call, {end - words * sizeof(float), DLC_FLOAT32, 1, {words}}))
      return false;
  }
  return true;
}

bool Step::run() const {
  int64_t end = getLongest() + count;
  if (!sequences[0]->makeRoom(call, end))
    return false;
  if (sequences.size() > 1) {
    int64_t capacity =
        std::ranges::max(sequences, {}, &dlc_sequence::capacity)->capacity;
    for (dlc_sequence *sequence : sequences) {
      if (!sequence->setCapacity(call, capacity))
        return false;
      // A shorter one gives those values a weight of zero, which a NaN
      // survives.
      if (sequence->tokens < getLongest() && !sequence->clearUpTo(call, end))
        return false;
    }
  }
  std::ranges::fill(call.spareOutputs, dlc_output{});
  int side =
      dlc_model_find_function(sequences[0]->tokens ? "dlc.next" : "dlc.first");
  if (!feedInputs() || !stage(call, std::max(side, 0), sequences, count - 1) ||
      !stageLogits())
    return false;
  // The call's own result is only the length of the longest.
  if (sequences.size() > 1)
    for (dlc_sequence *sequence : sequences)
      for (Slot &slot : sequence->slots)
        slot.stagedLength = slot.length + count;
  return true;
}

//===----------------------------------------------------------------------===//
// Appending
//===----------------------------------------------------------------------===//

static bool checkTokens(DlcCall &call, const dlc_sequence &sequence,
                        const int64_t *tokens, size_t count) {
  int logits = dlc_model_find_output("logits");
  if (findTokens() < 0 || logits < 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "the model is no decoder: it needs the input 'input_ids' "
                     "and the output 'logits'");
  if (!tokens || count == 0)
    return call.fail(DLC_INVALID_ARGUMENT, "there are no tokens to append");
  int64_t limit = getManifest().context_length();
  if (limit > 0 && std::cmp_greater(count, limit - sequence.tokens))
    return call.fail(DLC_CHECK_FAILED,
                     "the context is full: %" PRId64 " tokens and %zu more "
                     "exceed the model's %" PRId64,
                     sequence.tokens, count, limit);
  // A gather would count it from the end of the vocabulary.
  if (int64_t least = *std::min_element(tokens, tokens + count); least < 0)
    return call.fail(DLC_INVALID_ARGUMENT, "the token %" PRId64 " is negative",
                     least);
  return true;
}

/// How many of `count` tokens the next call can take.
static int64_t chooseChunk(const dlc_sequence &sequence, int64_t count) {
  const auto &shape = *getModel().inputs()->Get(findTokens())->shape();
  if (shape.size() > 0 && shape[shape.size() - 1]->size() == 1)
    return 1;
  // The later side of a merged decoder may have been traced with no causal
  // mask.
  if (dlc_model_find_function("dlc.first") >= 0)
    return sequence.tokens == 0 ? count : 1;
  int64_t chunks = (count + maxChunk - 1) / maxChunk;
  return (count + chunks - 1) / chunks;
}

static bool growsAlone(const State &state) { return state.axis() >= 0; }

static bool append(DlcCall &call, dlc_sequence &sequence, const int64_t *tokens,
                   int64_t count) {
  int64_t start = sequence.tokens;
  // Where a later call's failure could not be undone, all work on a copy.
  dlc_sequence spare;
  bool usesCopy = chooseChunk(sequence, count) < count &&
                  !std::ranges::all_of(getStates(), growsAlone);
  if (usesCopy && !(spare.initialize(call) && spare.copy(call, sequence)))
    return false;
  dlc_sequence *own = usesCopy ? &spare : &sequence;
  if (!own->makeRoom(call, start + count))
    return false;
  for (int64_t done = 0; done < count;) {
    int64_t chunk = chooseChunk(*own, count - done);
    if (!Step{call, {&own, 1}, tokens + done, chunk}.run()) {
      if (done > 0)
        own->rewind(call, start);
      return false;
    }
    own->commit();
    own->tokens += chunk;
    done += chunk;
  }
  own->logits.swap(own->stagedLogits);
  if (usesCopy)
    sequence.swap(spare);
  return true;
}

dlc_status dlc_model_append(dlc_context *context, dlc_sequence *sequence,
                            const int64_t *tokens, size_t count) {
  if (begin(context, sequence) &&
      checkTokens(*context, *sequence, tokens, count))
    append(*context, *sequence, tokens, static_cast<int64_t>(count));
  return getStatus(context);
}

/// Whether one call can serve both.
static bool canShareCall(const dlc_sequence &first, const dlc_sequence &other) {
  auto hasInputs = [](const dlc_sequence &sequence) {
    return std::ranges::any_of(sequence.inputs, [](const HostTensor &input) {
      return input.tensor.type != 0;
    });
  };
  // At different lengths each must write at its own, and see only what it has.
  bool areAlike = first.tokens == other.tokens;
  auto fits = [&](const State &state) {
    return state.axis() > 0 &&
           getModel().inputs()->Get(state.input())->shape()->Get(0)->size() <
               0 &&
           (areAlike || state.kind() == manifest::StateKind_Indexed);
  };
  return !hasInputs(first) && !hasInputs(other) &&
         std::ranges::all_of(getStates(), fits) &&
         (areAlike || (first.tokens > 0 && other.tokens > 0 &&
                       (dlc_model_find_input("attention_mask") >= 0 ||
                        dlc_model_find_input("position_ids") >= 0)));
}

static bool decode(DlcCall &call, Sequences all, const int64_t *tokens) {
  for (size_t index = 0; index < all.size(); ++index) {
    if (!begin(&call, all[index]) ||
        !checkTokens(call, *all[index], tokens ? tokens + index : nullptr, 1))
      return false;
    if (std::ranges::count(all.first(index), all[index]) > 0)
      return call.fail(DLC_INVALID_ARGUMENT, "a sequence is given twice");
  }
  for (size_t first = 0, count; first < all.size(); first += count) {
    for (count = 1; first + count < all.size() && count < maxBatch &&
                    canShareCall(*all[first], *all[first + count]);)
      ++count;
    if (!Step{call, all.subspan(first, count), tokens + first, 1}.run())
      return false;
  }
  for (dlc_sequence *sequence : all) {
    sequence->commit();
    ++sequence->tokens;
    sequence->logits.swap(sequence->stagedLogits);
  }
  return true;
}

dlc_status dlc_model_decode(dlc_context *context,
                            dlc_sequence *const *sequences,
                            const int64_t *tokens, size_t count) {
  if (begin(context, sequences && count > 0 ? sequences[0] : nullptr))
    decode(*context, {sequences, count}, tokens);
  return getStatus(context);
}

//===----------------------------------------------------------------------===//
// The rest of a decoder's API
//===----------------------------------------------------------------------===//

dlc_status dlc_model_set_input(dlc_context *context, dlc_sequence *sequence,
                               int index, const dlc_input *input) {
  if (!begin(context, sequence))
    return getStatus(context);
  if (static_cast<unsigned>(index) >= sequence->inputs.size() ||
      index == findTokens() || dlc_model_is_state(static_cast<int>(index)))
    context->fail(DLC_INVALID_ARGUMENT,
                  "input %d is the tokens, a state or none of the model's",
                  index);
  else if (!input || !input->data ||
           static_cast<unsigned>(input->rank) > DLC_MAX_RANK ||
           input->type != getModel().inputs()->Get(index)->type() ||
           countTensorBytes(input->type, input->shape, input->rank) < 0)
    context->fail(DLC_INVALID_ARGUMENT,
                  "input '%s' has no data, or the wrong type or shape",
                  getModel().inputs()->Get(index)->name()->c_str());
  else
    (void)sequence->inputs[index].assign(*context, *input);
  return getStatus(context);
}

dlc_status dlc_model_rewind(dlc_context *context, dlc_sequence *sequence,
                            int64_t length) {
  if (!begin(context, sequence))
    return getStatus(context);
  bool isShorter = length < sequence->tokens;
  if (length < 0 || length > sequence->tokens)
    context->fail(DLC_INVALID_ARGUMENT,
                  "cannot rewind %" PRId64 " tokens to %" PRId64,
                  sequence->tokens, length);
  else if (isShorter && length > 0 && sequence->hasChangedOtherwise)
    context->fail(DLC_INVALID_ARGUMENT,
                  "each token replaces this model's state, so it can only be "
                  "rewound to 0; clone the sequence instead");
  else if (isShorter || length == 0) {
    sequence->rewind(*context, length);
    sequence->logits.tensor = {};
  }
  return getStatus(context);
}

int64_t dlc_model_sequence_length(const dlc_sequence *sequence) {
  return sequence ? sequence->tokens : 0;
}

const float *dlc_model_logits(const dlc_sequence *sequence, size_t *count) {
  bool hasAny = sequence && sequence->logits.tensor.type;
  if (count)
    *count = hasAny ? sequence->logits.tensor.shape[0] : 0;
  return hasAny ? static_cast<const float *>(sequence->logits.tensor.data)
                : nullptr;
}
