// Finds the parts of a model that no output depends on.

#include <algorithm>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/codes/unused.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

void check_unused(const Index& index, Diagnostics& found) {
  const std::vector<bool> is_live = find_live_nodes(index);
  // What is inside an unused node fades with it.
  const auto is_shown = [&](const Scope& scope) {
    return scope.owner == nullptr || is_live[scope.owner->id];
  };
  const auto nodes = index.nodes();
  for (size_t id = 0; id < is_live.size(); ++id) {
    if (!is_live[id] && is_shown(*nodes[id].scope))
      found.push_back({codes::unused_node, "no output depends on this node", {nodes[id].proto}});
  }
  const auto is_read = [&](const Use& use) { return is_live[use.node->id]; };
  for (const Scope& scope : index.scopes() | std::views::filter(is_shown)) {
    for (const Value* value : scope.values) {
      if (value->origin == Origin::Result) break;
      // A subgraph's inputs are its operator's to choose.
      const bool is_stored = value->origin == Origin::Initializer;
      if (!value->returns.empty() || std::ranges::any_of(value->uses, is_read) ||
          (!is_stored && scope.owner != nullptr))
        continue;
      found.push_back({is_stored ? codes::unused_initializer : codes::unused_input,
                       fmt::format("no output depends on the {} {}", is_stored ? "initializer" : "input",
                                   quote(value->name)),
                       value->definition()});
    }
  }
  for (const Scope& scope : index.scopes()) {
    if (scope.function == nullptr || !scope.callers.empty() || index.model().is_fragment) continue;
    found.push_back({codes::unused_function,
                     fmt::format("nothing calls {}", quote(scope.path())),
                     {scope.function, Role::Name}});
  }
}

}  // namespace onnx_lsp
