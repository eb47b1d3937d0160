#pragma once

#include "onnx_lsp/rewrite/draft.h"

namespace onnx_lsp {

void simplify(Draft& draft, const RunRequest& settings, const RunModel& run);

}  // namespace onnx_lsp
