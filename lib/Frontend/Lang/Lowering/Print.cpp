// The `print` of the language.

#include "Print.h"
#include "dlc/Runtime/ProgramABI.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

static void emit(Emitter &b, std::string &text, Value tensor,
                 DlcPrintFormat format, bool endsLine = false) {
  PrintOp::create(b, std::exchange(text, {}), tensor,
                  llvm::to_underlying(format), endsLine);
}

/// Adds what is known now to `text`, which each tensor flushes.
static void add(Emitter &b, std::string &text, const Object &piece) {
  if (const auto *list = piece.getIf<List>()) {
    llvm::ListSeparator comma;
    text += '[';
    for (const Object &item : list->get())
      add(b, text += comma, item);
    text += ']';
    return;
  }
  if (b.isSettingUp() || !piece.isNumeric() || piece.isConstant()) {
    text +=
        piece.is<StringRef>() ? piece.get<StringRef>().str() : describe(piece);
    return;
  }
  Array array = b.toArray(piece);
  if (array.isElement)
    b.refuse("'print' takes whole tensors, and no elements");
  Value x = b.widen(b.detach(array.value));
  Type type = getElementType(x);
  if (type.isFloat())
    emit(b, text, b.convert(x, b.getF64Type()),
         type.isF64() ? DlcPrintFormat::Double : DlcPrintFormat::Single);
  else if (type.isUnsignedInteger(64))
    emit(b, text, x, DlcPrintFormat::Unsigned);
  else
    emit(b, text, b.convert(x, b.getI64Type()),
         type.isInteger(1) ? DlcPrintFormat::Boolean : DlcPrintFormat::Signed);
}

Object lang::print(Emitter &b, ArrayRef<Object> arguments) {
  std::string text;
  llvm::ListSeparator space(" ");
  for (const Object &piece : b.toItems(arguments.front()))
    add(b, text += space, piece);
  if (b.isSettingUp())
    llvm::errs() << text << '\n';
  else
    emit(b, text, b.sizes(Dim(0), {}), DlcPrintFormat::Nothing,
         /*endsLine=*/true);
  return None();
}
