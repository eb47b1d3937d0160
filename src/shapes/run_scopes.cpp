// How a run of inference goes through the main graph, and into subgraphs and functions.

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "onnx_lsp/shapes/inference_run.h"

namespace onnx_lsp {

InferenceRun::InferenceRun(const Index& index, const AnalysisOptions& options, Memo& memo,
                           InferenceState& state)
    : index_(index),
      options_(options),
      state_(state),
      result_(state.result),
      symbols_(state.symbols),
      budget_(state.budget),
      visits_(state.visits.get()),
      weights_(index.model()),
      memo_(memo),
      findings_(index, frame_, symbols_, result_),
      calls_(index),
      nodes_(index.nodes().size()),
      has_run_(index.scopes().size()) {
  // The table is large, so it has room for the values that splices will add.
  if (constexpr size_t spare_rows = 1024; result_.facts.empty())
    result_.facts.reserve(index.row_count() + spare_rows);
  result_.facts.resize(index.row_count());
  result_.classes.resize(index.row_count());
  result_.is_as_declared.resize(index.row_count());
}

Inference InferenceRun::infer() {
  memo_.start_run(index_);
  for (const Value* value : index_.main().inputs)
    state_.inputs.push_back(value != nullptr ? symbols_.input(*value) : Facts());
  result_.is_bound = std::ranges::any_of(result_.symbols,
                                         [&](const auto& name) { return options_.bindings.contains(name); });
  run_functions();
  calls_.start(result_);
  run_main();
  calls_.finish(result_);
  findings_.finish();
  memo_.finish_run();
  return std::move(result_);
}

Inference InferenceRun::update(const Splice& splice) {
  result_.faults.clear();
  result_.misdeclared.clear();
  result_.limits.clear();
  result_.applied = result_.visited = 0;
  symbols_.forget_assumptions();
  // The budget is not refilled, so it is never more than a whole run would have at the same node.
  budget_ -= std::ssize(splice.removed_nodes);
  visits_->start_update(splice);
  run_functions();
  run_main();
  visits_->finish_update();
  return std::move(result_);
}

std::vector<Facts> InferenceRun::infer_for(NodeFacts& outer, const Scope& function) {
  if (function.nodes.empty()) return {};
  outer_ = &outer;
  memo_.start_run(index_);
  frame_.is_certain = outer.evaluator.is_certain();
  // The tables of this run go by the ids of its own nodes, so the call borrows one.
  const Node caller{.id = function.nodes.front()->id, .proto = outer.node.proto, .callee = &function};
  std::vector<Facts> outputs = enter(caller, outer.inputs, outer.attributes);
  const auto fault = std::ranges::find(result_.faults, Severity::Error, &Diagnostic::severity);
  if (fault == result_.faults.end()) return outputs;
  throw Fault(fault->code, fault->related.empty() ? fault->message
                                                  : fmt::format("by the declaration of {}, {}", outer.op(),
                                                                fault->related.front().message));
}

std::vector<Facts> InferenceRun::run(const Scope& body, std::span<const Facts> inputs, Pass pass) {
  if (budget_ < 0 && pass == Pass::Trial) {
    reach(*body.owner, Limit::Evaluations);
    throw Unknowable();
  }
  const Frame outer = frame_;
  const size_t made_before = made_.size();
  frame_ = outer.inside(body, pass);
  findings_.pass_into(body);
  std::vector<Facts> outputs = run_scope(body, inputs);
  frame_ = outer;
  if (pass != Pass::Trial) has_run_[body.id] = true;
  if (!Frame::repeats(pass) || made_.size() == made_before) return outputs;
  // A size that one iteration takes from its data says nothing of another's.
  const std::vector<Dim> local(made_.begin() + static_cast<std::ptrdiff_t>(made_before), made_.end());
  for (Facts& output : outputs) {
    output = output.mapped([&](const Dim& dim) {
      const auto symbols = dim.symbols();
      return std::ranges::find_first_of(symbols, local) == symbols.end() ? dim : Dim::unknown(body.owner);
    });
  }
  return outputs;
}

void InferenceRun::give_up_visits() {
  if (visits_ != nullptr) visits_->give_up();
}

void InferenceRun::run_functions() {
  frame_.is_certain = false;
  for (const Scope& scope : index_.scopes()) {
    if (scope.function != nullptr && (visits_ == nullptr || visits_->is_due(scope))) run_scope(scope, {});
  }
}

void InferenceRun::run_main() {
  frame_ = {};
  run_scope(index_.main(), state_.inputs);
  if (findings_.has_lineage() || budget_ <= evaluation_budget / 2) give_up_visits();
}

Visits::Entrance InferenceRun::entrance_to(const Scope& scope) const {
  Visits::Entrance entrance{frame_};
  entrance.frame.attributes = nullptr;
  if (scope.function == nullptr || frame_.attributes == nullptr) return entrance;
  entrance.attributes = *frame_.attributes;
  for (const Value* input : scope.inputs)
    entrance.is_omitted.push_back(input != nullptr && calls_.is_absent(*input));
  return entrance;
}

void InferenceRun::run_inputs_and_initializers(const Scope& scope, std::span<const Facts> inputs,
                                               bool has_initializers) {
  for (const Value* value : scope.values) {
    if (value->origin == Origin::Input) {
      assign(*value,
             input_facts(*value,
                         std::cmp_less(value->position, inputs.size()) ? inputs[value->position] : Facts()));
    } else if (value->origin == Origin::Result || !has_initializers) {
      break;
    } else if (value->origin == Origin::Initializer) {
      assign(*value, initializer_facts(*value));
    }
  }
}

void InferenceRun::visit(const Scope& scope, std::span<const Facts> inputs) {
  size_t before = side_effect_count();
  const auto was_busy = [&] { return std::exchange(before, side_effect_count()) != side_effect_count(); };
  const bool are_all_due = visits_->enter(scope, entrance_to(scope));
  if (are_all_due || &scope != &index_.main()) run_inputs_and_initializers(scope, inputs, are_all_due);
  if (was_busy()) visits_->always_infer_inputs();
  while (const Node* node = visits_->next_node()) {
    run_node(*node);
    visits_->finish_node(was_busy());
  }
  visits_->leave();
}

std::vector<Facts> InferenceRun::run_scope(const Scope& scope, std::span<const Facts> inputs) {
  if (visits_ != nullptr) {
    visit(scope, inputs);
  } else {
    run_inputs_and_initializers(scope, inputs, true);
    for (const Node* node : scope.nodes) run_node(*node);
  }
  std::vector<Facts> outputs;
  for (const Value* value : scope.outputs) {
    if (value != nullptr && value->scope != &scope) give_up_visits();
    outputs.push_back(value != nullptr ? found(*value).facts : Facts());
  }
  return outputs;
}

Facts InferenceRun::initializer_facts(const Value& value) {
  if (value.initializer != nullptr) return constant(*value.initializer);
  const auto& sparse = *value.sparse_initializer;
  Facts facts = Facts::tensor(facts_of(sparse.values()).dtype);
  if (std::ranges::all_of(sparse.dims(), [](std::int64_t size) { return size >= 0; }))
    facts.shape.emplace(sparse.dims().begin(), sparse.dims().end());
  return facts;
}

Facts InferenceRun::input_facts(const Value& value, const Facts& given) {
  if ((value.initializer == nullptr && value.sparse_initializer == nullptr) ||
      (value.scope != &index_.main() && given.kind != Kind::Unknown))
    return given;
  const bool is_dynamic = given.shape && !std::ranges::all_of(*given.shape, [](const Dim& dim) {
                            return dim.integer().has_value();
                          });
  return is_dynamic ? given : initializer_facts(value);
}

std::vector<Facts> InferenceRun::call(const Node& node) {
  passes_schema(node);
  const Scope& function = *node.callee;
  auto attributes = attributes_of(node);
  const bool from_lone_function = frame_.call == nullptr && node.scope->root().function != nullptr;
  if (!attributes || from_lone_function || calls_.is_running(function) || frame_.depth >= max_nesting ||
      budget_ < 0) {
    if (!from_lone_function) give_up_visits();
    if (!from_lone_function && !frame_.is_trial) calls_.skip(function);
    if (frame_.depth >= max_nesting) reach(node, Limit::Depth);
    if (budget_ < 0) reach(node, Limit::Evaluations);
    return {};
  }
  return enter(node, inputs_of(node), std::move(*attributes));
}

std::vector<Facts> InferenceRun::enter(const Node& node, const NodeFacts::Inputs& given,
                                       NodeFacts::Attributes attributes) {
  const Scope& function = *node.callee;
  for (const auto& fallback : function.function->attribute_proto())
    attributes.emplace_back(fallback.name(), &fallback);
  std::vector<Facts> inputs;
  for (const Facts* each : given) inputs.push_back(each != nullptr ? *each : Facts());
  const Frame outer = frame_;
  frame_.call = outer.call != nullptr ? outer.call : &node;
  frame_.attributes = &attributes;
  auto& instances = state_.instances;
  frame_.instance = instances.try_emplace({outer.instance, &node}, instances.size() + 1).first->second;
  calls_.enter(node, given);
  ++frame_.depth;
  chain_.push_back(&node);
  const absl::Cleanup leave = [&] { chain_.pop_back(); };
  std::vector<Facts> outputs = run_scope(function, inputs);
  if (options_.observe_call && !frame_.is_trial) options_.observe_call(chain_, result_.facts);
  calls_.leave(node);
  frame_ = outer;
  return outputs;
}

}  // namespace onnx_lsp
