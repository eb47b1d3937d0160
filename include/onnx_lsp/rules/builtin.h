#pragma once

// Gives the rules that come with onnx-lsp, whose texts are in src/rules/builtin.

#include "onnx_lsp/analysis/modules.h"
#include "onnx_lsp/rules/rule.h"

namespace onnx_lsp {

/// The texts. Any other may call the definitions of the layers.
enum class BuiltIn : std::uint8_t { Layers, Simplify, Fuse, Repair };
constexpr auto built_in_names = std::to_array<std::string_view>({"layers", "simplify", "fuse", "repair"});

/// Reads a text when it is first asked for.
const RuleSet& built_in_rules(BuiltIn which);

/// Finds the groups of nodes that are one of the built-in layers or a quantised layer, in the order of their
/// last nodes. No node is in two, and no weight is read.
std::vector<KnownLayer> find_layers(const Index& index, const Inference& inference);

}  // namespace onnx_lsp
