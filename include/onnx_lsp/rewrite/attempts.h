#pragma once

// Makes the changes of a rewrite that can be made in part, and leaves out what is found to break the model.

#include "onnx_lsp/rewrite/trying.h"

namespace onnx_lsp {

/// Simplifies a model, and changes its opset and its precision, as far as the request asks and the result
/// stays right. Throws `Refusal` if no attempt gives a right result.
Attempt best_attempt(const Trying& trying);

}  // namespace onnx_lsp
