// What the files of a Hugging Face or onnxruntime-genai folder say.

#include "ModelFolder.h"
#include "dlc/Support/InputFiles.h"

#include <filesystem>

using namespace dlc;
namespace fs = std::filesystem;
namespace json = llvm::json;

static bool isFile(const fs::path &path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

std::string dlc::findModelFile(const std::string &path) {
  fs::path folder = path;
  return isFile(folder / "model.onnx") &&
                 !isFile(folder / "model.safetensors") &&
                 !isFile(folder / "model.safetensors.index.json")
             ? (folder / "model.onnx").string()
             : path;
}

/// Takes only what no earlier file has said.
static void readSettings(const json::Object &settings, Generation &generation) {
  for (StringRef key : {"context_length", "max_target_positions",
                        "max_position_embeddings", "n_positions"})
    // T5 has the last too, but relative positions and no limit.
    if (generation.contextLength <= 0 &&
        !settings.get("relative_attention_num_buckets"))
      generation.contextLength = settings.getInteger(key).value_or(0);
  const json::Value *ends = settings.get("eos_token_id");
  if (!ends || !generation.endTokens.empty())
    return;
  for (const json::Value &each :
       ends->getAsArray() ? *ends->getAsArray() : json::Array{*ends})
    if (std::optional<int64_t> token = each.getAsInteger())
      generation.endTokens.push_back(*token);
}

llvm::Expected<Generation> dlc::readGeneration(const std::string &model) {
  fs::path folder =
      isFile(model) ? fs::absolute(model).parent_path() : fs::path(model);
  if (isFile(model) && folder.filename() == "onnx" &&
      !isFile(folder / "config.json"))
    folder = folder.parent_path();

  Generation generation;
  for (const char *name :
       {"genai_config.json", "generation_config.json", "config.json"}) {
    if (!isFile(folder / name))
      continue;
    llvm::Expected<json::Value> value = readJSONFile((folder / name).string());
    if (!value)
      return value.takeError();
    if (const json::Object *root = value->getAsObject())
      readSettings(root->getObject("model") ? *root->getObject("model") : *root,
                   generation);
  }
  if (fs::path path = folder / "tokenizer.json"; isFile(path)) {
    llvm::Expected<json::Value> value = readJSONFile(path.string());
    if (!value)
      return value.takeError();
    // Without its indentation it is half as large.
    generation.files["tokenizer.json"] = llvm::formatv("{0}", *value);
  }
  for (const char *name : {"tokenizer_config.json", "chat_template.jinja"}) {
    if (!isFile(folder / name))
      continue;
    auto file = openInputFile((folder / name).string());
    if (!file)
      return llvm::createFileError((folder / name).string(), file.getError());
    generation.files[name] = (*file)->getBuffer();
  }
  return generation;
}
