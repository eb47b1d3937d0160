#pragma once

#include <optional>

#include "onnx_lsp/model/diagnostic.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

/// Finds the first common mistake of ONNX text on the lines of `error`, from their words alone. The parser's
/// recovery from such a mistake often blames a neighbour, or a bracket that is closed.
std::optional<Diagnostic> find_common_mistake(const Text& text, TextRange error);

}  // namespace onnx_lsp
