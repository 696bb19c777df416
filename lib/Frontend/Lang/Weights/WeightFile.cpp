// Gives weights their values from a safetensors file.

#include "WeightFile.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/InputFiles.h"
#include "dlc/Support/Safetensors.h"
#include "llvm/ADT/StringSet.h"

#include <filesystem>
#include <set>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
namespace fs = std::filesystem;

/// Borrows from the mapped file, unless the bytes are not aligned there.
static mlir::AsmResourceBlob borrow(std::shared_ptr<llvm::MemoryBuffer> file,
                                    ArrayRef<char> bytes, size_t alignment) {
  if (!llvm::isAddrAligned(llvm::Align(alignment), bytes.data()))
    return mlir::HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes,
                                                               alignment);
  return {bytes, alignment, [file = std::move(file)](void *, size_t, size_t) {},
          /*dataIsMutable=*/false};
}

static std::set<std::string> listShards(Emitter &b, const std::string &index) {
  llvm::Expected<llvm::json::Value> listing = readJSONFile(index);
  if (!listing)
    b.refuse(llvm::toString(listing.takeError()));
  const llvm::json::Object *root = listing->getAsObject();
  const llvm::json::Object *files =
      root ? root->getObject("weight_map") : nullptr;
  if (!files)
    b.refuse("'" + index + "' has no 'weight_map'");
  std::set<std::string> shards;
  for (const auto &[tensor, file] : *files) {
    fs::path name = file.getAsString().value_or("").str();
    if (name.empty() || name != name.filename())
      b.refuse("'" + index + "' does not name a file beside it for '" +
               tensor.str() + "'");
    shards.insert(fs::path(index).replace_filename(name));
  }
  return shards;
}

llvm::StringMap<std::string> lang::forEachTensor(Emitter &b, std::string path,
                                                 TensorVisitor visit) {
  if (std::error_code error; fs::is_directory(path, error)) {
    path = (fs::path(path) / "model.safetensors").lexically_normal();
    if (fs::exists(path + ".index.json", error) && !fs::exists(path, error))
      path += ".index.json";
  }
  llvm::StringMap<std::string> all;
  for (const std::string &shard :
       path.ends_with(".json") ? listShards(b, path) : std::set{path}) {
    auto opened = openInputFile(shard);
    if (!opened)
      b.refuse("cannot read '" + shard + "': " + opened.getError().message());
    std::shared_ptr<llvm::MemoryBuffer> file = std::move(*opened);
    auto [metadata, fault] = readSafetensors(
        file->getBuffer(),
        [&](const SafetensorsReader::Tensor &tensor) { visit(tensor, file); });
    if (fault)
      b.refuse("cannot read '" + shard + "': " + fault);
    all = std::move(metadata);
  }
  return all;
}

void lang::readWeightFile(Emitter &b, const std::string &path,
                          ArrayRef<NamedWeight> weights,
                          function_ref<bool(StringRef)> isIgnored) {
  llvm::StringMap<Weight *> byName;
  for (const auto &[name, weight] : weights)
    byName[name] = weight;
  DenseSet<Weight *> loaded;
  std::vector<std::string> strays;
  auto load = [&](const SafetensorsReader::Tensor &tensor,
                  const std::shared_ptr<llvm::MemoryBuffer> &file) {
    StringRef name = tensor.name;
    Weight *weight = byName.lookup(name);
    // PyTorch keeps that count with each batch norm, which does not need it.
    if (isIgnored(name) || (!weight && name.ends_with("num_batches_tracked")))
      return;
    if (!weight) {
      strays.push_back(name.str());
      return;
    }
    Type stored = getNumberedType(tensor.contents.type, b.getContext());
    Type wanted = getElementType(weight->initial);
    Shape shape(ArrayRef<int64_t>(tensor.contents.shape, tensor.contents.rank));
    if (!stored || ArrayRef(shape) != getShape(weight->initial) ||
        (stored != wanted && !(stored.isFloat() && wanted.isFloat())))
      b.refuse("'" + name + "' is " + describe(weight) + ", but '" + path +
                   "' has " + (stored ? spell(stored) : "") + toString(shape),
               Note{weight->place, "it is made here"});
    ArrayRef bytes(static_cast<const char *>(tensor.contents.data),
                   tensor.bytes);
    weight->initial =
        b.convert(b.constant(TensorType::get(shape, stored),
                             borrow(file, bytes, getByteWidth(stored))),
                  wanted);
    weight->absence.reset();
    loaded.insert(weight);
  };
  b.session.metadata = forEachTensor(b, path, load);
  b.session.loadedWeights =
      DenseSet<Weight *>(llvm::from_range, llvm::make_second_range(weights))
          .size();

  SmallVector<StringRef> missing;
  for (const auto &[name, weight] : llvm::reverse(weights)) {
    if (loaded.contains(weight) || weight->isOptional || isIgnored(name))
      continue;
    missing.push_back(name);
    weight->absence = {b.getUserPlace(),
                       "'" + path + "' has no '" + name + "'"};
  }
  if (!strays.empty())
    b.refuse("'" + path + "' has '" + strays.front() + "'" +
             (strays.size() > 1
                  ? " and " + std::to_string(strays.size() - 1) + " more"
                  : "") +
             ", which the model lacks" +
             (missing.empty() ? ""
                              : ("; the model has '" + missing.back() +
                                 "', which the file lacks")
                                    .str()));
}
