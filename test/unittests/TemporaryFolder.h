// A folder for one test's files.

#ifndef DLC_TEST_UNITTESTS_TEMPORARYFOLDER_H
#define DLC_TEST_UNITTESTS_TEMPORARYFOLDER_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>
#include <string>

namespace dlc {

class TemporaryFolder {
public:
  TemporaryFolder() {
    llvm::SmallString<128> created;
    llvm::cantFail(llvm::errorCodeToError(
        llvm::sys::fs::createUniqueDirectory("dlc-test", created)));
    path = created.str().str();
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  std::string operator/(const std::string &name) const { return path / name; }

  void write(const std::string &name, const std::string &contents) const {
    std::filesystem::create_directories((path / name).parent_path());
    std::ofstream(path / name) << contents;
  }

  std::string read(const std::string &name) const {
    std::ifstream stream(path / name);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  std::filesystem::path path;
};

} // namespace dlc

#endif // DLC_TEST_UNITTESTS_TEMPORARYFOLDER_H
