#pragma once

#include "onnx_lsp/editing/draft.h"

namespace onnx_lsp {

/// Turns all of a model's float16 and bfloat16 into float32, and commits that. A node that may not take
/// float32 keeps its dtypes between casts, and so do the inputs and outputs unless `converts_interface`.
/// Throws `Refusal` where no cast can be made.
void convert_to_float32(Draft& draft, bool converts_interface);

}  // namespace onnx_lsp
