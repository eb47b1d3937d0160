#include "onnx_lsp/transform/align.h"
#include "onnx_lsp/analysis/correspondence.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {
namespace {

/// Sorts the items by rank. One that has none stays after the item that it follows now.
template <class Item, class Rank>
void sort_like(Repeated<Item>& items, const Rank& rank_of) {
  absl::flat_hash_map<const Item*, size_t> ranks;
  size_t last = 0;
  for (const Item& item : items) ranks[&item] = last = rank_of(item).value_or(last);
  std::stable_sort(items.pointer_begin(), items.pointer_end(),
                   [&](const Item* a, const Item* b) { return ranks[a] < ranks[b]; });
}

template <class Message>
Message& editable(const Message* message) {
  return const_cast<Message&>(*message);
}

/// Gives a node its partner's order of attributes, and spells out the same defaults.
void align_attributes(const Node& node, const Node& partner) {
  const auto& theirs = partner.proto->attribute();
  auto& own = *editable(node.proto).mutable_attribute();
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const auto& each : theirs) {
    places.try_emplace(each.name(), places.size());
    if (is_redundant(partner, each) && is_redundant(node, each) &&
        find_attribute(own, each.name()) == nullptr)
      *own.Add() = each;
  }
  const auto end = std::stable_partition(own.pointer_begin(), own.pointer_end(), [&](const auto* each) {
    return places.contains(each->name()) || !is_redundant(node, *each) || !is_redundant(partner, *each);
  });
  const auto kept = static_cast<int>(end - own.pointer_begin());
  own.DeleteSubrange(kept, own.size() - kept);
  sort_like(own, [&](const AttributeProto& each) {
    const auto place = places.find(each.name());
    return place != places.end() ? std::optional(place->second) : std::nullopt;
  });
}

}  // namespace

Model aligned(Model model, const Model& like) {
  const Index pattern(like, Registry::built_in().get());
  const Index index(model, Registry::built_in().get());
  const Correspondence alignment(pattern, index);
  const auto sort_values = [&](auto& items) {
    sort_like(items, [&](const auto& item) -> std::optional<size_t> {
      const Value* value = index.value_of({&item, Role::Name});
      if (value != nullptr && value->producer == nullptr) return alignment.place_of(*value);
      const Value* partner = value != nullptr ? alignment.of(*value) : nullptr;
      return partner != nullptr ? std::optional(partner->id) : std::nullopt;
    });
  };
  for (const Scope& scope : index.scopes()) {
    auto& nodes = scope.graph != nullptr ? *editable(scope.graph).mutable_node()
                                         : *editable(scope.function).mutable_node();
    sort_like(nodes, [&](const NodeProto& node) {
      return std::optional(alignment.place_of(*index.node_of(&node)));
    });
    if (scope.graph == nullptr) continue;
    sort_values(*editable(scope.graph).mutable_initializer());
    sort_values(*editable(scope.graph).mutable_value_info());
  }
  for (const Node& node : index.nodes()) {
    const Node* partner = alignment.of(node);
    if (partner == nullptr) continue;
    editable(node.proto).set_name(partner->proto->name());
    align_attributes(node, *partner);
  }
  const auto keeps_its_name = [&](const Value& value) {
    return value.origin == Origin::Input || value.origin == Origin::Outside || !value.returns.empty() ||
           value.sparse_initializer != nullptr || alignment.of(*value.scope) == nullptr;
  };
  // The interface has the first claim to a name, then a value's partner, and last a value that has none.
  std::vector<std::string> names(index.values().size());
  absl::flat_hash_set<std::pair<const Scope*, std::string>> taken;
  const auto claim = [&](const Value& value, std::string_view name) {
    if (names[value.id].empty() && taken.emplace(value.scope, name).second) names[value.id] = name;
  };
  for (const Value& value : index.values()) {
    if (keeps_its_name(value)) claim(value, value.name);
  }
  for (const Value& value : index.values()) {
    if (const Value* partner = alignment.of(value)) claim(value, partner->name);
  }
  for (const Value& value : index.values()) {
    for (std::string name(value.name); names[value.id].empty(); name += " (added)") claim(value, name);
  }
  for (const Value& value : index.values()) {
    if (keeps_its_name(value)) continue;
    const std::string& name = names[value.id];
    if (value.producer != nullptr) editable(value.producer->proto).set_output(value.position, name);
    if (value.initializer != nullptr) editable(value.initializer).set_name(name);
    for (const auto* declaration : value.declarations) editable(declaration).set_name(name);
    for (const Use& use : value.uses) editable(use.node->proto).set_input(use.input, name);
  }
  return model;
}

Model without_right_declarations(Model model) {
  const Index index(model, Registry::built_in().get());
  const Inference inference = infer(index);
  for (const Scope& scope : index.scopes()) {
    auto& declarations = scope.graph != nullptr ? *editable(scope.graph).mutable_value_info()
                                                : *editable(scope.function).mutable_value_info();
    const auto is_wrong = [&](const onnx::ValueInfoProto* each) {
      return inference.misdeclared.contains(index.value_of({each, Role::Name}));
    };
    const auto end =
        std::stable_partition(declarations.pointer_begin(), declarations.pointer_end(), is_wrong);
    const auto kept = static_cast<int>(end - declarations.pointer_begin());
    declarations.DeleteSubrange(kept, declarations.size() - kept);
  }
  return model;
}

}  // namespace onnx_lsp
