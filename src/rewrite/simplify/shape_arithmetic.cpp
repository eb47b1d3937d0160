// Computes the sizes that a scope needs anew, from their formulas and the shapes of the tensors at hand.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/size_writer.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// Whether a value is a size or a list of sizes, all of which are known.
bool is_sizes(const Facts& facts) {
  return facts.dtype == TensorProto::INT64 && facts.shape && facts.shape->size() <= 1 && facts.contents &&
         std::ranges::all_of(*facts.contents, &Dim::is_known);
}

using ValueSet = absl::flat_hash_set<const Value*>;

/// What a scope still needs, if some of its values are had in another way.
struct Needs {
  ValueSet values;
  /// The number of nodes that are needed, without Constant nodes.
  int nodes = 0;
};

Needs find_needs(const Scope& scope, const ValueSet& replaced) {
  Needs needs;
  absl::flat_hash_set<const Node*> nodes;
  walk_upstream({scope.outputs.begin(), scope.outputs.end()}, [&](const Value& value) {
    needs.values.insert(&value);
    const bool is_from_outside = value.scope->id < scope.id;
    if (value.producer == nullptr || is_from_outside || replaced.contains(&value) ||
        !nodes.insert(value.producer).second)
      return false;
    if (value.scope == &scope && !is_op(value.producer, "Constant")) ++needs.nodes;
    return true;
  });
  return needs;
}

/// Writes each of the wanted values in its turn, from the tensors that are needed anyway. Gives those that it
/// could.
ValueSet write_all(Draft& draft, SizeWriter& writer, const Scope& scope, const ValueSet& tensors,
                   const ValueSet& wanted, bool redirects) {
  for (const Value* outer : scope.owner != nullptr ? captures(*scope.owner) : std::vector<const Value*>()) {
    if (tensors.contains(outer) && outer->scope != &scope && !is_in_sealed_graph(scope)) writer.offer(*outer);
  }
  ValueSet written;
  for (const Value* value : scope.values) {
    const bool is_ready_source = value->origin == Origin::Input || tensors.contains(value);
    const std::string name = wanted.contains(value) ? writer.write(*value) : "";
    if (!name.empty()) written.insert(value);
    if (!name.empty() && redirects) draft.redirect(*value, name);
    // New nodes go before a value's producer, so none of them can use another result of that producer.
    const auto is_wanted = [&](const Value* each) { return wanted.contains(each); };
    if (is_ready_source &&
        (value->producer == nullptr || std::ranges::none_of(value->producer->outputs, is_wanted)))
      writer.offer(*value);
  }
  return written;
}

}  // namespace

void rebuild_shape_arithmetic(Draft& draft, const Scope& scope) {
  ValueSet sizes;
  for (const Value* value : scope.values) {
    if (value->producer != nullptr && value->returns.empty() && !value->is_constant() &&
        !is_read_in_sealed_graph(*value) && is_sizes(draft.facts(value)))
      sizes.insert(value);
  }
  if (sizes.empty()) return;
  const ValueSet tensors = find_needs(scope, sizes).values;
  SizeWriter first_trial(draft, true);
  const ValueSet possible = write_all(draft, first_trial, scope, tensors, sizes, false);
  const Needs needs = find_needs(scope, possible);
  ValueSet wanted;
  std::ranges::copy_if(possible, std::inserter(wanted, wanted.end()),
                       [&](const Value* each) { return needs.values.contains(each); });
  SizeWriter second_trial(draft, true);
  const bool is_whole = write_all(draft, second_trial, scope, tensors, wanted, false).size() == wanted.size();
  const int saved = find_needs(scope, {}).nodes - needs.nodes - second_trial.count();
  if (!is_whole || saved <= 0) return;
  SizeWriter writer(draft, false);
  write_all(draft, writer, scope, tensors, wanted, true);
  draft.count("nodes of shape arithmetic saved", saved);
}

}  // namespace onnx_lsp
