#pragma once

#include "onnx_lsp/editing/draft.h"

namespace onnx_lsp {

/// Drops each Cast of floats to the dtype that they have, and each cast to float32 on the way to float16 or
/// bfloat16. A CastLike of a known dtype becomes a Cast first. Returns how many nodes it changed.
int drop_idle_casts(Draft& draft);

/// Has a node read one of its inputs through a Cast to a dtype.
void cast_input(Draft& draft, const Node& node, size_t position, int dtype);
/// Has a node give one of its results under a new name, and a Cast to a dtype make the result from that.
void cast_result(Draft& draft, const Value& result, int dtype);

/// Names float32, float16 or bfloat16 as the reports of a rewrite do.
std::string_view float_name(int dtype);

}  // namespace onnx_lsp
