#pragma once

#include <optional>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

/// Whether a text that was lowered as it is has an error, or a graph's signature that was not read as one.
bool may_have_missed_a_model(const Text& text, Format dialect, const Lowered& lowered);

/// Finds what a log has put before each line of a model, such as a time or `[rank0]:`, and gives the text
/// with spaces in its place, so that all offsets stay. Returns nothing if the model's lines have no such
/// prefix.
std::optional<std::string> without_line_prefixes(const Text& text, Format dialect);

/// Whether all lines of the model that was lowered from `blanked` had a prefix. If only some had, it was
/// something else, such as `//` before lines that the user meant to leave out.
bool are_prefixes_even(const Text& text, const Text& blanked, Format dialect, const Lowered& lowered);

}  // namespace onnx_lsp
