// Turns the floats of a model into float16, but for those that would overflow or vanish. Each graph keeps the
// types of its inputs and outputs.

#include <onnx/defs/schema.h>

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/rewrite/float16.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision.h"
#include "onnx_lsp/storage/half_weights.h"

namespace onnx_lsp {
namespace {

using onnx::TensorProto;

/// These need every bit, as a count or a quantiser does, or their definitions have constants that are floats.
constexpr std::string_view exact =
    "CastLike CumSum DequantizeLinear DynamicQuantizeLinear MeanVarianceNormalization NonMaxSuppression "
    "QuantizeLinear Range";

bool takes_half(const onnx::OpSchema::FormalParameter& parameter) {
  return std::ranges::any_of(parameter.GetTypes(),
                             [](const std::string* type) { return *type == "tensor(float16)"; });
}

const onnx::OpSchema::FormalParameter& parameter_at(
    const std::vector<onnx::OpSchema::FormalParameter>& parameters, size_t position) {
  return parameters[std::min(position, parameters.size() - 1)];
}

class Halving {
 public:
  Halving(Draft& draft, const Float16Options& options)
      : draft_(draft),
        options_(options),
        needs_(find_precision_needs(draft, options.samples)),
        states_(draft.index().values().size()),
        is_half_node_(draft.index().nodes().size()) {}

  std::vector<HalvedNode> run() {
    choose(draft_.index().main());
    for (const Value& value : draft_.index().values()) {
      if (value.scope->root().function == nullptr) halve_weight(value);
    }
    convert(draft_.index().main());
    return std::move(halved_);
  }

 private:
  struct State {
    /// Whether the value is made as float16, under the name `half` if that is not empty.
    bool is_half = false;
    std::string half;
  };

  [[nodiscard]] bool is_float32(const Value* value) const {
    return draft_.facts(value).kind == Kind::Tensor && draft_.facts(value).dtype == TensorProto::FLOAT;
  }

  /// Whether the node takes float16 in the place of an input's floats.
  [[nodiscard]] bool halves_input(const Node& node, size_t position) const {
    const bool is_scale = position > 0 && is_op(&node, "Resize Upsample");
    return is_float32(node.inputs[position]) && !is_scale &&
           takes_half(parameter_at(node.schema->inputs(), position));
  }

  /// Whether a result has the dtype of an input that becomes float16.
  [[nodiscard]] bool follows_inputs(const Node& node, size_t position) const {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      if (halves_input(node, input) && parameter_at(node.schema->inputs(), input).GetTypeStr() ==
                                           parameter_at(node.schema->outputs(), position).GetTypeStr())
        return true;
    }
    return false;
  }

  [[nodiscard]] bool can_halve(const Node& node) const {
    if (!is_understood(node) || !node.bodies.empty() || is_op(&node, exact) ||
        is_op(&node, "Cast Constant Shape Size"))
      return false;
    // ONNX Runtime has no scatter that reduces in float16.
    if (is_op(&node, "ScatterElements ScatterND") &&
        find_attribute(node.proto->attribute(), "reduction") != nullptr &&
        find_attribute(node.proto->attribute(), "reduction")->s() != "none")
      return false;
    const auto is_unfit = [&](const Value* each) {
      return each != nullptr && (needs_[each->id].is_wide || draft_.facts(each).kind != Kind::Tensor ||
                                 draft_.facts(each).dtype == 0);
    };
    if (std::ranges::any_of(node.inputs, is_unfit) || std::ranges::any_of(node.outputs, is_unfit))
      return false;
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      if (is_float32(node.outputs[at]) && is_used(node.outputs[at]) && !follows_inputs(node, at))
        return false;
      if (node.outputs[at] != nullptr && needs_[node.outputs[at]->id].is_exact) return false;
    }
    return std::ranges::any_of(std::views::iota(size_t{0}, node.inputs.size()),
                               [&](size_t at) { return halves_input(node, at); });
  }

  void choose(const Scope& scope) {
    for (const Node* node : scope.nodes) {
      for (const Scope* body : node->bodies) choose(*body);
      is_half_node_[node->id] = !options_.kept.contains(node->id) && can_halve(*node);
      if (is_half_node_[node->id]) halved_.push_back({node->id, node->proto->op_type()});
      const auto is_wide = [&](const Value* each) { return each != nullptr && needs_[each->id].is_wide; };
      if (!node->inputs.empty() &&
          (std::ranges::any_of(node->inputs, is_wide) || std::ranges::any_of(node->outputs, is_wide)))
        draft_.count("nodes kept in float32 for their range");
    }
  }

  void declare_half(const Value& value) {
    states_[value.id].is_half = true;
    for (const auto* each : value.declarations) {
      if (each->type().has_tensor_type())
        const_cast<onnx::ValueInfoProto*>(each)->mutable_type()->mutable_tensor_type()->set_elem_type(
            TensorProto::FLOAT16);
    }
  }

  /// A weight is converted where it stands, if all of its uses take float16. Any other gets a Cast.
  void halve_weight(const Value& value) {
    const auto is_halved = [&](const Use& use) {
      return is_half_node_[use.node->id] && halves_input(*use.node, use.input);
    };
    if (!is_float32(&value) || !value.returns.empty() || value.uses.empty() ||
        !std::ranges::all_of(value.uses, is_halved))
      return;
    if (!draft_.constant(&value)) return;
    store_as_float16(draft_.model(), const_cast<TensorProto&>(*stored_tensor(value)));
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
    onnx::NodeProto cast;
    cast.set_op_type("Cast");
    cast.add_input(half);
    cast.add_output(std::string(result.name));
    set_attribute(cast, onnx::MakeAttribute("to", std::int64_t{TensorProto::FLOAT}));
    draft_.append(node, std::move(cast));
  }

  void convert(const Scope& scope) {
    for (const Node* node : scope.nodes) {
      const bool is_half = is_half_node_[node->id];
      for (size_t at = 0; at < node->inputs.size() && !is_op(node, "Cast Shape Size"); ++at) {
        if (!is_float32(node->inputs[at])) continue;
        const std::string name = name_as(*node->inputs[at], is_half && halves_input(*node, at), *node);
        if (name != node->inputs[at]->name) draft_.change(*node).set_input(static_cast<int>(at), name);
      }
      for (size_t at = 0; at < node->outputs.size() && is_half; ++at) {
        if (is_float32(node->outputs[at]) && follows_inputs(*node, at))
          halve_result(*node, *node->outputs[at]);
      }
      if (is_half) draft_.count("nodes made float16");
      for (const Scope* body : node->bodies) convert(*body);
    }
  }

  Draft& draft_;
  const Float16Options& options_;
  std::vector<HalvedNode> halved_;
  const std::vector<PrecisionNeeds> needs_;
  std::vector<State> states_;
  std::vector<bool> is_half_node_;
  /// The name of each value in its other dtype, in each scope that has cast it.
  absl::flat_hash_map<std::pair<const Value*, const Scope*>, std::string> casts_;
};

}  // namespace

std::vector<HalvedNode> convert_to_float16(Draft& draft, const Float16Options& options) {
  std::vector<HalvedNode> halved = Halving(draft, options).run();
  if (!draft.commit()) draft.edit([](Model&) {});
  return halved;
}

}  // namespace onnx_lsp
