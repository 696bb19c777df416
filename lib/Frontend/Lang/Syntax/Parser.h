// Builds the syntax tree of a file.

#ifndef DLC_LIB_FRONTEND_LANG_SYNTAX_PARSER_H
#define DLC_LIB_FRONTEND_LANG_SYNTAX_PARSER_H

#include "Syntax.h"

namespace dlc::lang {

/// Reports each statement that is malformed, and leaves it out.
File parse(StringRef text, Sources &sources);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SYNTAX_PARSER_H
