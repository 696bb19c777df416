// A sequence: the state of one text or stream.
//
// A call on it only *stages* the new state. What it adds in place lies beyond
// the old lengths, and what it replaces goes to a second buffer. So nothing has
// changed until `commit`.

#ifndef DLC_RUNTIME_SEQUENCES_SEQUENCE_H
#define DLC_RUNTIME_SEQUENCES_SEQUENCE_H

#include "StateMemory.h"

#include <span>

namespace dlc::runtime {

/// A tensor that is the sequence's own.
template <typename Memory>
struct OwnedTensor {
  /// The source's data lies in the same kind of memory. Null stands for zeros.
  [[nodiscard]] bool assign(DlcCall &call, const dlc_input &source);
  void swap(OwnedTensor &other) {
    memory.swap(other.memory);
    std::swap(tensor, other.tensor);
  }

  Memory memory;
  /// Its type is 0 while there is none.
  dlc_input tensor = {};
};
using HostTensor = OwnedTensor<Buffer>;
using StateTensor = OwnedTensor<StateMemory>;
template <>
bool HostTensor::assign(DlcCall &call, const dlc_input &source);
template <>
bool StateTensor::assign(DlcCall &call, const dlc_input &source);

/// The value of one of the manifest's states.
struct Slot {
  /// In place, it is `runs` runs, each with room for `capacity` steps. One that
  /// does not grow is a single step.
  size_t offset = 0, runs = 1, stepBytes = 0;
  int64_t length = 0, stagedLength = 0;
  /// If it is replaced instead.
  StateTensor value, staged;
};

inline std::span<const manifest::State> getStates() {
  const auto *states = getManifest().states();
  return {reinterpret_cast<const manifest::State *>(states->Data()),
          states->size()};
}

inline const manifest::Function &getModel() {
  return *getManifest().functions()->Get(0);
}

} // namespace dlc::runtime

struct dlc_sequence {
  /// What gives false has made the call fail.
  bool initialize(DlcCall &call);
  bool copy(DlcCall &call, const dlc_sequence &original);
  /// Gives each state that grows exactly this much room, which is no less.
  bool setCapacity(DlcCall &call, int64_t wanted);
  bool makeRoom(DlcCall &call, int64_t length);
  /// Makes what lies between each state's length and `end` finite.
  bool clearUpTo(DlcCall &call, int64_t end);
  void commit();
  void swap(dlc_sequence &other);
  void rewind(DlcCall &call, int64_t length);

  dlc::runtime::Array<dlc::runtime::Slot> slots;
  /// Holds all states that are kept in place.
  dlc::runtime::StateMemory cache;
  int64_t capacity = 0;
  /// Below this, all of `cache` has been written.
  int64_t written = 0;
  /// What a call found that `capacity` has to be.
  int64_t neededCapacity = 0;
  int64_t calls = 0;
  /// Whether a state has changed other than by growing, and so cannot go back.
  bool hasChangedOtherwise = false;

  /// The rest is for a decoder.
  int64_t tokens = 0;
  dlc::runtime::Array<dlc::runtime::HostTensor> inputs;
  dlc::runtime::HostTensor logits, stagedLogits;
};

namespace dlc::runtime {

/// Runs a function on `call.spareInputs` and `call.spareOutputs`, once it has
/// filled in the states. Several sequences must have one capacity, with room
/// for the call, and states that are all in place, with a row for each.
bool stage(DlcCall &call, int function,
           std::span<dlc_sequence *const> sequences, int64_t skippedLogits = 0);

/// Begins a call of the API, and checks what all of those take.
bool begin(DlcCall *call, const dlc_sequence *sequence);
inline dlc_status getStatus(const DlcCall *call) {
  return call ? call->status.load() : DLC_INVALID_ARGUMENT;
}

} // namespace dlc::runtime

#endif // DLC_RUNTIME_SEQUENCES_SEQUENCE_H
