#pragma once

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

size_t simplifying_step_count();
/// Says what a step does, as in `folding constants`.
std::string_view simplifying_step_name(size_t step);

/// Applies the steps of simplifying until none finds anything to do. `is_left_out` has a flag for each step.
void simplify(Draft& draft, const std::vector<bool>& is_left_out, const RunRequest& settings,
              const RunModel& run);

}  // namespace onnx_lsp
