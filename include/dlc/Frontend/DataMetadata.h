// Carries what `dlc train` notes about its data from a trained model's file to
// the library.

#ifndef DLC_FRONTEND_DATAMETADATA_H
#define DLC_FRONTEND_DATAMETADATA_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "llvm/Support/JSON.h"

namespace dlc {

inline constexpr StringRef dataMetadataKeys[] = {"classes", "dlc_columns",
                                                 "dlc_input_divisors"};

/// Passes over any other entry of the file's metadata.
inline void keepDataMetadata(Operation *within, StringRef key,
                             StringRef value) {
  if (llvm::is_contained(dataMetadataKeys, key))
    graph::setMetadata(within, key, value);
}

/// Gives the first output the classes as its labels, if an axis has as many.
inline void labelClasses(mlir::func::FuncOp model) {
  auto parsed =
      llvm::expectedToOptional(llvm::json::parse<std::vector<std::string>>(
          graph::getMetadata(model, "classes")));
  if (!parsed || model.getNumResults() == 0 ||
      model.getResultAttr(0, graph::labelsAttrName))
    return;
  auto type = cast<graph::TensorType>(model.getResultTypes().front());
  if (llvm::is_contained(type.getShape(), Dim(std::ssize(*parsed))))
    model.setResultAttr(0, graph::labelsAttrName,
                        mlir::Builder(model).getStrArrayAttr(
                            llvm::to_vector_of<StringRef>(*parsed)));
}

} // namespace dlc

#endif // DLC_FRONTEND_DATAMETADATA_H
