// The programs for the models of Hugging Face folders.

#include "Architectures.h"
#include "dlc/Support/Embed.h"
#include "dlc/Support/InputFiles.h"
#include "llvm/ADT/StringExtras.h"

using namespace dlc;
using namespace dlc::lang;

DLC_EMBED(dlcDecoder, DLC_ARCHITECTURE_FOLDER "/decoder.dl")
DLC_EMBED(dlcGemma, DLC_ARCHITECTURE_FOLDER "/gemma.dl")
DLC_EMBED(dlcGPT2, DLC_ARCHITECTURE_FOLDER "/gpt2.dl")
DLC_EMBED(dlcLlama, DLC_ARCHITECTURE_FOLDER "/llama.dl")

Architecture lang::getDecoderModule() { return {"<decoder.dl>", dlcDecoder()}; }

llvm::Expected<Architecture> lang::findArchitecture(StringRef folder) {
  Architecture gemma = {"<gemma.dl>", dlcGemma()},
               llama = {"<llama.dl>", dlcLlama()};
  std::map<StringRef, Architecture> known = {
      {"gemma", gemma},       {"gemma2", gemma},
      {"gemma3_text", gemma}, {"gpt2", {"<gpt2.dl>", dlcGPT2()}},
      {"llama", llama},       {"mistral", llama},
      {"qwen2", llama},       {"qwen3", llama}};

  llvm::Expected<llvm::json::Value> config =
      readJSONFile(folder + "/config.json");
  if (!config)
    return config.takeError();
  const llvm::json::Object *settings = config->getAsObject();
  StringRef type =
      settings ? settings->getString("model_type").value_or("") : "";
  if (!known.contains(type))
    return llvm::createStringError(
        "the model_type '" + type + "' is not supported, only " +
        llvm::join(llvm::make_first_range(known), ", ") +
        "; other models can be exported to ONNX");
  // A classifier has the same layers, and would run with no error.
  if (const llvm::json::Array *classes = settings->getArray("architectures"))
    for (const llvm::json::Value &each : *classes)
      if (StringRef name = each.getAsString().value_or("");
          !name.ends_with("ForCausalLM") && !name.ends_with("LMHeadModel"))
        return llvm::createStringError("the architecture '" + name +
                                       "' is no causal language model");
  return known.at(type);
}
