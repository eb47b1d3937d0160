#include "onnx_lsp/analysis/matching.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/operators/operator.h"
#include "onnx_lsp/support/fingerprint.h"

namespace onnx_lsp {
namespace {

/// Items with equal keys may be partners. 0 is for one that has no key.
using Key = Fingerprint;

Key tensor_key(const TensorProto& tensor, bool with_data) {
  const auto dims = absl::MakeConstSpan(tensor.dims().data(), tensor.dims().size());
  const bool is_small = with_data && !find_reference(tensor) && byte_size(tensor) <= largest_inline_tensor;
  return fingerprint(tensor.data_type(), dims, is_small ? raw_bytes(tensor) : "");
}

Key operator_key(const Node& node) {
  return fingerprint(canonical_domain(node.proto->domain()), node.proto->op_type());
}

/// Makes a key of a node's operator and attributes, whatever their order.
Key label_key(const Node& node) {
  Key sum = 0;
  for (const auto& each : node.proto->attribute()) {
    if (is_redundant(node, each)) continue;
    sum += fingerprint(each.name(), each.i(), each.f(), each.s(),
                       absl::MakeConstSpan(each.ints().data(), each.ints().size()),
                       each.has_t() ? tensor_key(each.t(), true) : 0);
  }
  return fingerprint(operator_key(node), sum);
}

Key outputs_key(const Node& node) {
  Key key = 0;
  for (const std::string& name : node.proto->output()) key = fingerprint(key, name);
  return key;
}

Key name_key(const Node& node) { return node.proto->name().empty() ? 0 : fingerprint(node.proto->name()); }

Key body_key(const Scope& scope) {
  Key key = fingerprint(scope.inputs.size(), scope.outputs.size());
  for (const Node* node : scope.nodes) key = fingerprint(key, node->callee != nullptr ? 0 : label_key(*node));
  return key;
}

}  // namespace

/// Finds the partners, one pair of scopes at a time. It starts from the nodes that cannot be mistaken, and
/// spreads along their values.
class Matching::Search {
 public:
  Search(Matching& matching, bool trusts_names) : matching_(matching), trusts_names_(trusts_names) {}

  void run(const Index& first, const Index& second) {
    const auto list = [](const Index& index) {
      std::vector<const Scope*> found;
      for (const auto& function : index.model().proto().functions())
        found.push_back(index.scope_of(&function));
      return found;
    };
    const auto a = list(first);
    const auto b = list(second);
    pair_by(a, b, [](const Scope& scope) { return fingerprint(scope.path()); }, true);
    pair_by(a, b, body_key, true);
    pair(first.main(), second.main());
    for (; !scopes_.empty(); scopes_.pop_front()) search(*scopes_.front().first, *scopes_.front().second);
  }

 private:
  template <class Item>
  bool link(const Item* a, const Item* b) {
    if (a == nullptr || b == nullptr || matching_.of(*a) != nullptr || matching_.of(*b) != nullptr)
      return false;
    matching_.partners_[a] = b;
    matching_.partners_[b] = a;
    return true;
  }

  void pair(const Scope& a, const Scope& b) {
    if (link(&a, &b)) scopes_.emplace_back(&a, &b);
  }

  void pair(const Value& a, const Value& b) {
    if (link(&a, &b)) values_.emplace_back(&a, &b);
  }

  void pair(const Node& a, const Node& b) {
    if (!link(&a, &b)) return;
    nodes_.emplace_back(&a, &b);
    for (size_t at = 0; at < std::min(a.outputs.size(), b.outputs.size()); ++at) {
      if (a.outputs[at] != nullptr && b.outputs[at] != nullptr) pair(*a.outputs[at], *b.outputs[at]);
    }
    if (a.callee != nullptr && b.callee != nullptr) pair(*a.callee, *b.callee);
    pair_by(a.bodies, b.bodies, [](const Scope& body) { return fingerprint(body.attribute->name()); }, true);
  }

  /// Pairs the items that alone have their key on each side, or with `in_order`, all that share one.
  template <class Items, class KeyOf>
  void pair_by(const Items& a, const Items& b, const KeyOf& key_of, bool in_order = false) {
    using Group = absl::InlinedVector<typename Items::value_type, 1>;
    absl::flat_hash_map<Key, size_t> places;
    std::vector<std::array<Group, 2>> groups;
    for (const int side : {0, 1}) {
      for (const auto* item : side == 0 ? a : b) {
        const Key key = item != nullptr && matching_.of(*item) == nullptr ? key_of(*item) : 0;
        if (key == 0) continue;
        const auto [place, is_new] = places.try_emplace(key, groups.size());
        if (is_new) groups.emplace_back();
        groups[place->second][side].push_back(item);
      }
    }
    for (const auto& [left, right] : groups) {
      if (!in_order && (left.size() > 1 || right.size() > 1)) continue;
      for (size_t at = 0; at < std::min(left.size(), right.size()); ++at) pair(*left[at], *right[at]);
    }
  }

  /// Two values that are used alike are the same if the same kind of thing makes them.
  void pair_sources(const Value* a, const Value* b) {
    if (a == nullptr || b == nullptr || a->origin != b->origin || matching_.of(*a->scope) != b->scope) return;
    if (a->origin == Origin::Initializer) pair(*a, *b);
    if (a->origin != Origin::Result || a->position != b->position) return;
    if (operator_key(*a->producer) == operator_key(*b->producer)) {
      pair(*a->producer, *b->producer);
    } else {
      unlike_.emplace_back(a->producer, b->producer);
    }
  }

  static std::vector<const Node*> users(const Value& value) {
    std::vector<const Node*> found;
    for (const Use& use : value.uses) {
      if (use.node->scope == value.scope && (found.empty() || found.back() != use.node))
        found.push_back(use.node);
    }
    return found;
  }

  /// Pairs the neighbours of the new pairs. It goes back through inputs first, which is never ambiguous.
  void spread() {
    while (!nodes_.empty() || !values_.empty()) {
      if (!nodes_.empty()) {
        const auto [a, b] = nodes_.front();
        nodes_.pop_front();
        for (size_t at = 0; at < std::min(a->inputs.size(), b->inputs.size()); ++at)
          pair_sources(a->inputs[at], b->inputs[at]);
        continue;
      }
      const auto [a, b] = values_.front();
      values_.pop_front();
      const auto left = users(*a);
      const auto right = users(*b);
      pair_by(left, right, label_key);
      pair_by(left, right, operator_key);
    }
  }

  /// Gives each value a key of all that it is computed from. A weight that both scopes name alike is known by
  /// that.
  void make_histories(const Scope& scope, const Scope& other) {
    const auto key_of = [&](const Value* value) -> Key {
      if (value == nullptr) return 0;
      if (const auto known = histories_.find(value); known != histories_.end() && value->scope == &scope)
        return known->second;
      if (const Value* partner = matching_.of(*value))
        return fingerprint(std::min(value, partner, std::less{}));
      if (value->initializer == nullptr) return 0;
      const bool is_named = value->initializer->dims_size() > 1 && other.names.contains(value->name);
      return fingerprint(tensor_key(*value->initializer, !is_named), is_named ? value->name : "");
    };
    for (const Node* node : scope.nodes) {
      Key key = label_key(*node);
      for (const Value* input : node->inputs) key = fingerprint(key, key_of(input));
      histories_[node] = key;
      for (const Value* output : node->outputs) {
        if (output != nullptr) histories_[output] = fingerprint(key, output->position);
      }
    }
  }

  void search(const Scope& a, const Scope& b) {
    const auto value_name = [](const Value& value) {
      return value.origin == Origin::Result ? 0 : fingerprint(value.name, value.origin);
    };
    const auto by = [&](const auto& key_of, bool in_order = false) {
      pair_by(a.nodes, b.nodes, key_of, in_order);
      spread();
    };
    const auto history = [&](const Node& node) { return histories_.at(&node); };
    const auto both = [](auto first, auto second) {
      return [=](const Node& node) { return first(node) == 0 ? 0 : fingerprint(first(node), second(node)); };
    };
    // The inputs of a subgraph or a function are given by position.
    const bool is_main = a.owner == nullptr && a.function == nullptr;
    if (is_main || trusts_names_) pair_by(a.inputs, b.inputs, value_name, true);
    pair_by(a.inputs, b.inputs, [](const Value& value) { return value.position + 1; });
    if (trusts_names_) {
      pair_by(a.values, b.values, value_name, true);
      pair_by(
          a.nodes, b.nodes,
          [](const Node& node) { return fingerprint(name_key(node), outputs_key(node), operator_key(node)); },
          true);
      pair_by(a.nodes, b.nodes, name_key);
      pair_by(a.nodes, b.nodes, both(outputs_key, operator_key));
    }
    make_histories(a, b);
    make_histories(b, a);
    // Where an optimiser has kept one of several equal nodes, the name says which.
    pair_by(a.nodes, b.nodes, [&](const Node& node) { return node.inputs.empty() ? 0 : history(node); });
    by([&](const Node& node) { return node.inputs.empty() ? 0 : both(name_key, history)(node); });
    for (size_t at = 0; at < std::min(a.outputs.size(), b.outputs.size()); ++at) {
      const Value* named = is_main ? b.find(a.output_name(static_cast<int>(at))) : nullptr;
      pair_sources(a.outputs[at], named != nullptr && named->is_output ? named : b.outputs[at]);
    }
    spread();
    by(both(name_key, history));
    by([&](const Node& node) { return node.inputs.empty() ? 0 : history(node); }, true);
    by(both(name_key, label_key));
    by(both(outputs_key, operator_key));
    // Where unlike nodes stand between the same neighbours, the operator was changed.
    while (!unlike_.empty()) {
      const auto [left, right] = unlike_.front();
      unlike_.pop_front();
      if (shares_input(*left, *right)) pair(*left, *right);
      spread();
    }
    by(label_key);
    by(history, true);
    pair_by(a.values, b.values, value_name, true);
    pair_by(
        a.values, b.values,
        [](const Value& value) {
          return value.origin == Origin::Initializer && value.initializer != nullptr
                     ? tensor_key(*value.initializer, true)
                     : 0;
        },
        true);
    spread();
    unlike_.clear();
  }

  [[nodiscard]] bool shares_input(const Node& a, const Node& b) const {
    return !a.inputs.empty() && !b.inputs.empty() && a.inputs[0] != nullptr &&
           matching_.of(*a.inputs[0]) == b.inputs[0];
  }

  Matching& matching_;
  const bool trusts_names_;
  std::deque<std::pair<const Scope*, const Scope*>> scopes_;
  /// The pairs that have yet to be spread from.
  std::deque<std::pair<const Node*, const Node*>> nodes_;
  std::deque<std::pair<const Value*, const Value*>> values_;
  std::deque<std::pair<const Node*, const Node*>> unlike_;
  absl::flat_hash_map<const void*, Key> histories_;
};

bool is_redundant(const Node& node, const AttributeProto& attribute) {
  // A kernel's shape repeats the weight's only if it is right.
  return attribute.name() != "kernel_shape" && is_at_default(node, attribute);
}

Matching::Matching(const Index& first, const Index& second, bool trusts_names) {
  Search(*this, trusts_names).run(first, second);
}

}  // namespace onnx_lsp
