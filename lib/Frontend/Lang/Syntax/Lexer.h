// Cuts a text into tokens.

#ifndef DLC_LIB_FRONTEND_LANG_SYNTAX_LEXER_H
#define DLC_LIB_FRONTEND_LANG_SYNTAX_LEXER_H

#include "Sources.h"

namespace dlc::lang {

struct Token {
  enum class Kind : uint8_t {
    Name,
    Integer,
    Float,
    String,
    /// A keyword, an operator or a bracket.
    Fixed,
    /// Already reported.
    Invalid,
    End
  };

  Kind kind;
  StringRef text;
  bool startsLine;
};

/// The last token is the end.
std::vector<Token> tokenize(StringRef text, Sources &sources);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SYNTAX_LEXER_H
