#pragma once

// Reads the operators that a project declares. Each is a function in an ONNX text, whose body gives the types
// and shapes of the results, and need not compute what the operator does.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Makes a record for each function of a text. Throws `Error`, naming the line, if the text has a fault.
Operators declared_operators(const fs::path& file);

/// Whether a node stands for a PyTorch operator that the exporter could not translate. No runtime has it, so
/// declaring it would only hide that.
bool is_exporter_fallback(const Node& node);

/// Spells a first declaration of a node's unknown operator, for the user to finish. It fits all of the
/// operator's nodes, and gives their results the types that the model states.
std::string start_of_declaration(const Snapshot& snapshot, const Node& node);

}  // namespace onnx_lsp
