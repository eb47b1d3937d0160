#include "onnx_lsp/rewrite/precision/float16.h"

#include <onnx/defs/schema.h>

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/operators/signature.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/casts.h"
#include "onnx_lsp/rewrite/precision/interface.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/storage/recast_weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Weights of this many bytes are worth a Cast, to be stored in 16 bits.
constexpr std::uint64_t least_bytes_worth_a_cast = 1024;

/// Whether the node takes `half` in the place of an input's floats.
bool halves_input(const Draft& draft, const Node& node, size_t position, int half) {
  const bool is_scale = position > 0 && is_op(&node, "Resize Upsample");
  return is_float32(draft, node.inputs[position]) && !is_scale &&
         takes_tensors_of(*parameter_at(node.schema->inputs(), position), half);
}

/// Whether a result has the dtype of an input that becomes `half`.
bool follows_inputs(const Draft& draft, const Node& node, size_t position, int half) {
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (halves_input(draft, node, input, half) &&
        parameter_at(node.schema->inputs(), input)->GetTypeStr() ==
            parameter_at(node.schema->outputs(), position)->GetTypeStr())
      return true;
  }
  return false;
}

/// Whether ONNX Runtime 1.26 fails on the node in float16, though its schema allows that.
bool breaks_the_runtime(const Draft& draft, const Node& node) {
  // A default session crashes as it fuses a Transpose that moves the batch into a MatMul with a weight, as
  // after an LSTM.
  if (is_op(&node, "Transpose")) {
    const Integers order = permutation_of(draft, node).value_or(Integers());
    return order.size() > 2 && order.front() != 0 && result_of(node) != nullptr &&
           std::ranges::any_of(result_of(node)->uses,
                               [](const Use& use) { return is_op(use.node, "MatMul"); });
  }
  // In training, a default session gives other running means.
  if (is_op(&node, "BatchNormalization")) return node.outputs.size() > 1;
  const auto* reduction = find_attribute(node.proto->attribute(), "reduction");
  return is_op(&node, "ScatterElements ScatterND") && reduction != nullptr && reduction->s() != "none";
}

bool can_halve(const Draft& draft, const Node& node, int half) {
  if (!is_understood(node) || !node.bodies.empty() || node.scope->root().function != nullptr ||
      has_trait(&node, Trait::TakesAnyFloat) || is_of_family(node, Family::Quantization) ||
      (half == TensorProto::FLOAT16 && breaks_the_runtime(draft, node)))
    return false;
  const auto is_unfit = [&](const Value* each) {
    return each != nullptr && (draft.facts(each).kind != Kind::Tensor || draft.facts(each).dtype == 0);
  };
  if (std::ranges::any_of(node.inputs, is_unfit) || std::ranges::any_of(node.outputs, is_unfit)) return false;
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (is_float32(draft, node.outputs[at]) && is_used(node.outputs[at]) &&
        !follows_inputs(draft, node, at, half))
      return false;
  }
  return std::ranges::any_of(std::views::iota(size_t{0}, node.inputs.size()),
                             [&](size_t at) { return halves_input(draft, node, at, half); });
}

/// Whether a value is a float32 that the model stores, and that no caller can replace.
bool is_weight(const Draft& draft, const Value* value) {
  return is_float32(draft, value) && value->is_constant() &&
         (value->origin != Origin::Input || value->scope->owner == nullptr);
}

std::uint64_t weight_bytes(const Draft& draft, const Node& node) {
  std::uint64_t bytes = 0;
  for (const Value* input : node.inputs) {
    if (is_weight(draft, input) && stored_tensor(*input) != nullptr)
      bytes += byte_size(*stored_tensor(*input)).value_or(0);
  }
  return bytes;
}

/// Lists the nodes that make the floats which a node reads, and those that read the floats which it makes.
std::vector<const Node*> neighbours_of(const Draft& draft, const Node& node) {
  std::vector<const Node*> found;
  for (const Value* input : node.inputs) {
    if (is_float32(draft, input) && input->producer != nullptr) found.push_back(input->producer);
  }
  for (const Value* output : node.outputs) {
    if (is_float32(draft, output))
      std::ranges::transform(output->uses, std::back_inserter(found), &Use::node);
  }
  return found;
}

/// Whether a group of neighbouring nodes gains enough from 16 bits to be worth the casts around it. A few
/// light nodes between two of float32 do not, nor do any that only move elements.
bool is_worth_casts(const Draft& draft, const std::vector<const Node*>& group) {
  const auto is_heavy = [&](const Node* node) {
    return is_layer(*node) || weight_bytes(draft, *node) >= least_bytes_worth_a_cast;
  };
  const auto computes = [](const Node* node) { return !is_of_family(*node, Family::Movement); };
  const auto ends_graph = [](const Node* node) {
    return std::ranges::any_of(node->outputs,
                               [](const Value* each) { return each != nullptr && !each->returns.empty(); });
  };
  return std::ranges::any_of(group, is_heavy) ||
         (std::ranges::any_of(group, computes) && std::ranges::any_of(group, ends_graph));
}

class Halving {
 public:
  Halving(Draft& draft, int dtype, const Float16Plan& plan)
      : draft_(draft),
        dtype_(dtype),
        states_(draft.index().values().size()),
        is_half_node_(draft.index().nodes().size()) {
    for (const HalvedNode& each : plan) {
      each.is_weights_only ? void(with_half_weights_.insert(each.id)) : void(is_half_node_[each.id] = true);
    }
  }

  void run() {
    for (const Value& value : draft_.index().values()) {
      if (is_weight(draft_, &value)) halve_weight(value);
    }
    convert(draft_.index().main());
  }

 private:
  struct State {
    /// Whether the value is made in 16 bits, under the name `half` if that is not empty.
    bool is_half = false;
    std::string half;
  };

  void declare_half(const Value& value) {
    states_[value.id].is_half = true;
    for (size_t at = 0; at < value.declarations.size(); ++at) {
      if (value.declarations[at]->type().has_tensor_type())
        draft_.retype(value, at).mutable_tensor_type()->set_elem_type(dtype_);
    }
  }

  /// A weight is converted where it stands, if all of its uses allow that. Any other gets a Cast.
  void halve_weight(const Value& value) {
    const auto is_halved = [&](const Use& use) {
      return (is_half_node_[use.node->id] || with_half_weights_.contains(use.node->id)) &&
             halves_input(draft_, *use.node, use.input, dtype_);
    };
    const auto allows_it = [&](const Use& use) {
      return is_halved(use) || has_trait(use.node, Trait::Measuring);
    };
    if (!value.returns.empty() || std::ranges::none_of(value.uses, is_halved) ||
        !std::ranges::all_of(value.uses, allows_it))
      return;
    if (stored_tensor(value) != nullptr) {
      store_as(dtype_, draft_.model(), draft_.change_weight(value));
    } else if (const auto& given = value.producer->proto->attribute(0);
               given.name().starts_with("value_float")) {
      TensorProto tensor;
      tensor.set_data_type(TensorProto::FLOAT);
      *tensor.mutable_float_data() = given.floats();
      given.name() == "value_floats" ? tensor.add_dims(given.floats_size())
                                     : tensor.add_float_data(given.f());
      store_as(dtype_, draft_.model(), tensor);
      set_attribute(draft_.become(*value.producer, "Constant", {}), onnx::MakeAttribute("value", tensor));
    } else {
      return;
    }
    declare_half(value);
    draft_.count(fmt::format("weights made {}", float_name(dtype_)));
  }

  /// Gives the name of a value in 16 bits or in float32, and casts it before `node` if it is not that yet.
  std::string name_as(const Value& value, bool as_half, const Node& node) {
    const State& state = states_[value.id];
    if (as_half && !state.half.empty()) return state.half;
    if (as_half == state.is_half) return std::string(value.name);
    std::string& cast = casts_[{&value, node.scope}];
    if (cast.empty())
      cast = draft_.insert(
          node, "Cast", {std::string(value.name)},
          {onnx::MakeAttribute("to", std::int64_t{as_half ? dtype_ : int{TensorProto::FLOAT}})});
    return cast;
  }

  void halve_result(const Node& node, const Value& result) {
    if (result.returns.empty()) return declare_half(result);
    const std::string& half = states_[result.id].half =
        draft_.names().take(fmt::format("{}_{}", result.name, float_name(dtype_)));
    draft_.change(node).set_output(result.position, half);
    draft_.append(node, cast_node(half, std::string(result.name), TensorProto::FLOAT));
  }

  void convert(const Scope& scope) {
    for (const Node* node : scope.nodes) {
      const bool is_half = is_half_node_[node->id];
      for (size_t at = 0; at < node->inputs.size() && !has_trait(node, Trait::TakesAnyFloat); ++at) {
        if (!is_float32(draft_, node->inputs[at])) continue;
        const std::string name =
            name_as(*node->inputs[at], is_half && halves_input(draft_, *node, at, dtype_), *node);
        if (name != node->inputs[at]->name) draft_.change(*node).set_input(static_cast<int>(at), name);
      }
      for (size_t at = 0; at < node->outputs.size() && is_half; ++at) {
        if (is_float32(draft_, node->outputs[at]) && follows_inputs(draft_, *node, at, dtype_))
          halve_result(*node, *node->outputs[at]);
      }
      if (can_halve(draft_, *node, dtype_))
        draft_.count(is_half ? fmt::format("nodes made {}", float_name(dtype_)) : "nodes kept in float32");
      for (const Scope* body : node->bodies) convert(*body);
    }
  }

  Draft& draft_;
  const int dtype_;
  std::vector<State> states_;
  std::vector<bool> is_half_node_;
  absl::flat_hash_set<size_t> with_half_weights_;
  /// The name of each value in its other dtype, in each scope that has cast it.
  absl::flat_hash_map<std::pair<const Value*, const Scope*>, std::string> casts_;
};

/// Gives the first opset, from the draft's own on, at which a node's operator takes its floats as bfloat16.
/// It is 0 if there is none, or the node reads no floats.
int opset_for_bfloat16(const Draft& draft, const Node& node) {
  if (!is_standard(node) || !can_halve(draft, node, TensorProto::FLOAT16)) return 0;
  for (auto opset = static_cast<int>(draft.opset()); opset <= newest_opset("").value_or(0); ++opset) {
    const onnx::OpSchema* schema = Registry::built_in()->find("", node.proto->op_type(), opset).schema;
    if (schema != nullptr && !is_runtime_schema(*schema) &&
        std::ranges::any_of(schema->inputs(),
                            [](const auto& each) { return takes_tensors_of(each, TensorProto::BFLOAT16); }))
      return opset;
  }
  return 0;
}

/// Goes to the lowest opset at which every layer takes bfloat16.
void raise_opset_for_bfloat16(Draft& draft) {
  int wanted = first_opset_with_bfloat16;
  for (const Node& node : draft.index().nodes()) {
    if (is_layer(node)) wanted = std::max(wanted, opset_for_bfloat16(draft, node));
  }
  if (wanted <= draft.opset()) return;
  Draft::State before = draft.copy();
  try {
    change_opset(draft, wanted);
  } catch (const Refusal& refusal) {
    draft.restore(std::move(before));
    if (draft.opset() < first_opset_with_bfloat16) change_opset(draft, first_opset_with_bfloat16);
    draft.note(fmt::format("the opset was not raised to {}: {}", wanted, refusal.what()));
  }
}

/// Says which nodes could be bfloat16 at a later opset.
void note_later_opset(Draft& draft) {
  const std::vector<bool> needs_precision = find_nodes_needing_precision(draft, TensorProto::BFLOAT16);
  std::set<std::string_view> operators;
  size_t count = 0;
  int latest = 0;
  for (const Node& node : draft.index().nodes()) {
    if (needs_precision[node.id] || can_halve(draft, node, TensorProto::BFLOAT16)) continue;
    const int opset = opset_for_bfloat16(draft, node);
    if (opset <= draft.opset()) continue;
    operators.insert(node.proto->op_type());
    latest = std::max(latest, opset);
    ++count;
  }
  if (count > 0)
    draft.note(fmt::format("opset {} has no bfloat16 for {}, which leaves {} in float32; opset {} has it",
                           draft.opset(), fmt::join(operators, ", "), count_of(count, "node"), latest));
}

/// Says so if the model computes in the other dtype of 16 bits, which is not converted.
void note_other_half(Draft& draft, int half) {
  const int other = half == TensorProto::FLOAT16 ? TensorProto::BFLOAT16 : TensorProto::FLOAT16;
  if (std::ranges::any_of(draft.index().values(), [&](const Value& each) {
        return each.producer != nullptr && !is_op(each.producer, "Cast") && draft.facts(&each).dtype == other;
      }))
    draft.note(fmt::format("the nodes in {} stay so; convert the model to float32 first to make them {}",
                           float_name(other), float_name(half)));
}

void halve_interface(Draft& draft, int half) {
  InterfaceDtypes dtypes;
  for (const Value* each : interface_of(draft.index())) {
    if (is_float32(draft, each)) {
      dtypes.emplace(each->name, half);
    } else if (draft.facts(each).innermost().dtype == TensorProto::FLOAT) {
      draft.note(fmt::format("{} stays float32, since it is no tensor", quote(each->name)));
    }
  }
  cast_interface(draft, dtypes);
  draft.count(fmt::format("inputs and outputs made {}", float_name(half)), static_cast<int>(dtypes.size()));
}

}  // namespace

void prepare_for_float16(Draft& draft, const RewriteRequest& request) {
  inline_calls(draft);
  if (request.float_dtype == TensorProto::BFLOAT16) {
    if (request.opset == 0) raise_opset_for_bfloat16(draft);
    if (draft.opset() < first_opset_with_bfloat16)
      throw Refusal(fmt::format("opset {} has no bfloat16, which came with opset {}", draft.opset(),
                                first_opset_with_bfloat16));
    note_later_opset(draft);
  }
  note_other_half(draft, request.float_dtype);
  draft.count("casts dropped or simplified", drop_idle_casts(draft));
}

Float16Plan plan_float16(const Draft& draft, const RewriteRequest& request,
                         std::span<const RunResults> samples, const std::vector<bool>& is_pinned,
                         const ShouldStop& should_stop) {
  const int half = request.float_dtype;
  const std::vector<RangeNeed> range_needs = find_range_needs(draft, half, samples, should_stop);
  const std::vector<bool> needs_precision = find_nodes_needing_precision(draft, half);
  Float16Plan plan;
  for (const Node& node : draft.index().nodes()) {
    const RangeNeed need = range_needs[node.id];
    if (is_pinned[node.id] || need == RangeNeed::Weights || needs_precision[node.id] ||
        !can_halve(draft, node, half))
      continue;
    HalvedNode halved{node.id, node.proto->op_type(), is_layer(node), weight_bytes(draft, node)};
    if (need == RangeNeed::None) plan.push_back(halved);
    halved.is_weights_only = true;
    if (is_layer(node) && halved.weight_bytes >= least_bytes_worth_a_cast) plan.push_back(halved);
  }
  return without_light_groups(draft, std::move(plan));
}

Float16Plan without_light_groups(const Draft& draft, Float16Plan plan) {
  std::vector<bool> is_left(draft.index().nodes().size());
  for (const HalvedNode& each : plan) is_left[each.id] = is_left[each.id] || !each.is_weights_only;
  absl::flat_hash_set<size_t> light;
  for (const Node& first : draft.index().nodes()) {
    std::vector<const Node*> group;
    const auto reach = [&](const Node* node) {
      if (is_left[node->id]) is_left[group.emplace_back(node)->id] = false;
    };
    reach(&first);
    // NOLINTNEXTLINE(modernize-loop-convert): the group grows
    for (size_t at = 0; at < group.size(); ++at)
      std::ranges::for_each(neighbours_of(draft, *group[at]), reach);
    if (is_worth_casts(draft, group)) continue;
    for (const Node* node : group) light.insert(node->id);
  }
  std::erase_if(plan, [&](const HalvedNode& each) { return light.contains(each.id); });
  return plan;
}

void convert_to_float16(Draft& draft, const RewriteRequest& request, const Float16Plan& plan) {
  Halving(draft, request.float_dtype, plan).run();
  draft.commit();
  if (request.converts_interface) halve_interface(draft, request.float_dtype);
  drop_idle_casts(draft);
}

}  // namespace onnx_lsp
