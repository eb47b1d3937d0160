#pragma once

#include "lsp/protocol/protocol.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// Answers `onnx/compare` with the text of one side of a comparison.
Json on_compare(const Json& params, const Progress& progress);

}  // namespace onnx_lsp
