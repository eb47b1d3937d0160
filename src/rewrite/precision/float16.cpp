#include "onnx_lsp/rewrite/precision/float16.h"

#include <onnx/defs/schema.h>

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/casts.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/storage/half_weights.h"

namespace onnx_lsp {
namespace {

/// Weights of this many bytes are worth a Cast, to be stored as float16.
constexpr std::uint64_t least_bytes_worth_a_cast = 1024;

bool takes_half(const onnx::OpSchema::FormalParameter& parameter) {
  return std::ranges::any_of(parameter.GetTypes(),
                             [](const std::string* type) { return *type == "tensor(float16)"; });
}

/// Whether the node takes float16 in the place of an input's floats.
bool halves_input(const Draft& draft, const Node& node, size_t position) {
  const bool is_scale = position > 0 && is_op(&node, "Resize Upsample");
  return is_float32(draft, node.inputs[position]) && !is_scale &&
         takes_half(*parameter_at(node.schema->inputs(), position));
}

/// Whether a result has the dtype of an input that becomes float16.
bool follows_inputs(const Draft& draft, const Node& node, size_t position) {
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (halves_input(draft, node, input) && parameter_at(node.schema->inputs(), input)->GetTypeStr() ==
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

bool can_halve(const Draft& draft, const Node& node) {
  if (!is_understood(node) || !node.bodies.empty() || node.scope->root().function != nullptr ||
      has_trait(&node, Trait::TakesAnyFloat) || is_of_family(node, Family::Quantization) ||
      breaks_the_runtime(draft, node))
    return false;
  const auto is_unfit = [&](const Value* each) {
    return each != nullptr && (draft.facts(each).kind != Kind::Tensor || draft.facts(each).dtype == 0);
  };
  if (std::ranges::any_of(node.inputs, is_unfit) || std::ranges::any_of(node.outputs, is_unfit)) return false;
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (is_float32(draft, node.outputs[at]) && is_used(node.outputs[at]) && !follows_inputs(draft, node, at))
      return false;
  }
  return std::ranges::any_of(std::views::iota(size_t{0}, node.inputs.size()),
                             [&](size_t at) { return halves_input(draft, node, at); });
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

/// Whether a group of neighbouring nodes gains enough from float16 to be worth the casts around it. A few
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
  Halving(Draft& draft, const Float16Plan& plan)
      : draft_(draft), states_(draft.index().values().size()), is_half_node_(draft.index().nodes().size()) {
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
    /// Whether the value is made as float16, under the name `half` if that is not empty.
    bool is_half = false;
    std::string half;
  };

  void declare_half(const Value& value) {
    states_[value.id].is_half = true;
    for (size_t at = 0; at < value.declarations.size(); ++at) {
      if (value.declarations[at]->type().has_tensor_type())
        draft_.retype(value, at).mutable_tensor_type()->set_elem_type(TensorProto::FLOAT16);
    }
  }

  /// A weight is converted where it stands, if all of its uses allow that. Any other gets a Cast.
  void halve_weight(const Value& value) {
    const auto is_halved = [&](const Use& use) {
      return (is_half_node_[use.node->id] || with_half_weights_.contains(use.node->id)) &&
             halves_input(draft_, *use.node, use.input);
    };
    const auto allows_it = [&](const Use& use) {
      return is_halved(use) || has_trait(use.node, Trait::Measuring);
    };
    if (!value.returns.empty() || std::ranges::none_of(value.uses, is_halved) ||
        !std::ranges::all_of(value.uses, allows_it))
      return;
    if (stored_tensor(value) != nullptr) {
      store_as_float16(draft_.model(), draft_.change_weight(value));
    } else if (const auto& given = value.producer->proto->attribute(0);
               given.name().starts_with("value_float")) {
      TensorProto tensor;
      tensor.set_data_type(TensorProto::FLOAT);
      *tensor.mutable_float_data() = given.floats();
      given.name() == "value_floats" ? tensor.add_dims(given.floats_size())
                                     : tensor.add_float_data(given.f());
      store_as_float16(draft_.model(), tensor);
      set_attribute(draft_.become(*value.producer, "Constant", {}), onnx::MakeAttribute("value", tensor));
    } else {
      return;
    }
    declare_half(value);
    draft_.count("weights made float16");
  }

  /// Gives the name of a value as float16 or as float, and casts it before `node` if it is not that yet.
  std::string name_as(const Value& value, bool as_half, const Node& node) {
    const State& state = states_[value.id];
    if (as_half && !state.half.empty()) return state.half;
    if (as_half == state.is_half) return std::string(value.name);
    std::string& cast = casts_[{&value, node.scope}];
    if (cast.empty())
      cast = draft_.insert(
          node, "Cast", {std::string(value.name)},
          {onnx::MakeAttribute("to", std::int64_t{as_half ? TensorProto::FLOAT16 : TensorProto::FLOAT})});
    return cast;
  }

  void halve_result(const Node& node, const Value& result) {
    if (result.returns.empty()) return declare_half(result);
    const std::string& half = states_[result.id].half =
        draft_.names().take(fmt::format("{}_float16", result.name));
    draft_.change(node).set_output(result.position, half);
    draft_.append(node, cast_node(half, std::string(result.name), TensorProto::FLOAT));
  }

  void convert(const Scope& scope) {
    for (const Node* node : scope.nodes) {
      const bool is_half = is_half_node_[node->id];
      for (size_t at = 0; at < node->inputs.size() && !has_trait(node, Trait::TakesAnyFloat); ++at) {
        if (!is_float32(draft_, node->inputs[at])) continue;
        const std::string name =
            name_as(*node->inputs[at], is_half && halves_input(draft_, *node, at), *node);
        if (name != node->inputs[at]->name) draft_.change(*node).set_input(static_cast<int>(at), name);
      }
      for (size_t at = 0; at < node->outputs.size() && is_half; ++at) {
        if (is_float32(draft_, node->outputs[at]) && follows_inputs(draft_, *node, at))
          halve_result(*node, *node->outputs[at]);
      }
      if (can_halve(draft_, *node)) draft_.count(is_half ? "nodes made float16" : "nodes kept in float32");
      for (const Scope* body : node->bodies) convert(*body);
    }
  }

  Draft& draft_;
  std::vector<State> states_;
  std::vector<bool> is_half_node_;
  absl::flat_hash_set<size_t> with_half_weights_;
  /// The name of each value in its other dtype, in each scope that has cast it.
  absl::flat_hash_map<std::pair<const Value*, const Scope*>, std::string> casts_;
};

}  // namespace

void prepare_for_float16(Draft& draft) {
  inline_calls(draft);
  draft.count("casts dropped or simplified", drop_idle_casts(draft));
}

Float16Plan plan_float16(const Draft& draft, std::span<const RunResults> samples,
                         const ShouldStop& should_stop) {
  const std::vector<RangeNeed> range_needs = find_range_needs(draft, samples, should_stop);
  const std::vector<bool> needs_precision = find_nodes_needing_precision(draft);
  Float16Plan plan;
  for (const Node& node : draft.index().nodes()) {
    const RangeNeed need = range_needs[node.id];
    if (need == RangeNeed::Weights || needs_precision[node.id] || !can_halve(draft, node)) continue;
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

void convert_to_float16(Draft& draft, const Float16Plan& plan) {
  Halving(draft, plan).run();
  draft.commit();
  drop_idle_casts(draft);
}

std::optional<Model> with_forced_rounding(const Snapshot& converted, const Snapshot& original) {
  absl::flat_hash_set<std::string_view> were_half;
  for (const Value& value : original.index().values()) {
    if (original.facts(value).dtype == TensorProto::FLOAT16) were_half.insert(value.name);
  }
  Draft draft({converted.model().copy()}, {});
  for (const Value& value : draft.index().values()) {
    const Facts& facts = draft.facts(&value);
    if (value.producer == nullptr || value.is_constant() || !is_used(&value) || facts.kind != Kind::Tensor ||
        facts.dtype != TensorProto::FLOAT16 || were_half.contains(value.name) ||
        value.scope->root().function != nullptr)
      continue;
    // The provider has a float16 kernel for Identity, and would pass over one that stood alone.
    const Names names{draft.names().take("unrounded"), draft.names().take("rounded"),
                      std::string(value.name)};
    draft.change(*value.producer).set_output(value.position, names.front());
    for (size_t at = 0; at + 1 < names.size(); ++at) {
      NodeProto copy;
      copy.set_op_type("Identity");
      copy.add_input(names[at]);
      copy.add_output(names[at + 1]);
      draft.append(*value.producer, std::move(copy));
    }
  }
  return draft.commit() ? std::optional(draft.release().model) : std::nullopt;
}

}  // namespace onnx_lsp
