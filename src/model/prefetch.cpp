#include "onnx_lsp/model/prefetch.h"

#include <absl/base/prefetch.h>

namespace onnx_lsp {
namespace {

/// Each pointer is followed this many nodes after what it points to was asked for.
constexpr int lead = 4;
constexpr size_t cache_line = 64;
/// In an arena, a node's message is followed by its lists and its attributes.
constexpr size_t node_bytes = 10 * cache_line;

void prefetch(const void* start, size_t bytes = 1) {
  for (size_t offset = 0; offset < bytes; offset += cache_line)
    absl::PrefetchToLocalCache(static_cast<const char*>(start) + offset);
}

template <class Visit>
void for_each_name(const onnx::NodeProto& node, const Visit& visit) {
  visit(node.name());
  std::ranges::for_each(node.input(), visit);
  std::ranges::for_each(node.output(), visit);
}

}  // namespace

void prefetch_after(const Scope& scope, int position) {
  const auto& protos = scope.node_protos();
  const int far = position + (3 * lead);
  const int near = far - lead;
  if (far >= protos.size()) return;
  prefetch(&protos[far], node_bytes);
  prefetch(&protos[near].op_type());
  for_each_name(protos[near], [](const std::string& name) { prefetch(&name); });
  if (std::cmp_greater_equal(far, scope.nodes.size())) return;
  prefetch(scope.nodes[far], sizeof(Node));
  for (const Value* output : scope.nodes[near]->outputs) {
    if (output != nullptr) prefetch(output, sizeof(Value));
  }
}

void prefetch_names_after(const Scope& scope, int position) {
  if (const auto& protos = scope.node_protos(); position + lead < protos.size())
    for_each_name(protos[position + lead],
                  [](const std::string& name) { prefetch(name.data(), name.size()); });
}

}  // namespace onnx_lsp
