#pragma once

// Writes the pattern that finds nodes like some that a user has chosen.

#include "onnx_lsp/rules/datum.h"

namespace onnx_lsp {

/// Spells the last of some nodes, and those of the others that lead to it. A small constant becomes its
/// numbers, and any other value a variable. The text is empty if the nodes are too many, or cannot be spelt.
std::string pattern_text(Subject& subject, std::vector<const Node*> nodes);

}  // namespace onnx_lsp
