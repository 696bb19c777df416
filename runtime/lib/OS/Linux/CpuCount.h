// What Linux says of the processors that a process may use.

#ifndef DLC_RUNTIME_OS_LINUX_CPUCOUNT_H
#define DLC_RUNTIME_OS_LINUX_CPUCOUNT_H

#include <sched.h>

#include <span>

namespace dlc::runtime::os {

// `root` is the folder that holds proc and sys.

/// The whole processors in the tightest CPU quota on this process, at least 1,
/// or INT_MAX if it has none.
int readCgroupCpuLimit(const char *root);

/// The cores that have any of these hardware threads.
int countCores(const char *root, std::span<const cpu_set_t> allowed);

} // namespace dlc::runtime::os

#endif // DLC_RUNTIME_OS_LINUX_CPUCOUNT_H
