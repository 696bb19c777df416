// Reads NumPy's .npz format, which is a zip archive of .npy files.

#include "Tensor.h"
#include "dlc/Support/InputFiles.h"

#include <minizip/unzip.h>

using namespace llvm;
using namespace dlc::tool;

/// The stated size is not trusted, so memory grows only with what is there.
static std::optional<std::string> readMember(unzFile archive) {
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  int count = unzOpenCurrentFile(archive);
  while (count >= 0 &&
         (count = unzReadCurrentFile(archive, piece.data(), piece.size())) > 0)
    bytes.append(piece.data(), count);
  if (count < 0 || unzCloseCurrentFile(archive) != UNZ_OK)
    return std::nullopt;
  return bytes;
}

StringMap<std::string> dlc::tool::readNpz(const std::string &path) {
  if (auto file = openInputFile(path); !file)
    refuse(path + ": " + file.getError().message());
  std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()),
                                                  unzClose);
  if (!archive)
    refuse(path +
           ": not a .npz file, or a damaged one; write it with numpy.savez");
  StringMap<std::string> arrays;
  for (int status = unzGoToFirstFile(archive.get());
       status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    std::array<char, 4096> name{};
    std::optional<std::string> bytes;
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), nullptr, name.data(),
                                name.size() - 1, nullptr, 0, nullptr,
                                0) != UNZ_OK ||
        !(bytes = readMember(archive.get())))
      refuse(path + ": the archive is empty or damaged");
    if (StringRef array = name.data(); array.consume_back(".npy"))
      arrays[array] = std::move(*bytes);
  }
  return arrays;
}
