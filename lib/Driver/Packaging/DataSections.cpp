// Streams weights and other data into ELF files. LLVM's own writers would hold
// a copy of them all in memory.

#include "Packaging.h"
#include "dlc/Runtime/HugePages.h"
#include "dlc/Runtime/Manifest.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Alignment.h"

using namespace llvm;
using namespace llvm::ELF;
using namespace dlc::packaging;

static constexpr uint64_t pageBytes = 4096;
/// Kernels may load a whole vector that starts at the last weight.
static constexpr uint64_t spareBytes = 64;

template <typename T>
static void writeBytes(raw_ostream &os, const T &value) {
  static_assert(endianness::native == endianness::little);
  os.write(reinterpret_cast<const char *>(&value), sizeof(value));
}

uint64_t dlc::packaging::countWeightBytes(ArrayRef<dlc::WeightChunk> weights) {
  if (weights.empty())
    return spareBytes;
  return weights.back().offset + weights.back().size + spareBytes;
}

uint64_t dlc::packaging::getWeightsAlignment(ArrayRef<WeightChunk> weights,
                                             uint16_t machine) {
  if (countWeightBytes(weights) >= leastWeightsForHugePages)
    return hugePageBytes;
  return machine == EM_AARCH64 ? 16 * pageBytes : pageBytes;
}

void dlc::packaging::writeWeightsAt(uint64_t start,
                                    ArrayRef<WeightChunk> weights,
                                    raw_ostream &os) {
  for (const WeightChunk &chunk : weights) {
    assert(start + chunk.offset >= os.tell() && "weights overlap");
    os.write_zeros(start + chunk.offset - os.tell());
    os.write(chunk.getBytes().data(), chunk.size);
  }
  os.write_zeros(start + countWeightBytes(weights) - os.tell());
}

/// Writes an object with one section, up to where that section's bytes start.
static void startObject(StringRef symbol, StringRef sectionName,
                        Elf64_Shdr section, uint16_t machine, raw_ostream &os) {
  std::string strings(1, '\0');
  auto addString = [&](StringRef text) {
    auto offset = static_cast<Elf64_Word>(strings.size());
    strings.append(text).push_back('\0');
    return offset;
  };

  // The file is: header, section headers, symbols, strings, data.
  enum { Null, Data, Symbols, Strings, NoExecutableStack, SectionCount };
  Elf64_Sym symbols[] = {{},
                         {.st_name = addString(symbol),
                          .st_info = STB_GLOBAL << 4 | STT_OBJECT,
                          .st_other = STV_HIDDEN,
                          .st_shndx = Data}};
  Elf64_Shdr sections[SectionCount] = {};
  sections[Data] = section;
  sections[Data].sh_name = addString(sectionName);
  sections[Symbols] = {.sh_name = addString(".symtab"),
                       .sh_type = SHT_SYMTAB,
                       .sh_offset = sizeof(Elf64_Ehdr) + sizeof(sections),
                       .sh_size = sizeof(symbols),
                       .sh_link = Strings,
                       .sh_info = 1,
                       .sh_addralign = alignof(Elf64_Sym),
                       .sh_entsize = sizeof(Elf64_Sym)};
  sections[NoExecutableStack] = {.sh_name = addString(".note.GNU-stack"),
                                 .sh_type = SHT_PROGBITS};
  sections[Strings] = {.sh_name = addString(".strtab"),
                       .sh_type = SHT_STRTAB,
                       .sh_offset =
                           sections[Symbols].sh_offset + sizeof(symbols),
                       .sh_size = strings.size()};
  uint64_t start = alignTo(sections[Strings].sh_offset + strings.size(),
                           section.sh_addralign);
  sections[Data].sh_offset = start;

  writeBytes(os, Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64,
                                        ELFDATA2LSB, EV_CURRENT},
                            .e_type = ET_REL,
                            .e_machine = machine,
                            .e_version = EV_CURRENT,
                            .e_shoff = sizeof(Elf64_Ehdr),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = SectionCount,
                            .e_shstrndx = Strings});
  writeBytes(os, sections);
  writeBytes(os, symbols);
  os << strings;
  os.write_zeros(start - os.tell());
}

void dlc::packaging::writeWeightsObject(ArrayRef<WeightChunk> weights,
                                        StringRef symbol, uint16_t machine,
                                        raw_ostream &os) {
  // Linkers put large sections where they do not push code and data apart.
  startObject(
      symbol, ".lrodata",
      {.sh_type = SHT_PROGBITS,
       .sh_flags = SHF_ALLOC | (machine == EM_X86_64 ? SHF_X86_64_LARGE : 0U),
       .sh_size = countWeightBytes(weights),
       .sh_addralign = pageBytes},
      machine, os);
  writeWeightsAt(os.tell(), weights, os);
}

void dlc::packaging::writeManifestObject(ArrayRef<uint8_t> manifest,
                                         uint16_t machine, raw_ostream &os) {
  startObject("dlc_manifest", manifest::sectionName,
              {.sh_type = SHT_PROGBITS,
               .sh_flags = SHF_ALLOC,
               .sh_size = manifest.size(),
               .sh_addralign = alignof(uint64_t)},
              machine, os);
  os << toStringRef(manifest);
}

void dlc::packaging::pointAtWeights(MutableArrayRef<char> library,
                                    uint64_t start,
                                    ArrayRef<WeightChunk> weights) {
  auto *header = reinterpret_cast<Elf64_Ehdr *>(library.data());
  MutableArrayRef segments(
      reinterpret_cast<Elf64_Phdr *>(&library[header->e_phoff]),
      header->e_phnum);
  MutableArrayRef sections(
      reinterpret_cast<Elf64_Shdr *>(&library[header->e_shoff]),
      header->e_shnum);
  Elf64_Phdr &segment = *find_if(reverse(segments), [](Elf64_Phdr &segment) {
    return segment.p_type == PT_LOAD;
  });
  // An empty section may have the same address.
  Elf64_Shdr &section = *find_if(sections, [&](Elf64_Shdr &section) {
    return section.sh_addr == segment.p_vaddr && section.sh_size > 0;
  });
  assert(section.sh_size == spareBytes && "the weights must come last");

  // Nothing follows the segment in memory, so it can grow without moving.
  // Huge pages can map it if its offset and address agree within one.
  if (countWeightBytes(weights) >= leastWeightsForHugePages)
    segment.p_align = hugePageBytes;
  segment.p_offset = section.sh_offset = start;
  segment.p_filesz = segment.p_memsz = section.sh_size =
      countWeightBytes(weights);
}
