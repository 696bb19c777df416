// The one way in which dlc writes files: whole, or not at all.

#include "dlc/Formats/Draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace dlc;

static constexpr char draftPattern[] = ".dlc-draft-XXXXXX";

static int openFolder(int parent, const char *name) {
  return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/// Calls `visit` with the folder and the name of each thing in it.
static void forEachEntry(int parent, const char *name,
                         void (*visit)(int, const char *)) {
  int folder = openFolder(parent, name);
  DIR *entries = folder < 0 ? nullptr : fdopendir(folder);
  if (!entries) {
    close(folder);
    return;
  }
  while (const dirent *entry = readdir(entries))
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      visit(folder, entry->d_name);
  closedir(entries);
}

static void removeTree(int parent, const char *name) {
  if (unlinkat(parent, name, 0) == 0)
    return;
  forEachEntry(parent, name, removeTree);
  unlinkat(parent, name, AT_REMOVEDIR);
}

static void removeIfAbandoned(int parent, const char *name) {
  if (strlen(name) != strlen(draftPattern) ||
      strncmp(name, draftPattern, strcspn(draftPattern, "X")) != 0)
    return;
  int draft = openFolder(parent, name);
  if (draft < 0)
    return;
  if (flock(draft, LOCK_EX | LOCK_NB) == 0)
    removeTree(parent, name);
  close(draft);
}

int Draft::open(const char *path) {
  const char *slash = strrchr(path, '/');
  int length = slash ? static_cast<int>(slash + 1 - path) : 0;
  if (length + sizeof(draftPattern) > sizeof(folder))
    return ENAMETOOLONG;
  snprintf(folder, sizeof(folder), "%.*s.", length, path);
  forEachEntry(AT_FDCWD, folder, removeIfAbandoned);

  // Until it is locked, another process may take a new folder for abandoned.
  while (true) {
    memcpy(folder + length, draftPattern, sizeof(draftPattern));
    if (!mkdtemp(folder))
      return errno;
    lock = openFolder(AT_FDCWD, folder);
    if (lock < 0 && errno != ENOENT) {
      int error = errno;
      rmdir(folder);
      return error;
    }
    // Where a file system has no locks, nobody can remove the folder either.
    while (flock(lock, LOCK_EX) != 0 && errno == EINTR) {
    }
    if (access(folder, F_OK) == 0)
      return 0;
    close(lock);
    lock = -1;
  }
}

int Draft::commit(const char *name, const char *path, bool isDurable) {
  // Not stat, which glibc has as a function only from 2.33 on.
  struct statx old;
  bool replaces = statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_MODE, &old) == 0;
  if (replaces && !S_ISREG(old.stx_mode))
    return S_ISDIR(old.stx_mode) ? EISDIR : EINVAL;
  int file = openat(lock, name, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return errno;
  if (replaces)
    fchmod(file, old.stx_mode & ACCESSPERMS);
  bool isDone = (!isDurable || fsync(file) == 0) &&
                renameat(lock, name, AT_FDCWD, path) == 0;
  int error = isDone ? 0 : errno;
  close(file);
  return error;
}

void Draft::discard() {
  if (lock < 0)
    return;
  removeTree(AT_FDCWD, folder);
  close(lock);
  lock = -1;
}
