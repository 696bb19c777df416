// `dlc MODEL` and `dlc info`.

#include "Commands.h"
#include "dlc/Driver/Library.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

mlir::LogicalResult dlc::tool::compileModel(const CompileOptions &options) {
  if (options.output.empty() && !options.emit)
    refuse("name the library to write, as in -o model.so");
  mlir::MLIRContext context;
  return compile(options, context);
}

static void printSignature(const manifest::Manifest &model) {
  for (const std::string &line : loader::describeSignature(model))
    outs() << line << '\n';
}

static void printLibraryInfo(const std::string &path) {
  loader::ManifestFile model(path);
  printSignature(*model);
  StringSet<> kernels;
  for (const manifest::Launch *launch : *model->launches())
    kernels.insert(launch->kernel()->str());
  outs() << "\nname      " << model->name()->str() << "\ncompiler  dlc "
         << model->compiler_version()->str() << ", format "
         << model->format_version() << "\nkernels   " << kernels.size()
         << ", in " << model->launches()->size() << " launches\n";
  if (size_t count = model->parameters()->size())
    outs() << "weights   " << count << " tensors, loaded from "
           << model->name()->str() << ".safetensors\n";
  if (size_t count = model->variables()->size())
    outs() << "variables " << count << ", of " << model->state_bytes()
           << " bytes\n";
  if (model->gpu()) {
    outs() << "gpu       sm_" << model->gpu() << " or later\n";
    return;
  }
  outs() << "cpu       " << model->cpu()->str() << "\nfeatures ";
  for (const flatbuffers::String *feature : *model->features())
    outs() << ' ' << feature->str();
  outs() << '\n';
}

/// Looks inside too, for a name such as libmodel.so.1.
static bool isLibrary(StringRef path) {
  file_magic magic;
  return is_contained({".so", ".a", ".o"}, sys::path::extension(path)) ||
         (!identify_magic(path, magic) &&
          magic == file_magic::elf_shared_object);
}

mlir::LogicalResult dlc::tool::printInfo(const CompileOptions &options) {
  if (isLibrary(options.model)) {
    if (!options.dims.empty() || !options.shapes.empty())
      refuse("--dim and --shape apply to a model, and not to a library");
    printLibraryInfo(options.model);
    return mlir::success();
  }
  mlir::MLIRContext context;
  mlir::FailureOr<Signature> signature = readSignature(options, context);
  if (failed(signature))
    return mlir::failure();
  std::vector<uint8_t> bytes =
      orRefuse(buildManifest({.functions = {*signature}}, /*name=*/""));
  printSignature(*manifest::GetManifest(bytes.data()));
  return mlir::success();
}
