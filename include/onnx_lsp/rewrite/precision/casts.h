#pragma once

#include "onnx_lsp/editing/draft.h"

namespace onnx_lsp {

/// Drops each Cast of floats to the dtype that they have, and each cast to float32 on the way to
/// float16. A CastLike of a known dtype becomes a Cast first. Returns how many nodes it changed.
int drop_idle_casts(Draft& draft);

}  // namespace onnx_lsp
