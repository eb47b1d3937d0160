#pragma once

#include <optional>
#include <string_view>

#include "onnx_lsp/model/diagnostic.h"

namespace onnx_lsp {

/// Recognises a graph that another tool printed, in a form that leaves out too much to be read. The
/// diagnostic names the tool, and says how to get a model that can be read.
std::optional<Diagnostic> find_other_dump(std::string_view text);

}  // namespace onnx_lsp
