// Reads and replaces parts of tensors and lists.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_SUBSCRIPTS_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_SUBSCRIPTS_H

#include "Emitter.h"

namespace dlc::lang {

/// As numpy does; or one element, if the subscripts depend on indices.
Object applySubscripts(Emitter &b, const Object &base,
                       ArrayRef<Object> subscripts);

/// A copy of `base` in which that part is `value`, or has had it added.
Object replacePart(Emitter &b, const Object &base, ArrayRef<Object> subscripts,
                   const Object &value, bool adds = false);

/// A tensor with an axis for each of the innermost indices, as a scalar if it
/// does not vary.
Array makeElement(Emitter &b, Value value);

/// The greatest value of an affine formula while the indices run, or null.
std::optional<Dim> findGreatest(Dim formula, ArrayRef<Emitter::Index> indices);

/// Refuses any but whole numbers.
Array toIndices(Emitter &b, const Object &subscript);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_SUBSCRIPTS_H
