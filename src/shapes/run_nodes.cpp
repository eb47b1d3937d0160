// How a run of inference gives the results of one node their facts.

#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx_lsp/shapes/apply.h"
#include "onnx_lsp/shapes/inference_run.h"
#include "onnx_lsp/shapes/schema_checks.h"

namespace onnx_lsp {
namespace {

/// A run asks whether to stop once for this many nodes.
constexpr int nodes_between_stops = 1024;

}  // namespace

const Facts InferenceRun::nothing;

Visits::Found InferenceRun::found(const Value& value) const {
  return is_updating() ? visits_->find(value) : Visits::Found{result_.of(value), result_.classes[value.row]};
}

void InferenceRun::assign(const Value& value, Facts facts, FactsClass known_class) {
  const bool in_function = value.scope->root().function != nullptr;
  bool is_as_declared = false;
  for (const auto* declaration : value.declarations) {
    // A function's declarations may be those of just one of its calls.
    if (frame_.call != nullptr) break;
    const bool may_name = !in_function && !frame_.is_repeated;
    Facts declared = facts_of(declaration->type(),
                              [&](const std::string& name) { return symbols_.declared(name, may_name); });
    // Past a swallowed batch, neither the traced shape nor the inferred one is the shape that was meant.
    if (findings_.is_traced_past_swallowed_batch(value, declared, facts)) declared.shape.reset();
    if (!frame_.is_trial && !frame_.is_dead) findings_.check(value, *declaration, declared, facts);
    // The size of what a loop carries may change, and then the declared one is the first iteration's.
    if (value.origin == Origin::Input && value.scope->owner != nullptr && facts.kind != Kind::Unknown)
      declared.shape.reset();
    if (options_.gathers_from != nullptr) declared = {.kind = declared.kind, .dtype = declared.dtype};
    fill_unknowns(facts, declared);
    if (declaration == value.declarations.front())
      is_as_declared = same_claims(declared, facts.without_contents());
  }
  const FactsClass number = known_class != 0 ? known_class : memo_.classify(facts);
  if (visits_ != nullptr) visits_->keep(value, {facts, number, is_as_declared});
  if (is_updating() && value.scope != &index_.main()) return;
  if (frame_.call != nullptr && !frame_.is_trial) calls_.record(value, facts);
  if (frame_.call == nullptr) result_.is_as_declared[value.row] = is_as_declared;
  result_.classes[value.row] = number;
  result_.facts[value.row] = std::move(facts);
}

const Facts* InferenceRun::input_of(const Node& node, int position) const {
  const Value* value = node.inputs[position];
  if (node.proto->input(position).empty() || (value != nullptr && calls_.is_absent(*value))) return nullptr;
  return value != nullptr && is_ready(*value, node) ? &found(*value).facts : &nothing;
}

NodeFacts::Inputs InferenceRun::inputs_of(const Node& node) const {
  NodeFacts::Inputs inputs;
  for (int position = 0; position < node.proto->input_size(); ++position)
    inputs.push_back(input_of(node, position));
  return inputs;
}

std::optional<NodeFacts::Attributes> InferenceRun::attributes_of(const Node& node) const {
  NodeFacts::Attributes attributes;
  for (const AttributeProto& attribute : node.proto->attribute()) {
    const AttributeProto* resolved = &attribute;
    if (!attribute.ref_attr_name().empty()) {
      if (frame_.attributes == nullptr) return std::nullopt;
      const auto* given = std::ranges::find(*frame_.attributes, attribute.ref_attr_name(),
                                            &NodeFacts::Attributes::value_type::first);
      if (given == frame_.attributes->end()) continue;
      resolved = given->second;
    }
    if (resolved->has_t() && node.schema != nullptr &&
        is_omitted_list(attribute.name(), *resolved, *node.schema))
      return std::nullopt;
    attributes.emplace_back(attribute.name(), resolved);
  }
  return attributes;
}

bool InferenceRun::consider(const Node& node) {
  if (node.schema == nullptr || !node.bodies.empty()) return false;
  absl::InlinedVector<Memo::Input, 4> inputs;
  for (int position = 0; position < node.proto->input_size(); ++position) {
    const Facts* facts = input_of(node, position);
    const Value* value = node.inputs[position];
    const bool is_classified = facts != nullptr && facts != &nothing && value->origin != Origin::Outside;
    inputs.push_back({facts, is_classified      ? found(*value).number
                             : facts != nullptr ? memo_.classify(*facts)
                                                : 0});
  }
  return memo_.consider(node, inputs, frame_.is_certain, [&] { return attributes_of(node); });
}

void InferenceRun::run_node(const Node& node) {
  if (--budget_ % nodes_between_stops == 0 && options_.should_stop && options_.should_stop())
    throw Cancelled();
  if (options_.gathers_from != nullptr && !(*options_.gathers_from)[node.id]) return;
  for (const Scope* body : node.bodies) has_run_[body->id] = false;
  ++result_.visited;
  const bool is_memorable = consider(node);
  const auto take = [&](size_t position, Facts facts, FactsClass number) {
    if (position == 0) findings_.pass_through(node);
    if (node.outputs[position] != nullptr) assign(*node.outputs[position], std::move(facts), number);
  };
  if (is_memorable && memo_.recall(take)) return observe(node);
  const size_t effects = unmemoized_effects_ + result_.faults.size();
  std::vector<Facts> outputs;
  has_condition_ = false;
  try {
    if (node.callee != nullptr) outputs = call(node);
    if (node.schema != nullptr) outputs = run_operator(node);
    if (is_memorable && !outputs.empty() && effects == unmemoized_effects_ + result_.faults.size())
      memo_.remember(outputs, has_condition_);
  } catch (const Fault& fault) {
    findings_.report(node, inputs_of(node), fault);
  }
  for (const Scope* body : node.bodies) {
    if (!has_run_[body->id] && !frame_.is_trial) run(*body, {}, Pass::Iteration);
  }
  outputs.resize(node.outputs.size());
  for (size_t position = 0; position < outputs.size(); ++position) {
    blame(node, {}, outputs[position]);
    take(position, std::move(outputs[position]), 0);
  }
  observe(node);
}

void InferenceRun::observe(const Node& node) const {
  if (!options_.observe || frame_.is_trial || node.callee != nullptr ||
      (frame_.call == nullptr && node.scope->root().function != nullptr))
    return;
  options_.observe({node, frame_.call, inputs_of(node), attributes_of(node), result_.facts});
}

bool InferenceRun::passes_schema(const Node& node) {
  NodeState& state = nodes_[node.id];
  if (!std::exchange(state.is_checked, true)) {
    const auto faults = node.callee != nullptr      ? check_call(node)
                        : node.schema->Deprecated() ? std::vector<Diagnostic>()
                                                    : check_signature(node, *node.schema, *options_.registry);
    result_.faults.insert(result_.faults.end(), faults.begin(), faults.end());
    state.is_faulty = !faults.empty();
    state.is_usable =
        node.schema != nullptr && faults.empty() &&
        (!node.schema->Deprecated() || check_signature(node, *node.schema, *options_.registry).empty());
  }
  if (state.is_faulty) ++side_effects_;
  return state.is_usable;
}

std::vector<Facts> InferenceRun::run_operator(const Node& node) {
  if (!passes_schema(node)) return {};
  ++result_.applied;
  running_ = &node;
  return apply_operator(node, inputs_of(node), attributes_of(node), *this, *options_.registry);
}

}  // namespace onnx_lsp
