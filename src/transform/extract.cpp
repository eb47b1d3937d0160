#include "onnx_lsp/transform/extract.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/weight_nodes.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/renaming.h"
#include "onnx_lsp/transform/restore.h"

namespace onnx_lsp {
namespace {

/// Whether any tool can infer a node's results, since its operator is neither a runtime's nor a project's
/// own.
bool is_inferred_everywhere(const Node& node) {
  return node.schema != nullptr && !is_runtime_schema(*node.schema) &&
         (node.record == nullptr || !node.record->declared_at);
}

class Extraction {
 public:
  Extraction(const Snapshot& snapshot, const Cut& cut, Notes& notes)
      : snapshot_(snapshot), main_(snapshot.index().main()), notes_(notes) {
    for (const Value* input : cut.inputs) {
      if (given_.insert(input).second) inputs_.push_back(input);
    }
    for (const Value* output : cut.outputs) {
      if (returned_.insert(output).second) outputs_.push_back(output);
    }
    for (std::vector<const Value*> pending = outputs_; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      if (given_.contains(value) || !needed_.insert(value).second) continue;
      if (value->producer == nullptr || !nodes_.insert(value->producer).second) continue;
      std::ranges::copy(reads(*value->producer), std::back_inserter(pending));
      nodes_run_by(*value->producer, functions_);
    }
    for (const Value* value : main_.values) {
      if (needed_.contains(value) && (value->origin == Origin::Input || value->origin == Origin::Outside))
        inputs_.push_back(value);
    }
  }

  Model run() {
    Model model = restore_fields_from_base(snapshot_.model(), notes_);
    model.is_open = false;
    onnx::ModelProto& proto = model.proto();
    GraphProto& graph = *proto.mutable_graph();
    if (graph.name().empty()) graph.set_name("extracted");
    proto.clear_training_info();
    const auto is_unneeded = [&](const std::string& name) { return !needed_.contains(main_.find(name)); };
    hide_cut_results(graph);
    auto node = main_.nodes.begin();
    drop_if(*graph.mutable_node(), [&](const auto&) { return !nodes_.contains(*node++); });
    drop_if(*graph.mutable_initializer(), [&](const auto& each) { return is_unneeded(each.name()); });
    drop_if(*graph.mutable_sparse_initializer(),
            [&](const auto& each) { return is_unneeded(each.values().name()); });
    drop_if(*graph.mutable_quantization_annotation(),
            [&](const auto& each) { return is_unneeded(each.tensor_name()); });
    // Only the declarations that inference cannot do without are kept: the rest may name symbols that are
    // gone.
    drop_if(*graph.mutable_value_info(), [&](const auto& each) {
      const Value* value = main_.find(each.name());
      return !needed_.contains(value) || value->producer == nullptr || returned_.contains(value) ||
             is_inferred_everywhere(*value->producer);
    });
    auto function = snapshot_.model().proto().functions().begin();
    drop_if(*proto.mutable_functions(),
            [&](const auto&) { return !functions_.contains(snapshot_.index().scope_of(&*function++)); });
    declare(*graph.mutable_input(), inputs_, true);
    declare(*graph.mutable_output(), outputs_, false);
    // The two keys that ONNX defines are as true of a part as of the whole.
    auto credits = proto.metadata_props();
    drop_if(credits,
            [](const auto& each) { return each.key() != "model_author" && each.key() != "model_license"; });
    drop_annotations(proto);
    *proto.mutable_metadata_props() = std::move(credits);
    return model;
  }

 private:
  /// A node that is kept for one of its results may also give one that is now an input.
  void hide_cut_results(GraphProto& graph) const {
    for (const Value* input : inputs_) {
      if (!nodes_.contains(input->producer)) continue;
      std::string& name = *graph.mutable_node(input->producer->position)->mutable_output(input->position);
      const auto has_it = [&](const Scope& scope) { return scope.names.contains(name); };
      while (std::ranges::any_of(snapshot_.index().scopes(), has_it)) name += "_unused";
    }
  }

  void declare(Repeated<onnx::ValueInfoProto>& list, const std::vector<const Value*>& values, bool is_input) {
    absl::flat_hash_map<std::string_view, const onnx::ValueInfoProto*> listed;
    for (const auto& each : list) listed.try_emplace(each.name(), &each);
    Repeated<onnx::ValueInfoProto> declared;
    for (const Value* value : values) {
      const Facts& facts = snapshot_.facts(*value);
      auto& info = *declared.Add();
      const auto old = listed.find(value->name);
      if (old != listed.end()) info = *old->second;
      if (old != listed.end() && is_input) continue;
      if (is_input && !facts.has_type())
        throw Error("the type of {} is not known, so it cannot be an input; cut elsewhere",
                    quote(value->name));
      if (!facts.has_type() || (facts.kind == Kind::Tensor && !facts.shape))
        notes_.push_back(fmt::format("the {} of {} is not known, and onnx.checker asks for one",
                                     facts.has_type() ? "rank" : "type", quote(value->name)));
      info.set_name(std::string(value->name));
      info.clear_type();
      write_type(facts, *info.mutable_type());
    }
    list = declared;
  }

  const Snapshot& snapshot_;
  const Scope& main_;
  Notes& notes_;
  std::vector<const Value*> inputs_;
  std::vector<const Value*> outputs_;
  absl::flat_hash_set<const Value*> given_;
  absl::flat_hash_set<const Value*> returned_;
  absl::flat_hash_set<const Value*> needed_;
  absl::flat_hash_set<const Node*> nodes_;
  absl::flat_hash_set<const Scope*> functions_;
};

}  // namespace

Cut cut_around(const Snapshot& snapshot, TextRange range) {
  if (snapshot.is_compact())
    throw Error("the compact view leaves nodes out; select the nodes in the display view");
  const Scope& main = snapshot.index().main();
  const auto place = [&](const Node* node) { return snapshot.locate(Part{node->proto}); };
  const auto first = std::ranges::partition_point(
      main.nodes, [&](const Node* node) { return place(node).end <= range.begin; });
  const auto last = std::ranges::partition_point(
      main.nodes, [&](const Node* node) { return place(node).begin < std::max(range.end, range.begin + 1); });
  if (first >= last) throw Error("select some nodes of the main graph to extract");
  const std::vector<bool> is_weight = find_weight_nodes(main);
  Cut cut;
  std::vector<const Value*> weights;
  for (const Node* node : std::span(first, last)) {
    for (const Value* value : reads(*node)) {
      if (value->producer != nullptr && value->producer->position < (*first)->position &&
          !is_weight[value->producer->position])
        cut.inputs.push_back(value);
    }
    for (const Value* value : node->outputs) {
      const int last_used = value != nullptr ? lifetime(*value).last_used.value_or(INT_MAX) : -1;
      if (last_used > (*std::prev(last))->position &&
          (node->proto->op_type() != "Constant" || last - first == 1))
        (is_weight[node->position] && !value->is_output ? weights : cut.outputs).push_back(value);
    }
  }
  // A later node's weight that happens to be in the selection is a result only if nothing else is.
  if (cut.outputs.empty()) cut.outputs = weights;
  if (cut.outputs.empty()) throw Error("the selected nodes give nothing but constants");
  return cut;
}

Model extract(const Snapshot& snapshot, const Cut& cut, Notes& notes) {
  return Extraction(snapshot, cut, notes).run();
}

}  // namespace onnx_lsp
