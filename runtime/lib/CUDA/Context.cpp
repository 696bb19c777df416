// Runs a program on a GPU.

#include "Session.h"

#include <algorithm>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::runtime;

static void *asPointer(Address address) {
  return reinterpret_cast<void *>(address);
}

dlc_context *target::createContext(const dlc_options &options,
                                   const dlc_context *original) {
  auto *session = create<Session>();
  if (session)
    session->open(options.device, static_cast<const Session *>(original));
  return session;
}

void target::destroyContext(dlc_context *context) {
  getSession(context).close();
  destroy(&getSession(context));
}

void target::run(DlcCall &call, void (*program)(DlcCall *)) {
  getSession(&call).run(program);
}

void target::reserveOutput(DlcCall &call, size_t index) {
  getSession(&call).placeOutput(index);
}

bool target::readState(DlcCall &call, size_t offset, void *data, size_t bytes) {
  return getSession(&call).copyState(offset, data, nullptr, bytes);
}

bool target::writeState(DlcCall &call, size_t offset, const void *data,
                        size_t bytes) {
  return getSession(&call).copyState(offset, nullptr, data, bytes);
}

const void *dlc_rt_weights(DlcCall *call) {
  return asPointer(getSession(call).device->weights);
}

void *dlc_rt_state(DlcCall *call) {
  return asPointer(getSession(call).device->state);
}

const void *dlc_rt_input(DlcCall *call, int64_t input) {
  return asPointer(getSession(call).inputPorts[input].address);
}

void *dlc_rt_output(DlcCall *call, int64_t output) {
  Address address = getSession(call).outputPorts[output].address;
  return address ? asPointer(address) : call->outputs[output].data;
}

int64_t dlc_rt_read(DlcCall *call, const int64_t *element) {
  if (!call->proceeds())
    return 0;
  return getSession(call).read(reinterpret_cast<Address>(element));
}

static void *reserveArena(DlcCall *call, int64_t number, int64_t bytes,
                          bool keepsContents) {
  Memory &arena = getSession(call).arenas[number];
  getSession(call).reserve(arena, bytes, "intermediate results", keepsContents);
  return asPointer(arena.address);
}

void *dlc_rt_reserve(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(call, arena, bytes, false);
}

void *dlc_rt_grow(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(call, arena, bytes, true);
}

void dlc_rt_reserve_launch(DlcCall *call, int64_t bytes, int64_t, int64_t) {
  if (bytes > 0)
    getSession(call).reserve(getSession(call).scratch, bytes, "scratch");
}

void dlc_rt_launch(DlcCall *call, const void *kernel, const void *arguments,
                   int64_t tasks, int64_t, int64_t id, int64_t flops,
                   int64_t bytes) {
  if (!call->proceeds() || tasks <= 0)
    return;
  const auto &described = *static_cast<const DlcDeviceKernel *>(kernel);
  const auto *words = static_cast<const uint64_t *>(arguments);
  Session &session = getSession(call);
  if (call->profiling)
    call->addToProfile(id, session.time(id, described, words, tasks), flops,
                       bytes);
  else
    session.launch(id, described, words, tasks);
}
