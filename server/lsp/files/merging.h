#pragma once

#include "lsp/protocol/protocol.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// Answers `onnx/merge`. `window` names the editor's window that the merged text is for.
Json on_merge(const Json& params, const std::string& window, const Progress& progress);

}  // namespace onnx_lsp
