// What no output depends on.

#include <algorithm>

#include "onnx_lsp/analysis/diagnostics.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/spelling.h"

namespace onnx_lsp {

void check_unused(const Index& index, Diagnostics& found) {
  const std::vector<bool> is_live = find_live_nodes(index);
  // What is inside an unused node fades with it.
  const auto is_shown = [&](const Scope& scope) {
    return scope.owner == nullptr || is_live[scope.owner->id];
  };
  for (const Node& node : index.nodes()) {
    if (!is_live[node.id] && is_shown(*node.scope))
      found.push_back({"unused-node", "no output depends on this node", {node.proto}, Severity::Hint});
  }
  for (const Value& value : index.values()) {
    if (value.origin == Origin::Result || !value.returns.empty() || !is_shown(*value.scope) ||
        std::ranges::any_of(value.uses, [&](const Use& use) { return is_live[use.node->id]; })) {
      continue;
    }
    if (value.origin == Origin::Initializer) {
      found.push_back({"unused-initializer",
                       fmt::format("no output depends on the initializer {}", quote(value.name)),
                       value.definition(), Severity::Hint});
    } else if (value.scope->owner == nullptr) {
      // A subgraph's inputs are its operator's to choose.
      found.push_back({"unused-input", fmt::format("no output depends on the input {}", quote(value.name)),
                       value.definition(), Severity::Hint});
    }
  }
  for (const Scope& scope : index.scopes()) {
    if (scope.function == nullptr || !scope.callers.empty() || index.model().is_fragment) continue;
    found.push_back({"unused-function",
                     fmt::format("nothing calls {}", quote(scope.path())),
                     {scope.function, Role::Name},
                     Severity::Hint});
  }
}

}  // namespace onnx_lsp
