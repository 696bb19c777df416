// Gives weights their values from a safetensors file.

#include "WeightFile.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/InputFiles.h"
#include "dlc/Support/Safetensors.h"
#include "llvm/ADT/StringSet.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

/// Borrows from the mapped file, unless the bytes are not aligned there.
static mlir::AsmResourceBlob borrow(std::shared_ptr<llvm::MemoryBuffer> file,
                                    ArrayRef<char> bytes, size_t alignment) {
  if (!llvm::isAddrAligned(llvm::Align(alignment), bytes.data()))
    return mlir::HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes,
                                                               alignment);
  return {bytes, alignment, [file = std::move(file)](void *, size_t, size_t) {},
          /*dataIsMutable=*/false};
}

void lang::readWeightFile(Emitter &b, const std::string &path,
                          ArrayRef<NamedWeight> weights,
                          function_ref<bool(StringRef)> isIgnored) {
  auto opened = openInputFile(path);
  if (!opened)
    b.refuse("cannot read '" + path + "': " + opened.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> file = std::move(*opened);

  llvm::StringMap<Weight *> byName;
  for (const auto &[name, weight] : weights)
    byName[name] = weight;
  DenseSet<Weight *> loaded;
  std::vector<std::string> strays;
  auto load = [&](const SafetensorsReader::Tensor &tensor) {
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
  auto [metadata, fault] = readSafetensors(file->getBuffer(), load);
  if (fault)
    b.refuse("cannot read '" + path + "': " + fault);

  b.session.metadata = std::move(metadata);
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
