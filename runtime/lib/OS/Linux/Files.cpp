// Linux's files, through glibc.

#include "OS/System.h"
#include "dlc/Formats/Draft.h"
#include "dlc/Runtime/ProgramABI.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace dlc;
using namespace dlc::runtime;

static os::Cause describe(int error) {
  return error == 0        ? nullptr
         : error == ENOMEM ? os::outOfMemory
                           : strerror(error);
}

os::Cause os::map(const char *path, MappedFile &mapped) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return describe(errno);
  // Not fstat, which glibc has as a function only from 2.33 on.
  char first;
  int error = read(file, &first, 1) < 0 ? errno : 0;
  if (off_t length = lseek(file, 0, SEEK_END); !error && length > 0) {
    void *data = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
      error = errno;
    else
      mapped = {static_cast<const char *>(data), static_cast<size_t>(length)};
  }
  close(file);
  return describe(error);
}

void os::unmap(const MappedFile &file) {
  munmap(const_cast<char *>(file.data), file.size);
}

os::Cause os::write(File file, const char *bytes, size_t count) {
  return fwrite(bytes, 1, count, reinterpret_cast<FILE *>(file)) == count
             ? nullptr
             : describe(errno);
}

os::Cause os::replaceFile(const char *path, Cause (*fill)(File, void *),
                          void *user) {
  Draft draft;
  if (int error = draft.open(path))
    return describe(error);
  char name[PATH_MAX + sizeof("/state")];
  snprintf(name, sizeof(name), "%s/state", draft.getFolder());
  FILE *file = fopen(name, "wxe");
  if (!file)
    return describe(errno);
  Cause cause = fill(reinterpret_cast<File>(file), user);
  if (fclose(file) != 0 && !cause)
    cause = describe(errno);
  return cause ? cause
               : describe(draft.commit("state", path, /*isDurable=*/true));
}

void os::findOwnFile(char (&path)[maxPathBytes]) {
  static_assert(maxPathBytes >= PATH_MAX);
  Dl_info library = {}, program = {};
  dladdr(dlc_manifest, &library);
  dladdr(reinterpret_cast<void *>(getauxval(AT_PHDR)), &program);
  // The program's own name is only what it was started as.
  if (library.dli_fbase != program.dli_fbase)
    snprintf(path, maxPathBytes, "%s", library.dli_fname);
  else if (!realpath("/proc/self/exe", path))
    path[0] = 0;
}
