// Combines object files, in this process and with no system files.

#include "Packaging.h"

#include "lld/Common/Driver.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/InterfaceStub/ELFObjHandler.h"
#include "llvm/InterfaceStub/IFSStub.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/Path.h"

LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

Error dlc::packaging::runLinker(ArrayRef<std::string> arguments) {
  // Some of its drivers parse a command line, and would miss dlc's own
  // arguments.
  cl::ResetCommandLineParser();
  std::string messages;
  raw_string_ostream os(messages);
  if (lld::lldMain(map_to_vector(arguments, std::mem_fn(&std::string::c_str)),
                   os, os,
                   {{lld::Gnu, &lld::elf::link},
                    {lld::WinLink, &lld::coff::link},
                    {lld::Wasm, &lld::wasm::link}})
          .retCode)
    return createStringError(StringRef(messages).rtrim());
  return Error::success();
}

static Expected<std::string> linkELF(std::string output,
                                     ArrayRef<const char *> flags,
                                     ArrayRef<std::string> inputs) {
  // A full disk is a signal in lld, and only this thread can clean up after it.
  std::vector<std::string> arguments = {"ld.lld", "--threads=1", "-o", output};
  append_range(arguments, flags);
  append_range(arguments, inputs);
  if (Error error = runLinker(arguments))
    return error;
  return output;
}

/// Writes a stand-in for a system library, which tells the linker its name and
/// what it defines.
static Expected<std::string> writeStub(Workspace &workspace, StringRef soname,
                                       ArrayRef<std::string> functions,
                                       uint16_t machine) {
  ifs::IFSStub stub;
  stub.SoName = soname.str();
  stub.Target.Arch = machine;
  stub.Target.BitWidth = ifs::IFSBitWidthType::IFS64;
  stub.Target.Endianness = ifs::IFSEndiannessType::Little;
  for (const std::string &function : functions) {
    ifs::IFSSymbol &symbol = stub.Symbols.emplace_back(function);
    symbol.Type = ifs::IFSSymbolType::Func;
    symbol.Undefined = symbol.Weak = false;
  }
  std::string path = workspace.add(soname);
  if (Error error = ifs::writeBinaryStub(path, stub))
    return error;
  return path;
}

Expected<std::string> dlc::packaging::linkSharedLibrary(
    Workspace &workspace, ArrayRef<std::string> objects, StringRef runtime,
    uint16_t machine, uint64_t weightsAlignment) {
  std::vector<std::string> libc = getLibcFunctions(runtime);
  // Code generation adds calls of these.
  for (const char *function : {"memcpy", "memmove", "memset"})
    if (!is_contained(libc, function))
      libc.emplace_back(function);

  // Before glibc 2.34, threads and dlopen had libraries of their own.
  auto take = [&](StringRef prefix) {
    auto isTaken = [&](StringRef name) { return name.starts_with(prefix); };
    auto taken = make_filter_range(libc, isTaken);
    std::vector<std::string> functions(taken.begin(), taken.end());
    erase_if(libc, isTaken);
    return functions;
  };
  std::vector<std::string> inputs = objects;
  for (const auto &[soname, functions] : {std::pair("libm.so.6", take("exp")),
                                          {"libpthread.so.0", take("pthread_")},
                                          {"libdl.so.2", take("dl")},
                                          {"libc.so.6", libc}}) {
    auto stub = writeStub(workspace, soname, functions, machine);
    if (!stub)
      return stub.takeError();
    inputs.push_back(*stub);
  }
  auto script = workspace.write("weights.ld", [&](raw_ostream &os) {
    os << "SECTIONS { .lrodata ALIGN(" << weightsAlignment
       << ") : { *(.lrodata) } } INSERT AFTER .bss";
    return Error::success();
  });
  if (!script)
    return script.takeError();
  return linkELF(workspace.add("library.so"),
                 {"--shared", "--no-undefined", "-Bsymbolic", "-znow",
                  "--eh-frame-hdr", "--hash-style=gnu", "-T", script->c_str()},
                 inputs);
}

Expected<std::string>
dlc::packaging::linkObject(Workspace &workspace,
                           ArrayRef<std::string> objects) {
  // A program's linker would keep one model's copy of a shared group.
  return linkELF(workspace.add("library.o"),
                 {"--relocatable", "--force-group-allocation"}, objects);
}

Expected<std::string> dlc::packaging::linkArchive(Workspace &workspace,
                                                  ArrayRef<std::string> objects,
                                                  const Triple &triple) {
  std::vector<NewArchiveMember> members;
  for (const std::string &object : objects) {
    auto member = NewArchiveMember::getFile(object, /*Deterministic=*/true);
    if (!member)
      return member.takeError();
    member->MemberName = sys::path::filename(object);
    members.push_back(std::move(*member));
  }
  return workspace.write("library.a", [&](raw_ostream &os) {
    return writeArchiveToStream(
        os, members, SymtabWritingMode::NormalSymtab,
        object::Archive::getDefaultKindForTriple(triple),
        /*Deterministic=*/true,
        /*Thin=*/false);
  });
}
