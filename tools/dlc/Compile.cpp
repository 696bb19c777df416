// `dlc MODEL` and `dlc info`.

#include "Commands.h"
#include "Progress.h"
#include "dlc/Dialect/Kernel/IR/KernelOps.h"
#include "dlc/Driver/Library.h"
#include "dlc/Support/InputFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

/// In the syntax that Make, Ninja and CMake share.
static void writeDependencies(StringRef output, raw_ostream &os) {
  auto write = [&](StringRef path) {
    for (char c : std::filesystem::absolute(path.str()).string())
      os << (c == '$' ? "$" : StringRef(" #").contains(c) ? "\\" : "") << c;
  };
  write(output);
  os << ':';
  for (StringRef path : make_first_range(getInputFiles())) {
    os << " \\\n  ";
    write(path);
  }
  os << '\n';
}

/// For Python's cache. Paths are in hexadecimal, since they need not be UTF-8.
static void printInputs() {
  json::Object files;
  for (const auto &[path, file] : getInputFiles())
    files[toHex(path)] = json::Array(file.stamp);
  outs() << json::Value(json::Object{{"files", std::move(files)},
                                     {"fixed_paths", hasFixedPaths()}})
         << '\n';
}

/// Says what a library trains, and how its training data was read.
static void printTraining(const manifest::Manifest &model) {
  auto printList = [](StringRef title, ArrayRef<std::string> items) {
    if (!items.empty())
      outs() << left_justify(title, 10) << join(items, ", ") << '\n';
  };
  auto parse = [&](const char *key, auto parsed) {
    if (const char *text = manifest::findMetadata(model, key))
      return expectedToOptional(json::parse<decltype(parsed)>(text))
          .value_or(parsed);
    return parsed;
  };
  std::vector<std::string> trained =
                               parse("trained", std::vector<std::string>()),
                           frozen, divided;
  if (!trained.empty())
    for (const manifest::BuiltIn *weight : *model.built_in())
      frozen.push_back(weight->name()->str());
  for (const auto &[name, divisor] :
       parse("dlc_input_divisors", std::map<std::string, double>()))
    divided.push_back(formatv("{0} / {1}", name, format("%g", divisor)));
  printList("trained", trained);
  printList("frozen", frozen);
  printList("classes", parse("classes", std::vector<std::string>()));
  printList("columns", parse("dlc_columns", std::vector<std::string>()));
  printList("expects", divided);
}

/// It takes copies, since lld resets the options of the command line.
mlir::LogicalResult dlc::tool::compileModel(CompileOptions options,
                                            std::string samples,
                                            std::string depfile, bool isQuiet,
                                            bool listsInputs) {
  if (options.output.empty() && !options.emit)
    refuse("name the library to write, as in -o model.so");
  std::optional<size_t> kernels;
  std::string processors;
  options.onProgram = [&](mlir::ModuleOp module) {
    kernels = range_size(module.getOps<kernel::FuncOp>());
    std::unique_ptr<Backend> backend =
        createBackend(options.target, *module.getContext());
    processors =
        backend->getGPU()
            ? options.target.gpu
            : join(map_range(backend->getHosts(), std::mem_fn(&Host::name)),
                   ", ");
  };
  {
    Progress progress(isQuiet);
    options.onPhase = [&](StringRef phase) { progress.setPhase(phase); };
    mlir::MLIRContext context;
    if (!samples.empty()) {
      ErrorPrinter printer(context, options.model);
      if (failed(checkOptions(options, context)))
        return mlir::failure();
      calibrate(options, samples,
                isQuiet || listsInputs || options.emit ? nullptr : &outs());
    }
    if (failed(compile(options, context)))
      return mlir::failure();
  }
  if (!depfile.empty())
    orRefuse(writeOutputFile(depfile, [&](raw_ostream &os) {
      writeDependencies(options.output, os);
    }));
  if (listsInputs)
    printInputs();
  if (isQuiet || listsInputs || options.emit)
    return mlir::success();
  // Only these can be read back.
  if (options.target.platform == Platform::Linux &&
      is_contained({".so", ".o"}, sys::path::extension(options.output))) {
    loader::ManifestFile written(options.output);
    if (written->parameters()->size() > 0)
      outs() << "weights   " << loader::getWeightsFile(*written) << '\n';
    if (options.training)
      printTraining(*written);
  }
  outs() << "wrote " << options.output << ", "
         << formatBytes(static_cast<double>(
                std::filesystem::file_size(options.output)));
  if (kernels)
    outs() << ", with " << *kernels << (kernels == 1 ? " kernel" : " kernels")
           << " for " << getName(options.target.platform) << " on "
           << processors;
  outs() << '\n';
  return mlir::success();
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
           << loader::getWeightsFile(*model) << '\n';
  if (size_t count = model->variables()->size())
    outs() << "variables " << count << ", of " << model->state_bytes()
           << " bytes\n";
  if (model->states() && model->states()->size() > 0)
    outs() << "state     " << model->states()->size() << " tensors\n";
  if (model->context_length() > 0)
    outs() << "context   " << model->context_length() << " tokens\n";
  printTraining(*model);
  if (model->gpu()) {
    outs() << "gpu       sm_" << model->gpu()
           << (model->gpu_only() ? " only\n" : " or later\n");
    return;
  }
  outs() << "cpu       " << model->cpu()->str();
  for (const manifest::Processor *faster : *model->faster())
    outs() << ", " << faster->name()->str();
  outs() << "\nfeatures ";
  for (const flatbuffers::String *feature : *model->features())
    outs() << ' ' << feature->str();
  outs() << '\n';
}

/// With its digits in threes.
static std::string spellCount(const Dim &count) {
  std::string formula = count.str(), text;
  for (StringRef word : split(formula, ' ')) {
    uint64_t number;
    text += word.getAsInteger(10, number) ? word.str()
                                          : formatv("{0:N}", number).str();
    text += ' ';
  }
  return StringRef(text).rtrim().str();
}

static void printLayers(ArrayRef<LayerInfo> layers) {
  std::vector<std::array<std::string, 5>> rows = {
      {"layer", "model", "output", "parameters", "FLOPs"}};
  for (const LayerInfo &layer : layers)
    rows.push_back({std::string(2 * layer.depth, ' ') + layer.name, layer.model,
                    layer.output, spellCount(layer.parameters),
                    spellCount(layer.flops)});
  std::array<size_t, 5> widths{};
  for (const auto &row : rows)
    for (auto [width, cell] : zip_equal(widths, row))
      width = std::max(width, cell.size());
  outs() << '\n';
  for (const auto &row : rows) {
    for (size_t column : seq(3))
      outs() << left_justify(row[column], widths[column] + 2);
    outs() << right_justify(row[3], widths[3])
           << right_justify(row[4], widths[4] + 2) << '\n';
  }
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
    if (!options.import.dims.empty() || !options.import.shapes.empty())
      refuse("--dim and --shape apply to a model, and not to a library");
    printLibraryInfo(options.model);
    return mlir::success();
  }
  mlir::MLIRContext context;
  mlir::FailureOr<ModelInfo> info = readInfo(options, context);
  if (failed(info))
    return mlir::failure();
  std::vector<uint8_t> bytes = orRefuse(buildManifest(
      {.functions = info->functions, .hosts = {{}}, .metadata = info->metadata},
      /*name=*/""));
  printSignature(*manifest::GetManifest(bytes.data()));
  printTraining(*manifest::GetManifest(bytes.data()));
  if (!info->layers.empty())
    printLayers(info->layers);
  return mlir::success();
}
