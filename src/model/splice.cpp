#include "onnx_lsp/model/splice.h"

#include <algorithm>

#include "onnx_lsp/model/index_builder.h"

namespace onnx_lsp {
namespace {

using OutputNames = absl::flat_hash_set<std::string_view>;

/// Whether `inner` is `outer`, or is nested in it.
bool is_within(const Scope& inner, const Scope& outer) {
  return &inner == &outer || ancestor_in(outer, inner.owner) != nullptr;
}

/// Gives a key that orders uses as the model spells them, with a node's before those in its subgraphs.
auto place_of(const Use& use) {
  absl::InlinedVector<std::pair<size_t, int>, 4> place{{0, use.input}};
  for (const Node* node = use.node; node != nullptr; node = node->scope->owner)
    place.insert(place.begin(), {node->scope->id, node->position});
  return place;
}

/// Gives a key that orders scopes as the lists of an index do.
std::pair<size_t, size_t> rank_of(const Scope& scope) { return {scope.root().id, scope.id}; }

/// Adds the names of a node's outputs to a set. Returns false if one of them was there.
bool add_outputs(const NodeProto& node, OutputNames& names) {
  return std::ranges::all_of(
      node.output(), [&](const std::string& name) { return name.empty() || names.insert(name).second; });
}

bool returns(const Scope& scope, std::string_view name) {
  return std::ranges::any_of(std::views::iota(0, static_cast<int>(scope.outputs.size())),
                             [&](int position) { return scope.output_name(position) == name; });
}

/// Puts `items` in the place of `count` entries of a list.
template <class List, class Items>
void replace_entries(List& list, size_t first, size_t count, const Items& items) {
  if (count > items.size()) list.erase(list.begin() + first + items.size(), list.begin() + first + count);
  if (count < items.size()) list.insert(list.begin() + first + count, items.size() - count, nullptr);
  std::ranges::copy(items, list.begin() + first);
}

/// Gives their ids to the entries that `replace_entries` has put in a list or moved, and calls `visit` on
/// each.
template <class Item, class Visit>
void renumber(const std::vector<Item*>& list, size_t first, size_t old_count, size_t new_count,
              const Visit& visit) {
  const size_t end = old_count == new_count ? first + new_count : list.size();
  for (size_t id = first; id < end; ++id) {
    list[id]->id = id;
    visit(*list[id]);
  }
}

}  // namespace

bool Index::can_splice(const NodeChange& change) const {
  const Scope& scope = *change.scope;
  if (model_.is_open || scope.nodes.empty() ||
      (change.protos.empty() && std::cmp_equal(change.count, scope.nodes.size())))
    return false;
  OutputNames before;
  OutputNames after;
  if (!std::ranges::all_of(change.old_nodes(),
                           [&](const Node* each) { return add_outputs(*each->proto, before); }) ||
      !std::ranges::all_of(change.protos, [&](const auto* each) { return add_outputs(*each, after); }))
    return false;
  const auto has_other_meaning = [&](std::string_view name) {
    if (before.contains(name) && after.contains(name)) return false;
    const auto is_inner = [&](const Scope& other) { return &other != &scope && is_within(other, scope); };
    const auto loose = loose_declarations_.find(name);
    return (after.contains(name) && scope.names.contains(name)) ||
           (scope.owner != nullptr && scope.parent()->find(name) != nullptr) ||
           std::ranges::count(redefinitions_, name, &Value::name) > 0 ||
           (loose != loose_declarations_.end() &&
            std::ranges::any_of(loose->second, [&](const auto& each) { return is_inner(*each.scope); })) ||
           std::ranges::any_of(scopes_, [&](const Scope& other) {
             return is_inner(other) && (other.names.contains(name) || returns(other, name));
           });
  };
  return std::ranges::none_of(before, has_other_meaning) && std::ranges::none_of(after, has_other_meaning);
}

/// Makes one change that `can_splice` has allowed. So a name that comes or goes is defined nowhere else that
/// its uses could see.
class Index::Splicer {
 public:
  Splicer(Index& index, const NodeChange& change, const OperatorFinder* operators)
      : index_(index), change_(change), scope_(index.scopes_[change.scope->id]), builder_(index, operators) {}

  Splice run() {
    splice_.scope = &scope_;
    const auto position_of = [](const Value* value) {
      return value->producer != nullptr ? value->producer->position : -1;
    };
    const size_t first_value =
        std::ranges::lower_bound(scope_.values, change_.first, {}, position_of) - scope_.values.begin();
    for (const Node* node : change_.old_nodes()) disconnect(*index_.nodes_[node->id]);
    const size_t old_value_count = old_values_.size();

    const std::vector<Node*> nodes = replace_nodes();
    std::vector<Value*> values;
    for (Node* node : nodes) define_outputs(*node, values);
    for (const auto& [name, value] : old_values_) remove(*value);
    const auto rank = [](const Value* value) { return rank_of(*value->scope); };
    const size_t first_id =
        first_value +
        (std::ranges::lower_bound(index_.values_, rank_of(scope_), {}, rank) - index_.values_.begin());
    replace_entries(scope_.values, first_value, old_value_count, values);
    replace_entries(index_.values_, first_id, old_value_count, values);
    renumber(index_.values_, first_id, old_value_count, values.size(), [](const Value&) {});
    std::ranges::sort(index_.redefinitions_, {}, &Value::id);

    for (const Value* value : values) {
      for (const Use& use : value->uses) splice_.changed_nodes.push_back(use.node);
    }
    for (Node* node : nodes) connect(*node);
    return std::move(splice_);
  }

 private:
  Value& own(const Value& value) { return index_.value_store_[value.row]; }

  void disconnect(Node& node) {
    splice_.old_protos.push_back(node.proto);
    const auto is_own = [&](const Use& use) { return use.node == &node; };
    OutputNames seen;
    for (int position = 0; position < node.proto->input_size(); ++position) {
      const std::string& name = node.proto->input(position);
      if (name.empty() || !seen.insert(name).second) continue;
      if (const Value* value = node.inputs[position]) {
        auto& uses = own(*value).uses;
        uses.erase(std::ranges::remove_if(uses, is_own).begin(), uses.end());
      } else {
        std::erase_if(index_.undefined_uses_[name], is_own);
      }
    }
    if (node.callee != nullptr) std::erase(index_.scopes_[node.callee->id].callers, &node);
    splice_.has_calls |= node.callee != nullptr;
    for (const Value* value : node.outputs) {
      if (value != nullptr) old_values_[value->name] = &own(*value);
    }
    index_.node_by_proto_.erase(node.proto);
    for (const auto& attribute : node.proto->attribute()) index_.node_by_proto_.erase(&attribute);
  }

  /// Gives each new message a node. It is an old one where that can be, since unknowns point to their causes.
  std::vector<Node*> choose_nodes() {
    std::vector<Node*> old;
    for (const Node* node : change_.old_nodes()) old.push_back(index_.nodes_[node->id]);
    std::vector<Node*> nodes(change_.protos.size());
    size_t count = nodes.size();
    for (; count > 0 && !old.empty() &&
           std::ranges::equal(old.back()->proto->output(), change_.protos[count - 1]->output());
         old.pop_back())
      nodes[--count] = old.back();
    for (size_t at = 0; at < count; ++at)
      nodes[at] = at < old.size() ? old[at] : &index_.node_store_.emplace_back();
    for (size_t at = count; at < old.size(); ++at) splice_.removed_nodes.push_back(old[at]);
    return nodes;
  }

  std::vector<Node*> replace_nodes() {
    const std::vector<Node*> nodes = choose_nodes();
    const size_t first_of_scope = scope_.nodes.front()->id;
    for (size_t at = 0; at < nodes.size(); ++at) *nodes[at] = {.proto = change_.protos[at], .scope = &scope_};

    auto& protos = const_cast<Repeated<NodeProto>&>(scope_.node_protos());
    if (const int extra = change_.count - static_cast<int>(nodes.size()); extra > 0)
      protos.UnsafeArenaExtractSubrange(change_.first, extra, nullptr);
    const int size = protos.size();
    for (size_t at = change_.count; at < nodes.size(); ++at)
      protos.UnsafeArenaAddAllocated(change_.protos[at]);
    std::rotate(protos.pointer_begin() + change_.first, protos.pointer_begin() + size, protos.pointer_end());
    std::ranges::copy(change_.protos, protos.pointer_begin() + change_.first);

    const size_t first_id = first_of_scope + change_.first;
    replace_entries(scope_.nodes, change_.first, change_.count, nodes);
    replace_entries(index_.nodes_, first_id, change_.count, nodes);
    renumber(index_.nodes_, first_id, change_.count, nodes.size(), [&](Node& node) {
      if (node.scope == &scope_) node.position = static_cast<int>(node.id - first_of_scope);
    });
    return nodes;
  }

  void define_outputs(Node& node, std::vector<Value*>& values) {
    for (const std::string& name : node.proto->output()) {
      const int position = static_cast<int>(node.outputs.size());
      node.outputs.push_back(nullptr);
      if (name.empty()) continue;
      const auto old = old_values_.extract(name);
      Value& value = old ? *old.mapped() : add(name);
      value.producer = &node;
      value.position = position;
      node.outputs.back() = values.emplace_back(&value);
    }
  }

  /// Makes a value of a new name, which takes up all that named it in vain.
  Value& add(std::string_view name) {
    Value& value = builder_.make_value(scope_, name, Origin::Result);
    scope_.names[name] = &value;
    std::erase_if(index_.undefined_uses_[name], [&](const Use& use) {
      if (!is_within(*use.node->scope, scope_)) return false;
      index_.nodes_[use.node->id]->inputs[use.input] = &value;
      value.uses.push_back(use);
      return true;
    });
    std::ranges::sort(value.uses, {}, place_of);
    for (int position = 0; std::cmp_less(position, scope_.outputs.size()); ++position) {
      if (scope_.output_name(position) == name) builder_.connect_output(scope_, position, value);
    }
    std::erase_if(index_.loose_declarations_[name], [&](const LooseDeclaration& each) {
      if (each.scope == &scope_) builder_.declare(scope_, &value, *each.proto);
      return each.scope == &scope_;
    });
    return value;
  }

  void remove(const Value& value) {
    splice_.removed_values.push_back(&value);
    scope_.names.erase(value.name);
    for (const Use& use : value.uses) {
      index_.nodes_[use.node->id]->inputs[use.input] = nullptr;
      index_.undefined_uses_[value.name].push_back(use);
      splice_.changed_nodes.push_back(use.node);
    }
    for (const auto& [scope, position] : value.returns) scope_.outputs[position] = nullptr;
    // A graph's outputs are the first of a value's declarations, and the rest are in `value_info`.
    const size_t outputs = scope_.graph != nullptr ? value.returns.size() : 0;
    for (size_t at = 0; at < value.declarations.size(); ++at) {
      index_.value_by_declaration_.erase(value.declarations[at]);
      if (at >= outputs) index_.loose_declarations_[value.name].push_back({&scope_, value.declarations[at]});
    }
  }

  void connect(Node& node) {
    builder_.connect_inputs(node);
    for (const Value* value : absl::flat_hash_set<const Value*>(node.inputs.begin(), node.inputs.end())) {
      if (value == nullptr) continue;
      auto& uses = own(*value).uses;
      auto* const added = std::ranges::find(uses, &node, &Use::node);
      std::rotate(std::ranges::upper_bound(uses.begin(), added, place_of(*added), {}, place_of), added,
                  uses.end());
    }
    builder_.bind_operator(node);
    if (node.callee != nullptr) {
      auto& callers = index_.scopes_[node.callee->id].callers;
      const auto place = [](const Node* each) { return place_of({each, 0}); };
      std::rotate(std::ranges::upper_bound(callers.begin(), callers.end() - 1, place(&node), {}, place),
                  callers.end() - 1, callers.end());
      splice_.has_calls = true;
    }
    if (has_table_) index_.list_messages(node);
    splice_.new_nodes.push_back(&node);
    splice_.changed_nodes.push_back(&node);
  }

  Index& index_;
  const NodeChange& change_;
  Scope& scope_;
  Builder builder_;
  const bool has_table_ = !index_.node_by_proto_.empty();
  /// The results of the old nodes that no new node has taken over so far.
  absl::flat_hash_map<std::string_view, Value*> old_values_;
  Splice splice_;
};

Splice Index::splice(const NodeChange& change, const OperatorFinder* operators) {
  return Splicer(*this, change, operators).run();
}

}  // namespace onnx_lsp
