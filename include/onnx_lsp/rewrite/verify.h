#pragma once

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {

/// Runs a model beside its original, and gives the largest difference between their outputs.
double verify(const Snapshot& result, const Model& original, const RewriteRequest& request,
              const Resizing& resizing, const RunModel& run, Notes& notes);

}  // namespace onnx_lsp
