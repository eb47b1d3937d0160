#include "onnx_lsp/analysis/correspondence.h"

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"

namespace onnx_lsp {
namespace {

constexpr size_t nowhere = SIZE_MAX;

bool is_computed(const Value& value) { return value.producer != nullptr && !value.is_constant(); }

}  // namespace

Correspondence::Correspondence(const Index& before, const Index& after) : matching_(before, after, false) {
  const auto for_each_pair = [&](const auto& step) {
    for (const Scope& old : before.scopes()) {
      if (const Scope* scope = of(old)) step(old, *scope);
    }
  };
  for_each_pair([&](const Scope& old, const Scope& scope) { follow_uses(old, scope, true); });
  for_each_pair([&](const Scope& old, const Scope& scope) { follow_uses(old, scope, false); });
  for_each_pair([&](const Scope& old, const Scope& scope) {
    part_quantized_weights(old);
    place_nodes(old, scope);
    place_weights(old, scope);
  });
}

const Value* Correspondence::of(const Value& value) const {
  const auto found = partners_.find(&value);
  return found != partners_.end() ? found->second : matching_.of(value);
}

size_t Correspondence::place_of(const Node& node) const {
  const auto found = places_.find(&node);
  return found != places_.end() ? found->second : node.position;
}

size_t Correspondence::place_of(const Value& weight) const {
  const auto found = places_.find(&weight);
  return found != places_.end() ? found->second : weight.id;
}

/// Looks at each two values that partners read at one position, or that the scopes return at one.
void Correspondence::follow_uses(const Scope& old, const Scope& scope, bool needs_same_name) {
  for (const Node* node : old.nodes) {
    const Node* partner = of(*node);
    for (size_t at = 0; partner != nullptr && at < node->inputs.size(); ++at)
      consider(node->inputs[at], value_at(partner->inputs, at), needs_same_name);
  }
  const bool is_main = old.owner == nullptr && old.function == nullptr;
  for (size_t at = 0; at < old.outputs.size(); ++at) {
    const Value* named = is_main ? scope.find(old.output_name(static_cast<int>(at))) : nullptr;
    consider(old.outputs[at], named != nullptr && named->is_output ? named : value_at(scope.outputs, at),
             needs_same_name);
  }
}

void Correspondence::consider(const Value* old, const Value* value, bool needs_same_name) {
  const auto is_inner = [](const Value* each) {
    return each != nullptr && (each->origin == Origin::Result || each->origin == Origin::Initializer);
  };
  if (!is_inner(old) || !is_inner(value) || of(*old->scope) != value->scope ||
      (needs_same_name && old->name != value->name))
    return;
  if (of(*old) != nullptr && of(*value) != nullptr) return;
  // A tool that puts a node behind another, such as a DequantizeLinear, hands the result's name on to it.
  if (const Value* displaced = of(*old) != nullptr ? of(*old) : of(*value)) {
    if (!needs_same_name || !is_computed(*displaced) || !tried_.insert(old).second ||
        !takes_all_uses(*old, *value) || !takes_all_uses(*value, *old))
      return;
    partners_[displaced] = nullptr;
  }
  partners_[old] = value;
  partners_[value] = old;
}

/// Whether `value` is read wherever a node that both models have reads `old`.
bool Correspondence::takes_all_uses(const Value& old, const Value& value) const {
  return std::ranges::all_of(old.uses, [&](const Use& use) {
    const Node* partner = of(*use.node);
    return partner == nullptr || value_at(partner->inputs, use.input) == &value;
  });
}

/// Integers under a new name are not the old floats with other elements, so the node that reads them changes.
void Correspondence::part_quantized_weights(const Scope& old) {
  for (const Value* weight : old.values) {
    const Value* partner = of(*weight);
    if (partner == nullptr || weight->origin != Origin::Initializer ||
        partner->origin != Origin::Initializer || weight->name == partner->name)
      continue;
    const TensorProto* was = stored_tensor(*weight);
    const TensorProto* now = stored_tensor(*partner);
    if (was != nullptr && now != nullptr && is_float(was->data_type()) != is_float(now->data_type()))
      partners_[weight] = partners_[partner] = nullptr;
  }
}

/// A new node goes where the value that it replaces was made, or else just before the first node that needs
/// it.
void Correspondence::place_nodes(const Scope& old, const Scope& scope) {
  std::vector<size_t> places(scope.nodes.size(), nowhere);
  for (const Node* node : scope.nodes | std::views::reverse) {
    size_t& place = places[node->position];
    if (const Node* partner = of(*node)) {
      place = partner->position;
      continue;
    }
    for (const Value* output : node->outputs) {
      if (output == nullptr) continue;
      if (const Value* replaced = of(*output); replaced != nullptr && replaced->producer != nullptr)
        place = std::min<size_t>(place, replaced->producer->position);
      for (const Use& use : output->uses)
        place = std::min(place, places[ancestor_in(scope, use.node)->position]);
    }
  }
  size_t last = 0;
  for (const Node* node : scope.nodes) {
    size_t place = places[node->position];
    if (place == nowhere) place = node->inputs.empty() ? last : old.nodes.size();
    places_[node] = last = place;
  }
}

/// A new weight goes beside the one that was last dropped before its first use.
void Correspondence::place_weights(const Scope& old, const Scope& scope) {
  std::vector<size_t> dropped(old.nodes.size() + 1, nowhere);
  size_t latest = nowhere;
  for (const Node* node : old.nodes) {
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->scope == &old && input->origin == Origin::Initializer &&
          of(*input) == nullptr)
        latest = input->id;
    }
    dropped[node->position] = latest;
  }
  size_t last = 0;
  for (const Value* weight : scope.values) {
    if (is_computed(*weight)) continue;
    const Value* partner = of(*weight);
    if (partner != nullptr) last = partner->id;
    size_t first_use = old.nodes.size();
    for (const Use& use : weight->uses)
      first_use = std::min(first_use, place_of(*ancestor_in(scope, use.node)));
    places_[weight] = partner == nullptr && dropped[first_use] != nowhere ? dropped[first_use] : last;
  }
}

}  // namespace onnx_lsp
