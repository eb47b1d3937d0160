#include "onnx_lsp/analysis/weight_nodes.h"

#include "onnx_lsp/analysis/flow.h"

namespace onnx_lsp {

std::vector<bool> find_weight_nodes(const Scope& scope) {
  std::vector<bool> found(scope.nodes.size());
  const auto is_weight = [&](const Value* value) {
    return value->producer != nullptr ? bool{found[value->producer->position]}
                                      : value->initializer != nullptr || value->sparse_initializer != nullptr;
  };
  for (const Node* node : scope.nodes) {
    const auto sources = reads(*node);
    found[node->position] = sources.empty() ? node->proto->op_type() == "Constant"
                                            : std::ranges::all_of(sources, is_weight) && !is_random(*node);
  }
  return found;
}

}  // namespace onnx_lsp
