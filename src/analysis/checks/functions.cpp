// Faults in how a model's functions are named, and call one another.

#include <algorithm>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

Diagnostics check_functions(const Index& index) {
  Diagnostics found;
  std::vector<const Node*> calls;
  std::vector<std::vector<int>> callees(index.scopes().size());
  absl::flat_hash_map<std::string, const Scope*> named;
  for (const Scope& scope : index.scopes()) {
    for (const Node* caller : scope.callers) {
      calls.push_back(caller);
      callees[caller->scope->root().id].push_back(static_cast<int>(scope.id));
    }
    if (scope.function == nullptr) continue;
    if (const auto [first, is_new] = named.try_emplace(scope.path(), &scope); !is_new) {
      found.push_back({.code = codes::redefined_function,
                       .message = fmt::format("the function {} is already defined", quote(scope.path())),
                       .part = {scope.function, Role::Name},
                       .related = {{{first->second->function, Role::Name}, "it is first defined here"}}});
    }
  }
  const std::vector<int> component = strong_components(callees);
  std::erase_if(calls, [&](const Node* call) {
    return component[call->callee->id] != component[call->scope->root().id];
  });
  std::ranges::sort(calls, {}, &Node::id);
  absl::flat_hash_set<int> cycles;
  for (const Node* call : calls) {
    const Scope& root = call->scope->root();
    if (!cycles.insert(component[root.id]).second) continue;
    found.push_back({.code = codes::recursive_function,
                     .message = fmt::format("this call leads back to {}, and a function cannot be recursive",
                                            quote(root.path())),
                     .part = {call->proto, Role::Operator},
                     .related = {{{call->callee->function, Role::Name}, "the function that it calls"}}});
  }
  return found;
}

}  // namespace onnx_lsp
