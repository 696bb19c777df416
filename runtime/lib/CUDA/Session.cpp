// A context on a GPU: its memory, its streams, and the course of one call.

#include "Session.h"

#include <algorithm>
#include <utility>

using namespace dlc;
using namespace dlc::cuda;

/// What kernels assume of every buffer, for their widest loads.
static constexpr Address alignment = 16;

static bool hasChecks() { return dlc_messages[0] != 0; }

void Session::open(int ordinal, const Session *original) {
  runtime::PortCounts ports;
  if (!device.hold(original ? &original->device : nullptr) ||
      !arenas.allocate(dlc_arena_count) || !inputPorts.allocate(ports.inputs) ||
      !outputPorts.allocate(ports.outputs)) {
    fail(DLC_OUT_OF_RESOURCES, "out of memory for a context");
    return;
  }
  if (!original && !device->open(*this, ordinal))
    return;
  Device::Scope scope(*device.get());
  const char *action = "prepare the GPU";
  if (!check(scope.result, action) ||
      !check(device->cuStreamCreate(&ownStream, nonBlockingStream), action) ||
      !check(device->cuEventCreate(&finished, untimedEvent), action) ||
      !check(device->cuEventCreate(&checked, untimedEvent), action) ||
      !check(device->cuEventCreate(&timers[0], 0), action) ||
      !check(device->cuEventCreate(&timers[1], 0), action) ||
      (!original && !device->load(*this, ownStream)) ||
      !reserve(fault, sizeof(DlcFault), "a context"))
    return;
  if (!launcher.open(*device.get()))
    fail(DLC_OUT_OF_RESOURCES, "out of memory for a context");
}

void Session::close() {
  if (!device.get() || !device->context)
    return;
  Device::Scope scope(*device.get());
  if (isUnfinished)
    device->cuEventSynchronize(finished);
  launcher.close();
  auto release = [&](const Memory &memory) {
    if (memory.address)
      device->cuMemFree_v2(memory.address);
  };
  std::for_each(arenas.begin(), arenas.end(), release);
  for (runtime::Array<Port> *ports : {&inputPorts, &outputPorts})
    for (const Port &port : *ports)
      release(port.staging);
  release(scratch);
  release(fault);
  release(rowTable);
  for (Event event : {finished, checked, timers[0], timers[1]})
    if (event)
      device->cuEventDestroy_v2(event);
  if (ownStream)
    device->cuStreamDestroy_v2(ownStream);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

void Session::run(void (*program)(DlcCall *)) {
  if (shapesOnly)
    return program(this);
  Device::Scope scope(*device.get());
  if (!check(scope.result, "use the GPU"))
    return;
  current = isOnDevice ? static_cast<Stream>(stream) : ownStream;
  // The last call may still be using the same memory, on another stream.
  if (isUnfinished)
    check(device->cuStreamWaitEvent(current, finished, 0), "use the stream");
  if (hasChecks() && mayHaveFault)
    check(device->cuMemsetD8Async(fault.address, 0, sizeof(DlcFault), current),
          "use the stream");
  for (size_t index = 0; index < inputTensors->size() && proceeds(); ++index)
    placeInput(index);
  for (Port &port : outputPorts)
    port.address = 0;
  if (runtime::getManifest().states()->size() > 0)
    placeRowTable();

  program(this);
  layout = runtime::plainLayout;
  // A later call could not undo what the caller does with wrong results. So
  // this one waits for its checks, but the kernels after those keep the GPU
  // busy.
  const char *action = "use the stream";
  bool awaitsChecks = isOnDevice && proceeds() && launcher.hasChecks() &&
                      launcher.flushChecks(current) &&
                      check(device->cuEventRecord(checked, current), action);
  if (proceeds() && launcher.flush(current) && outputs)
    deliverOutputs();
  launcher.discard();
  if (awaitsChecks &&
      check(device->cuStreamWaitEvent(ownStream, checked, 0), action))
    waitFor(ownStream);

  isUnfinished = isOnDevice && proceeds() &&
                 check(device->cuEventRecord(finished, current), action);
  if (!isUnfinished)
    wait();
}

bool Session::wait() {
  if (proceeds())
    launcher.flush(current);
  return waitFor(current);
}

bool Session::waitFor(Stream queue) {
  const char *action = "run the model on the GPU";
  DlcFault found = {};
  if (proceeds() && hasChecks())
    check(device->cuMemcpyDtoHAsync_v2(&found, fault.address, sizeof(found),
                                       queue),
          action);
  if (check(device->cuStreamSynchronize(queue), action) && found.message)
    dlc_rt_fail_check(this, found.message, found.first, found.second);
  mayHaveFault = hasFailed();
  return !hasFailed();
}

int64_t Session::read(Address element) {
  int64_t value = 0;
  if (launcher.flush(current))
    check(device->cuMemcpyDtoHAsync_v2(&value, element, sizeof(value), current),
          "read a size from the GPU");
  return wait() ? value : 0;
}

bool Session::copyState(size_t offset, void *target, const void *source,
                        size_t bytes) {
  const char *action = "copy a parameter";
  Device::Scope scope(*device.get());
  Address place = device->state + offset;
  return check(scope.result, action) &&
         (!isUnfinished ||
          check(device->cuEventSynchronize(finished), action)) &&
         check(target   ? device->cuMemcpyDtoHAsync_v2(target, place, bytes,
                                                       ownStream)
               : source ? device->cuMemcpyHtoDAsync_v2(place, source, bytes,
                                                       ownStream)
                        : device->cuMemsetD8Async(place, 0, bytes, ownStream),
               action) &&
         check(device->cuStreamSynchronize(ownStream), action);
}

void Session::launch(int64_t id, const DlcDeviceKernel &kernel,
                     const uint64_t *words, int64_t blocks) {
  uint64_t *parameters = launcher.add(id, kernel, blocks);
  if (!parameters)
    return;
  std::copy_n(words, kernel.words, parameters);
  parameters[0] = fault.address;
  parameters[kernel.words] = scratch.address;
  // A failed check has to end a loop, however many steps that has.
  if (launcher.isFull() && launcher.flush(current) && hasChecks())
    wait();
}

int64_t Session::time(int64_t id, const DlcDeviceKernel &kernel,
                      const uint64_t *words, int64_t blocks) {
  const char *action = "time a kernel";
  launch(id, kernel, words, blocks);
  float milliseconds = 0;
  if (check(device->cuEventRecord(timers[0], current), action) &&
      launcher.flush(current) &&
      check(device->cuEventRecord(timers[1], current), action) && wait())
    check(device->cuEventElapsedTime(&milliseconds, timers[0], timers[1]),
          action);
  return static_cast<int64_t>(milliseconds * 1e6);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

bool Session::reserve(Memory &memory, int64_t bytes, const char *purpose,
                      bool keepsContents) {
  auto needed = static_cast<size_t>(bytes);
  if (!proceeds() || needed <= memory.capacity)
    return proceeds();
  Memory old = std::exchange(memory, {});
  auto releaseOld = [&] {
    // Kernels may still be using it.
    if (old.address) {
      wait();
      device->cuMemFree_v2(std::exchange(old.address, 0));
    }
  };
  if (!keepsContents)
    releaseOld();
  // Sizes that creep up, as a sequence's do, must not allocate in every call.
  size_t roomy = old.capacity + old.capacity / 4;
  if (needed < roomy &&
      device->cuMemAlloc_v2(&memory.address, roomy) == success)
    memory.capacity = roomy;
  else if (device->allocate(*this, memory.address, needed, purpose))
    memory.capacity = needed;
  if (old.address && proceeds() && launcher.flush(current))
    check(device->cuMemcpyDtoDAsync_v2(memory.address, old.address,
                                       old.capacity, current),
          "move a buffer on the GPU");
  releaseOld();
  return proceeds();
}

/// A kernel that touched any other address would ruin the process's use of the
/// GPU for good.
bool Session::checkIsOnDevice(const void *data, const char *kind,
                              const manifest::Tensor &tensor) {
  // Pinned memory of the host has a GPU's number too.
  int number = -1, type = 0;
  auto address = reinterpret_cast<Address>(data);
  device->cuPointerGetAttribute(&number, pointerDevice, address);
  device->cuPointerGetAttribute(&type, pointerMemoryType, address);
  return (number == device->number && type == deviceMemory) ||
         fail(DLC_INVALID_ARGUMENT, "%s '%s' is not in the memory of GPU %d",
              kind, tensor.name()->c_str(), device->number);
}

void Session::placeInput(size_t index) {
  Port &port = inputPorts[index];
  const void *data = inputs[index].data;
  auto given = reinterpret_cast<Address>(data);
  size_t bytes = inputBytes[index];
  // An empty state has a place all the same, at which the call extends it.
  bool isState = sequence && dlc_model_is_state(static_cast<int>(index));
  port.address = isState ? given : 0;
  if (isState || bytes == 0 ||
      (isOnDevice &&
       !checkIsOnDevice(data, "input", *inputTensors->Get(index))))
    return;
  if (isOnDevice && given % alignment == 0) {
    port.address = given;
  } else if (reserve(port.staging, bytes, "an input")) {
    port.address = port.staging.address;
    check(
        isOnDevice
            ? device->cuMemcpyDtoDAsync_v2(port.address, given, bytes, current)
            : device->cuMemcpyHtoDAsync_v2(port.address, data, bytes, current),
        "copy an input to the GPU");
  }
}

void Session::placeRowTable() {
  runtime::RowTable wanted = {};
  if (sequence)
    std::copy_n(layout.rows, wanted.size(), wanted.begin());
  // The copy may read its source at any time, so that is no local.
  if (std::exchange(rows, wanted) != wanted &&
      !(reserve(rowTable, sizeof(rows), "a context") &&
        check(device->cuMemcpyHtoDAsync_v2(rowTable.address, rows.data(),
                                           sizeof(rows), current),
              "copy the places of sequences to the GPU")))
    rows = {-1};
  layout.rows = reinterpret_cast<const int64_t *>(rowTable.address);
}

void Session::placeOutput(size_t index) {
  // The staging memory, in the terms of `reserveOutput`.
  struct Owned {
    void *data() const { return reinterpret_cast<void *>(memory.address); }
    size_t size() const { return memory.capacity; }
    bool reserve(size_t bytes) const {
      return session.reserve(memory, bytes, "an output");
    }
    Session &session;
    Memory &memory;
  };
  Port &port = outputPorts[index];
  Owned staging{*this, port.staging};
  const dlc_output &output = outputs[index];
  if (!(isOnDevice ? reserveOutput(index, staging)
                   : reserveOutput(index, ownedOutputs[index])) ||
      (isOnDevice && output.bytes > 0 &&
       !checkIsOnDevice(output.data, "output", *outputTensors->Get(index))))
    return;
  port.address = reinterpret_cast<Address>(output.data);
  if ((!isOnDevice || port.address % alignment != 0) &&
      staging.reserve(output.bytes))
    port.address = port.staging.address;
}

void Session::deliverOutputs() {
  for (size_t index = 0; index < outputTensors->size(); ++index) {
    const dlc_output &output = outputs[index];
    Address from = outputPorts[index].address;
    auto to = reinterpret_cast<Address>(output.data);
    if (output.bytes > 0 && from && !(isOnDevice && from == to))
      check(isOnDevice
                ? device->cuMemcpyDtoDAsync_v2(to, from, output.bytes, current)
                : device->cuMemcpyDtoHAsync_v2(output.data, from, output.bytes,
                                               current),
            "copy an output from the GPU");
  }
}
