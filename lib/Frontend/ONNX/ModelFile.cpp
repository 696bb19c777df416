// Reads a model's file, binary or text.

#include "ModelFile.h"
#include "NodeOrder.h"
#include "Refusal.h"
#include "dlc/Frontend/Limits.h"
#include "dlc/Support/InputFiles.h"
#include "onnx/defs/parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <fstream>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

using namespace dlc;
using namespace dlc::onnx_import;

/// Both parsers recurse. This many subgraphs are safe, and past dlc's limit.
static constexpr int maxNesting = 4 * maxControlDepth;

static void checkNesting(StringRef text) {
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"')
      isQuoted = !isQuoted;
    else if (isQuoted)
      i += text[i] == '\\';
    else if (text[i] == '#')
      i = std::min(text.find('\n', i), text.size() - 1);
    else
      depth +=
          StringRef("({").contains(text[i]) - StringRef(")}").contains(text[i]);
    if (depth > maxNesting)
      refuse("loops and branches nest more than " + Twine(maxControlDepth) +
             " deep");
  }
}

static onnx::ModelProto parseText(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  if (text.contains('\0'))
    refuse("not ONNX text: the file is binary, or not in UTF-8");
  checkNesting(text);
  onnx::ModelProto model;
  onnx::Common::Status status =
      onnx::OnnxParser::Parse(model, text.str().c_str());
  if (status.IsOK())
    return model;
  SmallVector<StringRef> lines;
  llvm::SplitString(status.ErrorMessage(), lines, "\r\n");
  refuse("not valid ONNX text: " + llvm::join(lines, " "));
}

/// What a file that is not a model seems to be.
static StringRef guessFormat(StringRef bytes) {
  if (bytes.starts_with("PK\3\4"))
    return "a zip archive, such as a PyTorch checkpoint";
  if (bytes.starts_with("\x1F\x8B"))
    return "compressed with gzip";
  if (bytes.starts_with("\x89HDF"))
    return "an HDF5 file";
  if (bytes.starts_with("GGUF"))
    return "a GGUF file";
  if (bytes.substr(4).starts_with("TFL3"))
    return "a TensorFlow Lite model";
  if (bytes.substr(4).starts_with("ORTM"))
    return "in ONNX Runtime's own format";
  if (bytes.substr(8).starts_with("{\""))
    return "a safetensors file, which holds only weights";
  if (llvm::all_of(bytes.take_front(64),
                   [](char c) { return llvm::isPrint(c) || llvm::isSpace(c); }))
    return "text (ONNX text needs the extension .onnxtxt)";
  return "truncated, damaged or in another format";
}

static onnx::ModelProto parseBinary(StringRef path, StringRef bytes) {
  if (!llvm::isInt<32>(std::ssize(bytes)))
    refuse("an ONNX file cannot exceed 2 GiB; save the weights as external "
           "data");
  onnx::ModelProto model;
  // Parsing the mapped bytes would keep the weights in memory twice.
  std::ifstream stream(path.str(), std::ios::binary);
  google::protobuf::io::IstreamInputStream source(&stream);
  google::protobuf::io::CodedInputStream decoder(&source);
  // A node, an attribute and a graph for each level.
  decoder.SetRecursionLimit(3 * maxNesting);
  if (!model.ParseFromCodedStream(&decoder) ||
      !decoder.ConsumedEntireMessage() || !model.has_graph())
    refuse("not an ONNX model: the file is " + guessFormat(bytes));
  return model;
}

onnx::ModelProto onnx_import::readModel(StringRef path) {
  if (llvm::sys::fs::exists(path) && !llvm::sys::fs::is_regular_file(path))
    refuse("cannot read the file: it is a folder, a pipe or a device");
  auto file = openInputFile(path);
  if (!file)
    refuse("cannot read the file: " + file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (bytes.empty())
    refuse("the file is empty");
  if (bytes.starts_with("version https://git-lfs"))
    refuse("the file is a Git LFS pointer; fetch the model with 'git lfs "
           "pull'");

  onnx::ModelProto model = path.ends_with_insensitive(".onnxtxt")
                               ? parseText(bytes)
                               : parseBinary(path, bytes);
  if (model.opset_import().empty())
    refuse("the model imports no opset; the file may be truncated");
  sortNodes(model);
  return model;
}
