#include "onnx_lsp/rewrite/quantize/grafts.h"

#include <absl/strings/match.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/quantize/layers.h"
#include "onnx_lsp/runtime/comparison.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

bool is_narrow_weight(const Value* value) {
  const TensorProto* stored = value != nullptr ? stored_tensor(*value) : nullptr;
  return stored != nullptr && stored->data_type() != TensorProto::BOOL &&
         stored->data_type() != TensorProto::STRING && bit_width(stored->data_type()) <= CHAR_BIT &&
         element_count(*stored) >= least_elements_quantized;
}

/// Whether a node rounds a value, or reads a weight that was rounded.
bool brings_rounding(const Node& node) {
  if (std::ranges::any_of(node.inputs, is_narrow_weight)) return true;
  if (is_dequantize_node(&node)) return tensor_behind(input_of(node, 0)) != nullptr;
  return is_quantize_node(&node) || is_op(&node, "DynamicQuantizeLinear") ||
         node.proto->op_type().starts_with("QLinear");
}

/// A layer ranks above any other node, and that above a conversion.
int rank_as_layer(const Node* node) {
  if (is_quantize_node(node) || is_dequantize_node(node) || is_op(node, "Constant DynamicQuantizeLinear"))
    return 0;
  const bool has_macs = node->record != nullptr && node->record->macs != nullptr;
  return has_macs || (is_op(node, "Gather") && is_narrow_weight(input_of(*node, 0))) ? 2 : 1;
}

/// Whether the rounding of a value counts for the node that makes it, and not for those that read it. A node
/// that merely stands between the pairs of two layers was not quantised.
bool rounds_for_its_maker(const Value& value, const Value& integers) {
  const Node* maker = value.producer;
  if (is_op(maker, "Clip Relu") && input_of(*maker, 0) != nullptr && input_of(*maker, 0)->producer != nullptr)
    maker = input_of(*maker, 0)->producer;
  const auto is_layer_use = [](const Use& use) { return rank_as_layer(use.node) == 2; };
  const auto leads_to_layer = [&](const Use& use) {
    const Value* restored = is_dequantize_node(use.node) ? result_of(*use.node) : nullptr;
    return restored != nullptr ? std::ranges::any_of(restored->uses, is_layer_use) : is_layer_use(use);
  };
  return std::ranges::any_of(
             maker->inputs,
             [](const Value* each) { return each != nullptr && is_dequantize_node(each->producer); }) &&
         (rank_as_layer(maker) == 2 || std::ranges::none_of(integers.uses, leads_to_layer));
}

}  // namespace

bool is_quantized(const Snapshot& model) {
  return std::ranges::any_of(model.index().main().nodes,
                             [](const Node* each) { return brings_rounding(*each); });
}

Grafts::Grafts(const Snapshot& quantized, const Snapshot& original, std::span<const Gap> gaps,
               ShouldStop should_stop)
    : quantized_(quantized), original_(original), should_stop_(std::move(should_stop)) {
  find_shared_values();
  drop_rescaled_values(gaps);
  for (const Value* value : quantized.index().main().values) {
    if (value->producer == nullptr || !shared_.contains(value)) continue;
    Graft graft = graft_for(*value);
    if (std::ranges::any_of(graft.nodes, [](const Node* each) { return brings_rounding(*each); }))
      grafts_.push_back(std::move(graft));
  }
}

/// A value may have three forms: before its pair, as integers, and after it. The cut is at one of the first
/// two.
void Grafts::find_shared_values() {
  const std::vector<const Value*> partners = pair_values(quantized_, original_);
  const std::vector<bool> is_data = find_data_nodes(quantized_.index());
  absl::flat_hash_set<const Value*> taken;
  for (const Value* value : quantized_.index().main().values) {
    const Value* partner =
        value->origin == Origin::Input ? original_.index().main().find(value->name) : partners[value->id];
    if (partner == nullptr || partner->scope->owner != nullptr || stored_tensor(*value) != nullptr ||
        (value->producer != nullptr && (!is_data[value->producer->id] || partner->producer == nullptr)))
      continue;
    if (!taken.insert(partner).second) continue;
    const Node* rounding = value->producer != nullptr ? sole_reader(value) : nullptr;
    const Value* integers = is_dequantize_node(value->producer) ? input_of(*value->producer, 0)
                            : is_quantize_node(rounding)        ? result_of(*rounding)
                                                                : nullptr;
    if (integers != nullptr && dequantization_of(quantized_, *integers) &&
        (is_dequantize_node(value->producer) || rounds_for_its_maker(*value, *integers)))
      value = integers;
    shared_[value] = partner;
  }
}

/// A quantiser may scale a value's channels, and undo that in the next layer. Such a value is far from its
/// partner where those after it are not, and neither layer can be tried without the other.
void Grafts::drop_rescaled_values(std::span<const Gap> gaps) {
  constexpr double least_error = 0.05;
  constexpr double least_ratio = 3;
  // For each value, this has the largest error among the nearest shared values from it on.
  absl::flat_hash_map<const Value*, double> errors;
  for (const Value* value : quantized_.index().main().values | std::views::reverse) {
    double after = 0;
    for (const Use& use : value->uses) {
      for (const Value* result : use.node->outputs) after = std::max(after, errors[result]);
    }
    const Value* measured = !gaps[value->id].is_compared && is_quantize_node(value->producer)
                                ? value->producer->inputs[0]
                                : value;
    const double own = gaps[measured->id].relative_error();
    if (!value->is_output && own > least_error && own > least_ratio * after) shared_.erase(value);
    errors[value] = shared_.contains(value) ? own : after;
  }
}

/// Gives no nodes if one of them has a subgraph or calls a function, neither of which can be copied alone.
Graft Grafts::graft_for(const Value& result) const {
  Graft graft{.result = &result, .nodes = {result.producer}};
  absl::flat_hash_set<const Node*> seen{result.producer};
  for (size_t at = 0; at < graft.nodes.size(); ++at) {
    const Node& node = *graft.nodes[at];
    if (!node.bodies.empty() || node.callee != nullptr) return {};
    for (const Value* input : node.inputs) {
      if (input == nullptr || shared_.contains(input) || stored_tensor(*input) != nullptr) continue;
      if (input->producer == nullptr) return {};
      if (seen.insert(input->producer).second) graft.nodes.push_back(input->producer);
    }
  }
  std::ranges::sort(graft.nodes, {}, &Node::position);
  graft.layer = *std::ranges::max_element(graft.nodes | std::views::reverse, {}, rank_as_layer);
  return graft;
}

/// Copies one part into a draft of the original, after the node whose result it replaces.
class Grafts::Writer {
 public:
  Writer(const Grafts& grafts, Draft& draft, const Value& replaced)
      : grafts_(grafts), draft_(draft), replaced_(replaced) {}

  void write(const Graft& graft) {
    for (const Node* node : graft.nodes) {
      const Value* first = input_of(*node, 0);
      if (is_dequantize_node(node) && grafts_.shared_.contains(first) && result_of(*node) != graft.result) {
        names_[result_of(*node)] = grafts_.shared_.at(first)->name;
        continue;
      }
      NodeProto copy = draft_.new_node(*replaced_.producer, operator_name(*node->proto), {});
      *copy.mutable_attribute() = node->proto->attribute();
      copy.clear_output();
      for (const Value* input : node->inputs) copy.add_input(input != nullptr ? name_of(*input) : "");
      for (const Value* output : node->outputs)
        copy.add_output(output != nullptr ? names_[output] = draft_.names().take("grafted") : "");
      add(std::move(copy));
    }
    const std::string result = names_.at(graft.result);
    NodeProto last = holds_integers(*graft.result)
                         ? conversion("DequantizeLinear", result, *graft.result)
                         : draft_.new_node(*replaced_.producer, "Identity", {result});
    last.set_output(0, std::string(replaced_.name));
    add(std::move(last));
    draft_.change(*replaced_.producer).set_output(replaced_.position, draft_.names().take("replaced"));
  }

 private:
  void add(NodeProto node) { draft_.append(*replaced_.producer, std::move(node)); }

  [[nodiscard]] bool holds_integers(const Value& shared) const {
    return is_float(grafts_.original_.facts(*grafts_.shared_.at(&shared)).dtype) &&
           dequantization_of(grafts_.quantized_, shared);
  }

  NodeProto conversion(std::string_view op, const std::string& input, const Value& integers) {
    const auto [scale, zero_point] = *dequantization_of(grafts_.quantized_, integers);
    return draft_.new_node(*replaced_.producer, op,
                           {input, draft_.add_number(scale, TensorProto::FLOAT),
                            draft_.add_number(zero_point, grafts_.quantized_.facts(integers).dtype)});
  }

  std::string name_of(const Value& value) {
    std::string& name = names_[&value];
    if (!name.empty()) return name;
    if (const TensorProto* stored = stored_tensor(value))
      return name = draft_.add_constant("grafted", read_stored(grafts_.quantized_.model(), *stored));
    name = grafts_.shared_.at(&value)->name;
    if (!holds_integers(value)) return name;
    NodeProto rounding = conversion("QuantizeLinear", name, value);
    name = rounding.output(0);
    add(std::move(rounding));
    return name;
  }

  const Grafts& grafts_;
  Draft& draft_;
  const Value& replaced_;
  std::map<const Value*, std::string> names_;
};

Model Grafts::original_with(const std::vector<bool>& is_grafted) const {
  Draft draft({original_.model().copy()}, should_stop_);
  const auto opset = imported_version(quantized_.model().proto().opset_import(), "").value_or(0);
  if (opset > draft.opset()) change_opset(draft, static_cast<int>(opset));
  for (size_t at = 0; at < grafts_.size(); ++at) {
    const Value* replaced =
        is_grafted[at] ? draft.index().main().find(shared_.at(grafts_[at].result)->name) : nullptr;
    if (replaced != nullptr && replaced->producer != nullptr)
      Writer(*this, draft, *replaced).write(grafts_[at]);
  }
  draft.commit(true);
  return draft.release().model;
}

}  // namespace onnx_lsp
