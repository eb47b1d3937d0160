#include "onnx_lsp/rewrite/kept_float.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "onnx_lsp/analysis/modules.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// Spells a module's path so that each whole part is between slashes, and `layer.1` is not in `layer.10`.
std::string between_slashes(std::string_view path) {
  return absl::StrReplaceAll(fmt::format("/{}/", absl::StrReplaceAll(path, {{".", "/"}})), {{"//", "/"}});
}

bool is_pinned_by(const Node& node, const Modules& modules, const std::string& name) {
  const std::string path = modules.of(node).path();
  return !name.empty() &&
         (node.proto->name() == name || std::ranges::count(node.proto->output(), name) > 0 ||
          absl::EqualsIgnoreCase(node.proto->op_type(), name) ||
          (!path.empty() && absl::StrContains(between_slashes(path), between_slashes(name))));
}

std::vector<bool> find_named_nodes(const Index& index, std::span<const std::string> names) {
  std::vector<bool> is_named(index.nodes().size());
  if (names.empty()) return is_named;
  const Modules modules(index);
  for (const Node& node : index.nodes()) {
    const Node* owner = node.scope->owner;
    is_named[node.id] =
        (owner != nullptr && is_named[owner->id]) ||
        std::ranges::any_of(names, [&](const auto& each) { return is_pinned_by(node, modules, each); });
  }
  return is_named;
}

}  // namespace

Pins::Pins(const Index& original, std::span<const std::string> names) : original_(original), names_(names) {
  for (const std::string& name : names) {
    if (std::ranges::count(find_named_nodes(original, {&name, 1}), true) > 0) continue;
    Suggestion suggestion(name);
    for (const Node& node : original.nodes()) {
      suggestion.consider(node.proto->name());
      suggestion.consider(node.proto->op_type());
    }
    const Modules modules(original);
    std::deque<std::string> paths;
    for (const Module& each : modules.all()) suggestion.consider(paths.emplace_back(each.path()));
    throw Error(
        "{} cannot be kept in float, since no node, result, module or operator of the model has that name{}",
        quote(name), suggestion.question());
  }
}

std::vector<bool> Pins::in(const Index& later) const {
  std::vector<bool> is_pinned = find_named_nodes(later, names_);
  if (names_.empty()) return is_pinned;
  absl::flat_hash_map<std::string_view, const Node*> producers;
  for (const Value& value : later.values()) {
    if (value.producer != nullptr) producers.emplace(value.name, value.producer);
  }
  // Where a result is gone, the node that reads it has taken over the work. Nodes come after what they read.
  std::vector<bool> is_followed = find_named_nodes(original_, names_);
  for (const Node& node : original_.nodes()) {
    for (const Value* result : node.outputs) {
      if (!is_followed[node.id] || result == nullptr) continue;
      if (const auto found = producers.find(result->name); found != producers.end()) {
        is_pinned[found->second->id] = true;
      } else {
        for (const Use& use : result->uses) is_followed[use.node->id] = true;
      }
    }
  }
  return is_pinned;
}

std::string reason_of_error(double error) {
  return error < 1 ? fmt::format("it would bring an error of about {:.1g}", error)
                   : "it would spoil the outputs";
}

FloatNode float_node(const Node& node, std::string_view reason) {
  const NodeProto& proto = *node.proto;
  return {proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(), proto.op_type(),
          std::string(reason)};
}

}  // namespace onnx_lsp
