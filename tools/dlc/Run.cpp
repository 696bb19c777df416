// `dlc run`.

#include "Commands.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

static void printSummary(StringRef name, const dlc_output &output) {
  constexpr size_t shown = 10;
  ElementTypeInfo type = getElementTypeInfo(output.type);
  size_t count = output.bytes / type.bytes;
  outs() << name << ": " << type.name << '[';
  interleaveComma(ArrayRef(output.shape, output.rank), outs());
  outs() << "]\n ";
  for (size_t index = 0; index < std::min(count, shown); ++index)
    outs() << ' ' << formatElement(output, index);
  if (count <= shown) {
    outs() << '\n';
    return;
  }

  // A NaN wins both comparisons, so that it cannot go unseen.
  size_t lowest = 0, highest = 0;
  double sum = 0;
  for (size_t index = 0; index < count; ++index) {
    double value = getElement(output, index);
    sum += value;
    if (std::isnan(value) || value < getElement(output, lowest))
      lowest = index;
    if (std::isnan(value) || value > getElement(output, highest))
      highest = index;
  }
  outs() << " ...\n  min " << formatElement(output, lowest) << " at " << lowest
         << ", max " << formatElement(output, highest) << " at " << highest
         << format(", mean %g\n", sum / static_cast<double>(count));
}

/// A name from the model, made safe as a file's and unlike those `taken`.
static std::string chooseFileName(StringRef name, StringSet<> &taken) {
  std::string stem = name.take_front(200).str();
  for (char &c : stem)
    if (!isAlnum(c) && !(&c != stem.data() && (c == '.' || c == '-')))
      c = '_';
  std::string unique = stem;
  for (int suffix = 2; !taken.insert(unique).second; ++suffix)
    unique = stem + "_" + std::to_string(suffix);
  return unique + ".npy";
}

void dlc::tool::runLibrary(const RunOptions &options, StringRef outputFolder) {
  auto library = loader::Library::load(options.library);
  int function = options.findFunction(*library);
  auto tensors = readInputs(library->getInputs(function), options.inputs);
  std::vector<dlc_input> inputs;
  for (auto [info, tensor] : zip_equal(library->getInputs(function), tensors)) {
    if (!tensor)
      refuse(Twine("input '") + info.name + "' is missing; give it as " +
             info.name + "=FILE.npy");
    inputs.push_back(tensor->asInput());
  }
  if (!outputFolder.empty())
    if (std::error_code error = sys::fs::create_directories(outputFolder))
      refuse(outputFolder + ": " + error.message());

  loader::Context context(library, options.context);
  context.selectFunction(function);
  std::vector<dlc_output> outputs = context.run(inputs);
  StringSet<> fileNames;
  for (auto [info, output] :
       zip_equal(library->getOutputs(function), outputs)) {
    printSummary(info.name, output);
    if (outputFolder.empty())
      continue;
    std::string path =
        (outputFolder + "/" + chooseFileName(info.name, fileNames)).str();
    orRefuse(
        writeOutputFile(path, [&](raw_ostream &os) { writeNpy(output, os); }));
    outs() << "  wrote " << path << '\n';
  }
}
