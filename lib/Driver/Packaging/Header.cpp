// Writes the text files beside a library: its signature as a comment, then an
// interface under its name.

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

void dlc::packaging::writeBanner(ArrayRef<uint8_t> manifest, raw_ostream &os) {
  const manifest::Manifest &model = *manifest::GetManifest(manifest.data());
  os << headerBanner << " " DLC_VERSION ". Do not edit.\n\n";
  for (const std::string &line : loader::describeSignature(model))
    writeCommentLine(line, os);
  os << "*/\n\n";
}

void dlc::packaging::writeUnderName(StringRef text, StringRef name,
                                    raw_ostream &os) {
  SmallVector<StringRef> pieces;
  text.split(pieces, placeholderPrefix);
  os << join(pieces, name.str() + "_");
}
