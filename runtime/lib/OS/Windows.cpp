// 64-bit Windows. Building dlc takes no SDK, so what it calls of kernel32.dll
// and of the C runtime is declared here.

#include "System.h"
#include "dlc/Runtime/ProgramABI.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>

using namespace dlc::runtime;

using Handle = intptr_t;
/// SYSTEM_LOGICAL_PROCESSOR_INFORMATION
struct ProcessorRelation {
  uint64_t mask;
  int32_t relationship;
  uint64_t details[2];
};

extern "C" {
void _aligned_free(void *);
void *_aligned_malloc(size_t, size_t);
int rand_s(unsigned *);

int CloseHandle(Handle);
Handle CreateEventW(void *, int, int, const wchar_t *);
Handle CreateFileMappingW(Handle, void *, uint32_t, uint32_t, uint32_t,
                          const wchar_t *);
Handle CreateFileW(const wchar_t *, uint32_t, uint32_t, void *, uint32_t,
                   uint32_t, Handle);
Handle CreateThread(void *, size_t, uint32_t (*)(void *), void *, uint32_t,
                    uint32_t *);
int DeleteFileW(const wchar_t *);
int FlushFileBuffers(Handle);
Handle GetCurrentProcess();
int GetFileSizeEx(Handle, int64_t *);
uint32_t GetLastError();
int GetLogicalProcessorInformation(ProcessorRelation *, uint32_t *);
uint32_t GetModuleFileNameW(Handle, wchar_t *, uint32_t);
int GetModuleHandleExW(uint32_t, const void *, Handle *);
int GetProcessAffinityMask(Handle, uint64_t *, uint64_t *);
Handle GetStdHandle(uint32_t);
void *MapViewOfFile(Handle, uint32_t, uint32_t, uint32_t, size_t);
int MoveFileExW(const wchar_t *, const wchar_t *, uint32_t);
int MultiByteToWideChar(unsigned, uint32_t, const char *, int, wchar_t *, int);
int QueryPerformanceCounter(int64_t *);
int QueryPerformanceFrequency(int64_t *);
int SetEvent(Handle);
int SwitchToThread();
int UnmapViewOfFile(const void *);
uint32_t WaitForSingleObject(Handle, uint32_t);
int WideCharToMultiByte(unsigned, uint32_t, const wchar_t *, int, char *, int,
                        const char *, int *);
int WriteFile(Handle, const void *, uint32_t, uint32_t *, void *);

/// Touches each page of a frame of RAX bytes, and keeps all registers. Each
/// compiler has its own name for this, and a library must link with any.
[[gnu::naked, gnu::used]] void ___chkstk_ms() {
  __asm__("push %rax; push %rcx; lea 24(%rsp), %rcx\n"
          "1: cmp $4096, %rax; jb 2f\n"
          "sub $4096, %rcx; test %rcx, (%rcx); sub $4096, %rax; jmp 1b\n"
          "2: sub %rax, %rcx; test %rcx, (%rcx); pop %rcx; pop %rax; ret");
}
}

static constexpr Handle invalidHandle = -1;
static constexpr uint32_t forever = ~0U;

int os::countUsableCores() {
  // A process starts in one group, of at most 64 processors.
  constexpr int32_t relationCore = 0;
  ProcessorRelation relations[512];
  uint32_t bytes = sizeof(relations);
  uint64_t allowed = 0, all;
  if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) ||
      !GetLogicalProcessorInformation(relations, &bytes))
    return 1;
  auto isUsableCore = [&](const ProcessorRelation &each) {
    return each.relationship == relationCore &&
           (!allowed || each.mask & allowed);
  };
  return std::max<int>(std::count_if(relations,
                                     relations + bytes / sizeof(*relations),
                                     isUsableCore),
                       1);
}

int64_t os::readNanoseconds() {
  constexpr int64_t perSecond = 1'000'000'000;
  int64_t ticks, frequency;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&frequency);
  return ticks / frequency * perSecond +
         ticks % frequency * perSecond / frequency;
}

bool os::drawEntropy(int64_t &bits) {
  unsigned halves[2];
  if (rand_s(halves) != 0 || rand_s(halves + 1) != 0)
    return false;
  memcpy(&bits, halves, sizeof(bits));
  return true;
}

void os::writeToConsole(const char *text) {
  constexpr auto standardError = static_cast<uint32_t>(-12);
  (void)write(GetStdHandle(standardError), text, strlen(text));
}

void *os::allocate(size_t bytes, size_t alignment) {
  return _aligned_malloc(bytes, alignment);
}

void os::release(void *memory, size_t) { _aligned_free(memory); }

size_t os::getUsableSize(size_t bytes) { return bytes; }

void os::adviseWeights(const void *, size_t) {}

//===----------------------------------------------------------------------===//
// Threads: each sleeps on an event that resets itself.
//===----------------------------------------------------------------------===//

static Handle &getEvent(os::Thread &thread) {
  return *reinterpret_cast<Handle *>(thread.condition);
}

bool os::start(Thread &thread) {
  auto enter = [](void *argument) -> uint32_t {
    auto &self = *static_cast<Thread *>(argument);
    self.work(self);
    return 0;
  };
  if (!(getEvent(thread) = CreateEventW(nullptr, false, false, nullptr)))
    return false;
  if (!(thread.handle = CreateThread(nullptr, 0, enter, &thread, 0, nullptr)))
    CloseHandle(getEvent(thread));
  return thread.handle != 0;
}

void os::join(Thread &thread) {
  WaitForSingleObject(static_cast<Handle>(thread.handle), forever);
  CloseHandle(static_cast<Handle>(thread.handle));
  CloseHandle(getEvent(thread));
}

void os::sleep(Thread &self) { WaitForSingleObject(getEvent(self), forever); }

void os::wake(Thread &thread) { SetEvent(getEvent(thread)); }

void os::yieldCpu() { SwitchToThread(); }

/// Windows does not fork.
int64_t os::getProcessId() { return 1; }

//===----------------------------------------------------------------------===//
// Files
//===----------------------------------------------------------------------===//

static constexpr unsigned utf8 = 65001;

static os::Cause getLastCause() {
  switch (GetLastError()) {
  case 2:
  case 3:
    return "No such file or directory";
  case 5:
    return "Permission denied";
  case 8:
  case 14:
    return os::outOfMemory;
  case 32:
    return "Another process has the file open";
  case 39:
  case 112:
    return "No space left on device";
  case 1113:
    return "The path is not in UTF-8";
  default:
    return "The system refused it";
  }
}

static bool widen(const char *path, wchar_t (&wide)[os::maxPathBytes]) {
  constexpr uint32_t refuseInvalid = 8;
  return MultiByteToWideChar(utf8, refuseInvalid, path, -1, wide,
                             os::maxPathBytes) > 0;
}

os::Cause os::map(const char *path, MappedFile &mapped) {
  constexpr uint32_t genericRead = 1U << 31, shareReadAndDelete = 5,
                     openExisting = 3, pageReadOnly = 2, mapRead = 4;
  wchar_t name[maxPathBytes];
  Handle file = widen(path, name)
                    ? CreateFileW(name, genericRead, shareReadAndDelete,
                                  nullptr, openExisting, 0, 0)
                    : invalidHandle;
  if (file == invalidHandle)
    return getLastCause();
  Cause cause = nullptr;
  if (int64_t length = 0; GetFileSizeEx(file, &length) && length > 0) {
    Handle mapping =
        CreateFileMappingW(file, nullptr, pageReadOnly, 0, 0, nullptr);
    if (void *data =
            mapping ? MapViewOfFile(mapping, mapRead, 0, 0, 0) : nullptr)
      mapped = {static_cast<const char *>(data), static_cast<size_t>(length)};
    else
      cause = getLastCause();
    if (mapping)
      CloseHandle(mapping);
  }
  CloseHandle(file);
  return cause;
}

void os::unmap(const MappedFile &file) { UnmapViewOfFile(file.data); }

os::Cause os::write(File file, const char *bytes, size_t count) {
  uint32_t written = 0;
  for (size_t done = 0; done < count; done += written)
    if (!WriteFile(file, bytes + done, std::min<size_t>(count - done, 1 << 30),
                   &written, nullptr))
      return getLastCause();
  return nullptr;
}

os::Cause os::replaceFile(const char *path, Cause (*fill)(File, void *),
                          void *user) {
  constexpr uint32_t genericWrite = 1U << 30, createNew = 1,
                     replaceAndWriteThrough = 9;
  char text[maxPathBytes];
  wchar_t name[maxPathBytes], draft[maxPathBytes];
  unsigned unique = 0;
  rand_s(&unique);
  if (snprintf(text, sizeof(text), "%s.%08x", path, unique) >=
      int{sizeof(text)})
    return "File name too long";
  Handle file =
      widen(path, name) && widen(text, draft)
          ? CreateFileW(draft, genericWrite, 0, nullptr, createNew, 0, 0)
          : invalidHandle;
  if (file == invalidHandle)
    return getLastCause();
  Cause cause = fill(file, user);
  if (!cause && !FlushFileBuffers(file))
    cause = getLastCause();
  CloseHandle(file);
  if (!cause && !MoveFileExW(draft, name, replaceAndWriteThrough))
    cause = getLastCause();
  if (cause)
    DeleteFileW(draft);
  return cause;
}

void os::findOwnFile(char (&path)[maxPathBytes]) {
  constexpr uint32_t fromAddressWithoutHolding = 6;
  Handle module;
  wchar_t name[maxPathBytes];
  if (!GetModuleHandleExW(fromAddressWithoutHolding, dlc_manifest, &module) ||
      !GetModuleFileNameW(module, name, maxPathBytes) ||
      !WideCharToMultiByte(utf8, 0, name, -1, path, maxPathBytes, nullptr,
                           nullptr))
    path[0] = 0;
  std::replace(path, path + strlen(path), '\\', '/');
}
