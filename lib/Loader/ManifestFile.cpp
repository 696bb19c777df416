// Finds the manifest's section in an ELF file that may be damaged.

#include "dlc/Loader/ManifestFile.h"
#include "dlc/Runtime/ElementTypes.h"

#include <elf.h>

#include <cstring>
#include <fstream>

using namespace dlc;
using namespace dlc::loader;
namespace fs = std::filesystem;

namespace {
class ElfFile {
public:
  explicit ElfFile(const fs::path &path) : path(path) {
    std::error_code error;
    size = fs::file_size(path, error);
    if (error)
      refuse(error.message());
    stream.open(path, std::ios::binary);
    if (!stream)
      refuse(std::strerror(errno));
  }

  [[noreturn]] void refuse(const std::string &cause) const {
    throw Error(path.string() + ": " + cause);
  }

  /// Empty if there is no such section, or if this is no 64-bit ELF file.
  std::vector<uint8_t> readSection(const char *name) {
    if (size < sizeof(Elf64_Ehdr))
      return {};
    Elf64_Ehdr header = read<Elf64_Ehdr>(0, 1).front();
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shstrndx >= header.e_shnum)
      return {};
    machine = header.e_machine;
    auto sections = read<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    // dlopen would map a missing part, and reading that is a fatal signal.
    for (const Elf64_Shdr &section : sections)
      if (section.sh_type != SHT_NOBITS)
        checkRange(section.sh_offset, section.sh_size);
    const Elf64_Shdr &table = sections[header.e_shstrndx];
    auto names = read<char>(table.sh_offset, table.sh_size);
    names.push_back(0);
    for (const Elf64_Shdr &section : sections)
      if (section.sh_name < names.size() &&
          std::strcmp(&names[section.sh_name], name) == 0)
        return read<uint8_t>(section.sh_offset, section.sh_size);
    return {};
  }

  Elf64_Half machine = EM_NONE;

private:
  void checkRange(uint64_t offset, uint64_t bytes) const {
    if (offset > size || bytes > size - offset)
      refuse("the file is truncated");
  }

  template <typename T>
  std::vector<T> read(uint64_t offset, uint64_t count) {
    checkRange(offset, count * sizeof(T));
    std::vector<T> items(count);
    stream.seekg(static_cast<std::streamoff>(offset));
    if (!stream.read(reinterpret_cast<char *>(items.data()),
                     static_cast<std::streamsize>(count * sizeof(T))))
      refuse("the file cannot be read");
    return items;
  }

  fs::path path;
  uint64_t size;
  std::ifstream stream;
};
} // namespace

/// Reads the one field that every version has. Returns 0 if it cannot.
static uint32_t readFormatVersion(const std::vector<uint8_t> &bytes) {
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (bytes.size() < 8 ||
      !manifest::ManifestBufferHasIdentifier(bytes.data()) ||
      !verifier.VerifyOffset(0))
    return 0;
  const auto *root = flatbuffers::GetRoot<flatbuffers::Table>(bytes.data());
  constexpr auto field = manifest::Manifest::VT_FORMAT_VERSION;
  if (!root->VerifyTableStart(verifier) ||
      !root->VerifyField<uint32_t>(verifier, field, alignof(uint32_t)))
    return 0;
  return root->GetField<uint32_t>(field, 0);
}

static bool isConsistent(const manifest::Manifest &model) {
  std::vector lists = {model.variables()};
  for (const manifest::Function *function : *model.functions())
    lists.insert(lists.end(), {function->inputs(), function->outputs()});
  for (const manifest::Tensors *tensors : lists)
    for (const manifest::Tensor *tensor : *tensors) {
      if (tensor->shape()->size() > DLC_MAX_RANK ||
          getElementTypeInfo(tensor->type()).bytes == 0)
        return false;
      for (const manifest::Dimension *dimension : *tensor->shape())
        if (dimension->size() < 0 &&
            dimension->symbol() >= model.symbols()->size())
          return false;
    }
  return model.functions()->size() > 0;
}

ManifestFile::ManifestFile(const fs::path &path) {
  ElfFile file(path);
  bytes = file.readSection(manifest::sectionName);
  foreign = file.machine != EM_X86_64;
  if (bytes.empty())
    file.refuse("not a .so or .o file compiled by dlc");
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    file.refuse("the manifest is damaged");

  uint32_t version = readFormatVersion(bytes);
  if (version > manifest::formatVersion)
    file.refuse("compiled by a newer dlc, in format " +
                std::to_string(version) + "; this one reads format " +
                std::to_string(manifest::formatVersion));
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (version == 0 || !manifest::VerifyManifestBuffer(verifier) ||
      !isConsistent(**this))
    file.refuse("the manifest is damaged");
}

static std::string describeTensor(const manifest::Manifest &model,
                                  const manifest::Tensor &tensor) {
  std::string text = tensor.name()->str() + ": " +
                     getElementTypeInfo(tensor.type()).name + "[";
  const char *separator = "";
  for (const manifest::Dimension *dimension : *tensor.shape()) {
    text += std::exchange(separator, ", ");
    text += dimension->size() < 0
                ? model.symbols()->Get(dimension->symbol())->str()
                : std::to_string(dimension->size());
  }
  text += "]";
  if (!tensor.labels())
    return text;
  constexpr unsigned shown = 10;
  separator = " for the classes ";
  for (unsigned i = 0; i < std::min(tensor.labels()->size(), shown); ++i)
    text += std::exchange(separator, ", ") + tensor.labels()->Get(i)->str();
  return tensor.labels()->size() > shown ? text + ", ..." : text;
}

std::vector<std::string>
dlc::loader::describeSignature(const manifest::Manifest &model) {
  std::vector<std::string> lines;
  for (const manifest::Function *function : *model.functions()) {
    std::string indent;
    if (model.functions()->size() > 1) {
      lines.push_back("function " + function->name()->str());
      indent = "  ";
    }
    for (const manifest::Tensor *input : *function->inputs())
      lines.push_back(indent + "input  " + describeTensor(model, *input));
    for (const manifest::Tensor *output : *function->outputs())
      lines.push_back(indent + "output " + describeTensor(model, *output));
  }
  return lines;
}
