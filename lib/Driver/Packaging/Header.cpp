// Writes NAME.h: the model's signature as a comment, then API.h under its name.

#include "Packaging.h"
#include "dlc/Loader/ManifestFile.h"
#include "dlc/Version.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

/// Writes text from the model so that it cannot end a block comment, open
/// another, or form a trigraph or a line continuation.
static void writeCommentLine(StringRef text, raw_ostream &os) {
  os << "   ";
  for (auto [index, c] : enumerate(text)) {
    StringRef pair = text.substr(index, 2);
    if (isPrint(c) && c != '\\' && !is_contained({"*/", "/*", "??"}, pair))
      os << c;
    else
      os << '%' << toHex(StringRef(&c, 1));
  }
  os << '\n';
}

void dlc::packaging::writeHeader(ArrayRef<uint8_t> manifest, raw_ostream &os) {
  const manifest::Manifest &model = *manifest::GetManifest(manifest.data());
  os << headerBanner << " " DLC_VERSION ". Do not edit.\n\n";
  for (const std::string &line : loader::describeSignature(model))
    writeCommentLine(line, os);
  os << "*/\n\n";

  SmallVector<StringRef> pieces;
  getApiHeader().split(pieces, placeholderPrefix);
  os << join(pieces, model.name()->str() + "_");
}
