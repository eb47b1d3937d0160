#pragma once

#include "onnx_lsp/analysis/checks/checks.h"

namespace onnx_lsp {

/// Reads each float weight and constant once, and reports the numbers that would spoil a run, a conversion to
/// float16 or a quantisation, and the large weights that are stored twice.
Diagnostics check_weights(const Index& index, const ShouldStop& should_stop = {});

/// Reports as an error each file of weights that is missing, too short or a Git LFS pointer. A model opens
/// without such a file, and cannot be deployed without it.
Diagnostics check_weight_files(const Model& model);

}  // namespace onnx_lsp
