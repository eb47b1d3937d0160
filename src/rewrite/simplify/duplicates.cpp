// Drops the constants and nodes that repeat earlier ones.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {

Duplicates::Duplicates(Draft& draft, const Scope& scope) : draft_(draft) {
  for (const Value* value : scope.values) {
    if (value->producer == nullptr) drop_constant(*value);
  }
}

/// Weights are not read to be compared.
bool Duplicates::drop_constant(const Value& value) {
  const auto tensor = value.returns.empty() && !value.uses.empty() && !is_read_in_sealed_graph(value)
                          ? draft_.constant(&value, largest_inline_tensor)
                          : std::nullopt;
  if (!tensor) return false;
  const auto [first, is_new] = constants_.try_emplace(
      absl::StrCat(tensor->data_type(), ":", absl::StrJoin(tensor->dims(), ","), ":", tensor->raw_data()),
      &value);
  if (!is_new) draft_.redirect(value, std::string(first->second->name));
  return !is_new && draft_.count("duplicate constants dropped");
}

bool Duplicates::drop(const Node& node) {
  if (is_op(&node, "Constant") && draft_.constant(result_of(node), largest_inline_tensor))
    return drop_constant(*node.outputs.front());
  if (!node.bodies.empty() || is_random(node) || has_trait(&node, Trait::FusedByRuntime)) return false;
  std::string key = absl::StrCat(node.proto->domain(), ":", node.proto->op_type(), ":");
  const auto add = [&](const std::string& piece) { absl::StrAppend(&key, piece.size(), ":", piece); };
  for (const Value* input : node.inputs) add(input != nullptr ? draft_.name_of(*input) : "");
  for (const Value* output : node.outputs) key += output != nullptr ? '+' : '-';
  for (const auto& attribute : node.proto->attribute()) add(attribute.SerializeAsString());
  const auto [first, is_new] = nodes_.try_emplace(std::move(key), &node);
  if (is_new || std::ranges::any_of(node.outputs, [](const Value* each) {
        return each != nullptr && (!each->returns.empty() || is_read_in_sealed_graph(*each));
      }))
    return false;
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (node.outputs[at] != nullptr)
      draft_.redirect(*node.outputs[at], draft_.name_of(*first->second->outputs[at]));
  }
  return draft_.count("duplicate nodes dropped");
}

}  // namespace onnx_lsp
