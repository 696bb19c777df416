// Cuts a text into tokens.

#include "Lexer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace dlc;
using namespace dlc::lang;
using Kind = Token::Kind;

static constexpr StringRef keywords[] = {
    "and",   "as",  "assert", "break",  "else",   "export",
    "false", "fn",  "for",    "if",     "import", "in",
    "none",  "not", "or",     "return", "true",   "while"};
/// The longest first.
static constexpr StringRef punctuation[] = {
    "...", "<<=", ">>=", "<<", ">>", "&=", "|=", "^=", "**", "//", "->",
    "==",  "!=",  "<=",  ">=", "+=", "-=", "*=", "/=", ":=", "+",  "-",
    "*",   "/",   "%",   "@",  "<",  ">",  "=",  "(",  ")",  "[",  "]",
    "{",   "}",   ",",   ":",  ";",  ".",  "&",  "|",  "^",  "~"};

static bool continuesName(char c) { return llvm::isAlnum(c) || c == '_'; }

static std::pair<Kind, size_t> measureNumber(StringRef text) {
  auto skipDigits = [&](size_t start) {
    return std::min(text.find_first_not_of("0123456789_", start), text.size());
  };
  size_t whole = skipDigits(0), end = whole;
  if (text.substr(end).starts_with('.'))
    end = skipDigits(end + 1);
  if (StringRef rest = text.substr(end); rest.consume_front_insensitive("e")) {
    (void)(rest.consume_front("-") || rest.consume_front("+"));
    if (!rest.empty() && llvm::isDigit(rest.front()))
      end = skipDigits(text.size() - rest.size());
  }
  size_t letters = text.substr(end).take_while(continuesName).size();
  return {letters        ? Kind::Invalid
          : end == whole ? Kind::Integer
                         : Kind::Float,
          end + letters};
}

/// The kind and length of the token that starts a text.
static std::pair<Kind, size_t> measure(StringRef text) {
  char first = text.front();
  if (llvm::isDigit(first) ||
      (first == '.' && text.size() > 1 && llvm::isDigit(text[1])))
    return measureNumber(text);
  if (StringRef word = text.take_while(continuesName); !word.empty())
    return {llvm::is_contained(keywords, word) ? Kind::Fixed : Kind::Name,
            word.size()};
  if (first == '"' || first == '\'') {
    size_t end =
        std::min(text.find_first_of(std::string{first, '\n'}, 1), text.size());
    return text.substr(end).starts_with(first)
               ? std::pair(Kind::String, end + 1)
               : std::pair(Kind::Invalid, end);
  }
  for (StringRef symbol : punctuation)
    if (text.starts_with(symbol))
      return {Kind::Fixed, symbol.size()};
  return {Kind::Invalid,
          std::min<size_t>(llvm::getNumBytesForUTF8(first), text.size())};
}

static std::string explain(StringRef token) {
  char first = token.front();
  if (first == '"' || first == '\'')
    return "this string has no closing quote";
  if (llvm::isDigit(first) || first == '.')
    return ("'" + token + "' is not a number").str();
  if (first == '!')
    return "'!' is not an operator; write 'not'";
  if (llvm::isPrint(first))
    return ("unexpected character '" + token + "'").str();
  llvm::SmallVector<llvm::UTF16> units;
  if (!llvm::convertUTF8ToUTF16String(token, units))
    return "this is not UTF-8 text";
  return "unexpected character U+" + llvm::utohexstr(units.front(), false, 4) +
         "; outside strings and comments, only ASCII has a meaning";
}

std::vector<Token> lang::tokenize(StringRef text, Sources &sources) {
  if (text.contains('\0')) {
    sources.error({}, "this is not UTF-8 text; save it as UTF-8");
    text = text.take_front(0);
  }
  std::vector<Token> tokens;
  bool startsLine = true;
  while (!(text = text.ltrim(" \t\f")).empty()) {
    if (text.consume_front("\n")) {
      startsLine = true;
    } else if (text.starts_with('#')) {
      text = text.drop_until([](char c) { return c == '\n'; });
    } else {
      auto [kind, length] = measure(text);
      tokens.push_back(
          {kind, text.take_front(length), std::exchange(startsLine, false)});
      if (kind == Kind::Invalid)
        sources.error(tokens.back().text, explain(tokens.back().text));
      text = text.drop_front(length);
    }
  }
  tokens.push_back({Kind::End, text, true});
  return tokens;
}
