#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

Refusal::Refusal(const Node& at, std::string_view reason)
    : Error("{} ({}){}: {}", at.label(), printable(operator_name(*at.proto)),
            at.scope->path().empty() ? "" : " in " + printable(at.scope->path()), reason),
      name(at.proto->name()),
      op(at.proto->op_type()),
      result(at.proto->output().empty() ? "" : at.proto->output(0)) {}

void count_change(Changes& changes, std::string_view change, int times) {
  const auto known =
      std::ranges::find(changes, change, [](const auto& each) { return std::string_view(each.first); });
  if (times > 0) (known != changes.end() ? *known : changes.emplace_back(change, 0)).second += times;
}

Draft::Draft(State state, ShouldStop should_stop) : should_stop_(std::move(should_stop)) {
  restore(std::move(state));
}

void Draft::analyse() {
  index_.reset();
  GraphProto& graph = *model_.proto().mutable_graph();
  absl::flat_hash_set<std::string_view> inputs;
  for (const auto& each : graph.input()) inputs.insert(each.name());
  for (int at = graph.initializer_size() - 1; at >= 0 && !lists_weights_as_inputs(model_.proto()); --at) {
    if (!inputs.contains(graph.initializer(at).name())) continue;
    defaults_.push_back(graph.initializer(at));
    graph.mutable_initializer()->DeleteSubrange(at, 1);
  }
  index_.emplace(model_, Registry::built_in().get());
  if (index_->scopes().size() > 1 && unshadow(*index_, names()))
    index_.emplace(model_, Registry::built_in().get());
  const std::vector<bool> all(index_->nodes().size(), true);
  inference_ = symbols_.infer(*index_, {.should_stop = should_stop_, .memo = &memo_, .gathers_from = &all});
}

Inference Draft::infer_as_declared() const {
  absl::flat_hash_map<std::string, bool> is_trusted;
  for (const auto& input : model_.proto().graph().input()) {
    absl::flat_hash_set<std::string> own;
    for (const auto& size : input.type().tensor_type().shape().dim()) {
      if (is_identifier(size.dim_param()) && size.dim_param() != "None")
        is_trusted.try_emplace(size.dim_param(), true).first->second &= own.insert(size.dim_param()).second;
    }
  }
  InputSymbols symbols;
  for (const auto& [name, is_so] : is_trusted) {
    if (is_so) symbols.trust(name);
  }
  const std::vector<bool> all(index_->nodes().size(), true);
  return symbols.infer(*index_, {.should_stop = should_stop_, .gathers_from = &all});
}

Inference Draft::infer_by_names() const {
  const std::vector<bool> all(index_->nodes().size(), true);
  return infer(*index_, {.should_stop = should_stop_, .gathers_from = &all});
}

void Draft::show_defaults(Model& model) const {
  for (const TensorProto& each : defaults_ | std::views::reverse)
    *model.proto().mutable_graph()->add_initializer() = each;
}

void Draft::edit(const std::function<void(Model&)>& change) {
  show_defaults(model_);
  defaults_.clear();
  names_.reset();
  symbols_.forget();
  memo_ = {};
  change(model_);
  analyse();
}

Draft::State Draft::copy() const {
  State state{model_.copy(), changes_, notes_};
  show_defaults(state.model);
  return state;
}

void Draft::restore(State state) {
  discard_edits();
  changes_ = std::move(state.changes);
  notes_ = std::move(state.notes);
  edit([&](Model& model) { model = std::move(state.model); });
}

Draft::State Draft::release() {
  show_defaults(model_);
  return {std::move(model_), std::move(changes_), std::move(notes_)};
}

std::int64_t Draft::opset() const { return imported_version(model_.proto().opset_import(), "").value_or(0); }

std::optional<Integers> Draft::integers(const Value* value) const {
  const Facts& known = facts(value);
  return known.contents ? as_integers(*known.contents) : std::nullopt;
}

const TensorProto* Draft::default_of(const Value& value) const {
  if (value.origin != Origin::Input || value.scope != &index_->main()) return nullptr;
  const auto found =
      std::ranges::find_if(defaults_, [&](const auto& each) { return each.name() == value.name; });
  return found != defaults_.end() ? &*found : nullptr;
}

FreshNames& Draft::names() { return names_ ? *names_ : names_.emplace(model_.proto()); }

bool Draft::try_rule(const Node& node, absl::FunctionRef<bool()> rule) {
  if (!is_understood(node) || is_edited(node) || std::ranges::none_of(node.outputs, is_used)) return false;
  turn_ = ++turns_;
  const absl::Cleanup end_turn = [&] { turn_ = 0; };
  try {
    return rule();
  } catch (const Stale&) {
    const auto is_of_this_turn = [&](const auto& each) { return each.second.turn == turn_; };
    std::erase_if(nodes_, is_of_this_turn);
    absl::erase_if(redirections_, is_of_this_turn);
    return false;
  }
}

void Draft::set_operator(NodeProto& node, std::string_view op) {
  const size_t dot = op.rfind('.');
  node.set_op_type(std::string(op.substr(dot + 1)));
  if (!node.domain().empty()) node.clear_domain();
  if (dot == std::string_view::npos) return;
  node.set_domain(std::string(op.substr(0, dot)));
  if (!imported_version(model_.proto().opset_import(), node.domain()))
    import_opset(index_->main(), node.domain(), newest_opset(node.domain()).value_or(1));
}

NodeProto& Draft::become(const Node& node, std::string_view op, const Names& inputs) {
  NodeProto& changed = change(node);
  set_operator(changed, op);
  changed.clear_attribute();
  changed.mutable_input()->Assign(inputs.begin(), inputs.end());
  return changed;
}

std::string Draft::insert(const Node& node, std::string_view op, const Names& inputs,
                          const std::vector<AttributeProto>& attributes) {
  return prepend(node, new_node(node, op, inputs, attributes)).output(0);
}

NodeProto Draft::new_node(const Node& node, std::string_view op, const Names& inputs,
                          const std::vector<AttributeProto>& attributes) {
  NodeProto added;
  set_operator(added, op);
  added.mutable_input()->Assign(inputs.begin(), inputs.end());
  added.mutable_attribute()->Assign(attributes.begin(), attributes.end());
  added.add_output(names().take((node.proto->output().empty() ? "" : node.proto->output(0) + "_") +
                                absl::AsciiStrToLower(added.op_type())));
  // The name and the metadata keep the new node in the module of the old one.
  if (!node.proto->name().empty()) added.set_name(names().take(node.proto->name() + "_" + added.op_type()));
  *added.mutable_metadata_props() = node.proto->metadata_props();
  return added;
}

void Draft::replace_results(const Node& node, const Names& results) {
  NodeChanges& edit = changes_of(node);
  edit.is_removed = true;
  for (int at = 0; at < std::min<int>(std::ssize(results), node.proto->output_size()); ++at) {
    const std::string& name = node.proto->output(at);
    if (name.empty() || results[at].empty()) continue;
    const auto gives = [&](const NodeProto& each) { return each.output(0) == results[at]; };
    const bool can_rename =
        std::ranges::any_of(edit.before, gives) && std::ranges::count(results, results[at]) == 1;
    const std::string old = can_rename ? results[at] : insert(node, "Identity", {results[at]});
    for (NodeProto& each : edit.before) {
      std::ranges::replace(*each.mutable_input(), old, name);
      if (each.output(0) != old) continue;
      each.set_output(0, name);
      if (at == 0 && !node.proto->name().empty()) each.set_name(node.proto->name());
    }
  }
}

std::span<const NodeProto> Draft::inserted_before(const Node& node) const {
  const auto found = nodes_.find(node.id);
  return found != nodes_.end() ? found->second.before : std::span<const NodeProto>();
}

std::string Draft::add_constant(const std::string& stem, TensorProto tensor) {
  tensor.set_name(names().take(stem));
  store_new_weight(model_, tensor);
  return added_.emplace_back(std::move(tensor)).name();
}

std::string Draft::add_integers(const Integers& numbers, bool is_scalar) {
  std::string& name = added_integers_[std::pair(numbers, is_scalar)];
  if (!name.empty()) return name;
  TensorProto tensor;
  tensor.set_data_type(TensorProto::INT64);
  if (!is_scalar) tensor.add_dims(std::ssize(numbers));
  tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(numbers.data()),
                                    numbers.size() * sizeof(std::int64_t));
  constexpr size_t longest_stem = 32;
  const std::string spelt = absl::StrReplaceAll(absl::StrJoin(numbers, "_"), {{"-", "m"}});
  return name = add_constant((is_scalar ? "int" : "ints") + (spelt.size() <= longest_stem ? "_" + spelt : ""),
                             std::move(tensor));
}

std::string Draft::add_number(double number, int dtype) {
  TensorProto tensor;
  tensor.set_data_type(dtype);
  append_number(tensor, number);
  return add_constant("number", std::move(tensor));
}

bool Draft::bypass(const Node& node, const Value& source) {
  const Value& result = *node.outputs.front();
  if (is_read_in_sealed_graph(result)) return false;
  if (result.returns.empty()) {
    redirect(result, name_of(source));
    return true;
  }
  // The result's name must stay, so the node that makes the source takes it over where it can.
  const Value* origin = node.scope->find(name_of(source));
  const auto has_name = [&](const Scope& scope) {
    return &scope != node.scope && scope.names.contains(result.name);
  };
  if (origin != nullptr && origin->producer != nullptr && origin->scope == node.scope &&
      origin->returns.empty() && !is_read_in_sealed_graph(*origin) && !is_edited(*origin->producer) &&
      std::ranges::none_of(index_->scopes(), has_name)) {
    change(*origin->producer).set_output(origin->position, std::string(result.name));
    redirect(*origin, std::string(result.name));
    replace(node, {});
    return true;
  }
  if (is_op(&node, "Identity") || !has_common_dtype(facts(&result))) return false;
  become(node, "Identity", {name_of(source)})
      .mutable_output()
      ->DeleteSubrange(1, node.proto->output_size() - 1);
  return true;
}

bool Draft::fold(const Value& result, TensorProto tensor) {
  if (result.returns.empty()) {
    const bool is_list =
        tensor.data_type() == TensorProto::INT64 && tensor.dims_size() <= 1 && integers(&result);
    redirect(result, is_list ? add_integers(*integers(&result), tensor.dims().empty())
                             : add_constant(fmt::format("{}_folded", result.name), std::move(tensor)));
    return true;
  }
  // Before opset 9, a Constant gives only floats.
  constexpr int first_with_any_constant = 9;
  if (result.producer->outputs.size() > 1 ||
      (opset() < first_with_any_constant && !is_float(tensor.data_type())))
    return false;
  set_attribute(become(*result.producer, "Constant", {}), onnx::MakeAttribute("value", std::move(tensor)));
  return true;
}

bool Draft::count(std::string_view change, int times) {
  count_change(changes_, step_.empty() ? std::string(change) : fmt::format("{}: {}", step_, change), times);
  return true;
}

std::string Draft::resolved(const Scope& scope, std::string name) const {
  for (auto found = redirections_.find(scope.find(name)); found != redirections_.end();
       found = redirections_.find(scope.find(name)))
    name = found->second.name;
  return name;
}

void Draft::resolve_inputs(const Scope& scope, NodeProto& node) const {
  for (std::string& name : *node.mutable_input()) name = resolved(scope, name);
  for_each_graph(node, [&](GraphProto& graph) {
    for (NodeProto& inner : *graph.mutable_node()) resolve_inputs(scope, inner);
  });
}

void Draft::resolve_all() {
  for (const auto& [value, to] : redirections_) {
    for (const Use& use : value->uses) set_input(use, resolved(*use.node->scope, to.name));
  }
  for (NodeChanges& edit : nodes_ | std::views::values) {
    const Scope& scope = *edit.node->scope;
    for (auto* nodes : {&edit.before, &edit.after}) {
      for (NodeProto& each : *nodes) resolve_inputs(scope, each);
    }
    if (edit.changed) resolve_inputs(scope, *edit.changed);
  }
}

absl::flat_hash_set<std::string> Draft::unused_names() const {
  absl::flat_hash_set<std::string> names;
  for (const Value& value : index_->values()) {
    if (!is_used(&value) &&
        (value.producer == nullptr || std::ranges::none_of(value.producer->outputs, is_used)))
      names.emplace(value.name);
  }
  return names;
}

void Draft::discard_edits() {
  static_cast<ChangeSet&>(*this) = {};
  redirections_.clear();
  added_.clear();
  added_integers_.clear();
}

bool Draft::commit(bool drops_all_unused) {
  const auto apply_changes = [&] { std::exchange<ChangeSet>(*this, {}).apply(model_, *index_); };
  const bool has_edits = !nodes_.empty() || !redirections_.empty();
  // Other types, weights or imports leave nothing unused, and may change what is known of any value.
  if (!has_edits && !is_empty()) {
    apply_changes();
    edit([](Model&) {});
    if (drops_all_unused) commit(true);
    return true;
  }
  absl::flat_hash_set<std::string> kept = unused_names();
  const auto is_dead = [&](const std::string& name) {
    const Value* value = index_->main().find(name);
    return value == nullptr || value->origin != Origin::Input;
  };
  if (!has_edits && (!drops_all_unused || std::ranges::none_of(kept, is_dead))) return false;
  resolve_all();
  apply_changes();
  if (!added_.empty()) add_initializers(model_.proto(), std::move(added_), names());
  discard_edits();
  if (drops_all_unused) kept.clear();
  const int dropped = drop_unused(model_, kept);
  if (!has_edits) count("unused nodes dropped", dropped);
  analyse();
  return has_edits || dropped > 0;
}

}  // namespace onnx_lsp
