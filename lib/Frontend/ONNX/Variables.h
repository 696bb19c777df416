// Decides which initializers training changes.

#ifndef DLC_LIB_FRONTEND_ONNX_VARIABLES_H
#define DLC_LIB_FRONTEND_ONNX_VARIABLES_H

#include "TorchExport.h"
#include "dlc/Frontend/Options.h"

namespace dlc::onnx_import {

/// It goes by the options, then by what the file says, and then by how each
/// initializer is used. Values play no part.
class VariableFinder {
public:
  enum class Role : uint8_t { Constant, Frozen, Trained, Statistic, Unclear };

  /// Refuses a pattern that matches no initializer.
  VariableFinder(const onnx::ModelProto &model, const ImportOptions &options);

  Role getRole(StringRef name) const { return roles.lookup(name); }

  /// Why the file does not train as the model that it was exported from does,
  /// or nothing.
  StringRef getDamage() const { return damage; }

  /// Refuses a model that cannot be trained as it is.
  void requireTrainable() const;

private:
  llvm::StringMap<Role> roles;
  std::string damage;
  std::vector<std::string> unclear;
  /// Why a parameter cannot be trained.
  std::string fault;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_VARIABLES_H
