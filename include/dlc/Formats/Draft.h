// The one way in which dlc writes files: whole, or not at all.
//
// Files are written into a hidden folder beside their destination, and renamed
// once they are complete. The folder is locked for as long as its process
// lives. So one that nobody holds is from a killed run, and the next draft in
// the same place removes it.

#ifndef DLC_FORMATS_DRAFT_H
#define DLC_FORMATS_DRAFT_H

#include <limits.h>

namespace dlc {

/// Its functions give an error number, or 0.
class Draft {
public:
  Draft() = default;
  Draft(const Draft &) = delete;
  ~Draft() { discard(); }

  /// Makes the folder beside `path`.
  [[nodiscard]] int open(const char *path);
  const char *getFolder() const { return folder; }

  /// Moves the folder's file `name` to `path`. It takes the permissions of a
  /// file that it replaces. If `isDurable`, it is on the disk before that goes.
  [[nodiscard]] int commit(const char *name, const char *path, bool isDurable);
  /// Removes the folder, with all that is left in it.
  void discard();

private:
  char folder[PATH_MAX] = "";
  int lock = -1;
};

} // namespace dlc

#endif // DLC_FORMATS_DRAFT_H
