#pragma once

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// Lists the names of the steps of simplifying, and on request those of fusing after them.
std::vector<std::string> step_names(bool with_fusing);

/// Applies the steps of simplifying, but for those that are skipped, until none finds anything to do.
void simplify(Draft& draft, const StepNames& skipped, const RunRequest& settings, const RunModel& run);
/// Makes one node of each layer in a simplified model, as far as its opset and the target have the operators.
void fuse(Draft& draft, const StepNames& skipped, const RewriteRequest& request, const RunModel& run);

}  // namespace onnx_lsp
