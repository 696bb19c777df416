// Finds how many processors this process may keep busy.

#include "CpuCount.h"
#include "OS/System.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>

using namespace dlc::runtime;

static constexpr size_t maskCount = 8;

int os::countUsableCores() {
  cpu_set_t masks[maskCount];
  int cores = sched_getaffinity(0, sizeof(masks), masks) == 0
                  ? countCores("", masks)
                  : 1;
  return std::min(cores, readCgroupCpuLimit(""));
}

/// Leaves `text` empty if the file cannot be read.
template <size_t Size>
static void readFile(const char *folder, const char *name, char (&text)[Size]) {
  char path[PATH_MAX];
  snprintf(path, sizeof(path), "%s/%s", folder, name);
  ssize_t length = 0;
  if (int file = open(path, O_RDONLY | O_CLOEXEC); file >= 0) {
    length = read(file, text, Size - 1);
    close(file);
  }
  text[std::max<ssize_t>(length, 0)] = 0;
}

/// Gives 0 for "max" and "-1", which mean no limit.
static int64_t parseNumber(const char *text) {
  int64_t value = 0;
  for (; *text >= '0' && *text <= '9' && value < INT64_MAX / 100; ++text)
    value = value * 10 + (*text - '0');
  return value;
}

/// A core goes by its first thread. Two threads share its FMA units, so a
/// second would only wait.
int os::countCores(const char *root, std::span<const cpu_set_t> allowed) {
  cpu_set_t cores[maskCount] = {};
  for (size_t cpu = 0; cpu < 8 * allowed.size_bytes(); ++cpu) {
    if (!CPU_ISSET_S(cpu, allowed.size_bytes(), allowed.data()))
      continue;
    char name[96], siblings[16];
    snprintf(name, sizeof(name),
             "sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
             cpu);
    readFile(root, name, siblings);
    CPU_SET_S(*siblings ? parseNumber(siblings) : cpu, sizeof(cores), cores);
  }
  return CPU_COUNT_S(sizeof(cores), cores);
}

static int readQuota(const char *group, bool version2) {
  char text[64];
  readFile(group, version2 ? "cpu.max" : "cpu.cfs_quota_us", text);
  int64_t quota = parseNumber(text);
  if (quota == 0)
    return INT_MAX;
  if (!version2)
    readFile(group, "cpu.cfs_period_us", text);
  const char *space = strchr(text, ' ');
  int64_t period = parseNumber(space ? space + 1 : text);
  // Rounds down: a throttled thread holds up all the others.
  return period
             ? static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT_MAX))
             : INT_MAX;
}

/// A group's ancestors limit it too. And a container may have its own group
/// mounted as the root, in which case the longer paths do not exist.
static int readTightestQuota(const char *root, const char *path,
                             bool version2) {
  char group[PATH_MAX];
  int mountLength = snprintf(group, sizeof(group), "%s/sys/fs/cgroup%s", root,
                             version2 ? "" : "/cpu");
  char *relative = group + mountLength;
  snprintf(relative, sizeof(group) - mountLength, "%s", path);
  int limit = readQuota(group, version2);
  while (char *slash = strrchr(relative, '/')) {
    *slash = 0;
    limit = std::min(limit, readQuota(group, version2));
  }
  return limit;
}

static bool listsCpuController(char *controllers) {
  while (const char *controller = strsep(&controllers, ","))
    if (strcmp(controller, "cpu") == 0)
      return true;
  return false;
}

int os::readCgroupCpuLimit(const char *root) {
  char text[8192];
  readFile(root, "proc/self/cgroup", text);
  int limit = INT_MAX;
  char *lines = text;
  // Each line is "id:controllers:path", and version 2 lists no controllers.
  while (char *line = strsep(&lines, "\n")) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
      continue;
    bool version2 = *controllers == 0;
    if (version2 || listsCpuController(controllers))
      limit = std::min(limit, readTightestQuota(root, line, version2));
  }
  return limit;
}
