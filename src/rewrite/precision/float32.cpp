#include "onnx_lsp/rewrite/precision/float32.h"

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/casts.h"
#include "onnx_lsp/rewrite/precision/interface.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/storage/recast_weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool names_a_dtype(const AttributeProto& attribute) {
  return is_among(attribute.name(),
                  "dtype output_datatype output_dtype precision softmax_precision stash_type to");
}

/// Whether a node of a function can be converted where it stands, with nothing known of its values.
bool is_plain_in_function(const Node& node) {
  const auto is_given_dtype = [](const AttributeProto& each) {
    return names_a_dtype(each) && !each.ref_attr_name().empty();
  };
  return node.callee != nullptr || (is_standard(node) && !is_op(&node, "BitCast") &&
                                    std::ranges::none_of(node.proto->attribute(), is_given_dtype));
}

void widen_type(onnx::TypeProto& type) {
  const auto widen_elements = [](auto& tensor) {
    if (is_half(tensor.elem_type())) tensor.set_elem_type(TensorProto::FLOAT);
  };
  if (type.has_tensor_type()) widen_elements(*type.mutable_tensor_type());
  if (type.has_sparse_tensor_type()) widen_elements(*type.mutable_sparse_tensor_type());
  if (type.has_sequence_type()) widen_type(*type.mutable_sequence_type()->mutable_elem_type());
  if (type.has_optional_type()) widen_type(*type.mutable_optional_type()->mutable_elem_type());
  if (type.has_map_type()) widen_type(*type.mutable_map_type()->mutable_value_type());
}

class Widening {
 public:
  explicit Widening(Draft& draft) : draft_(draft) {}

  void run(bool converts_interface) {
    if (!std::ranges::all_of(draft_.index().nodes(), [](const Node& each) {
          return each.scope->root().function == nullptr || is_plain_in_function(each);
        }))
      inline_calls(draft_);
    const InterfaceDtypes interface = halves_at_interface(converts_interface);
    for (const Node& node : draft_.index().nodes()) {
      if (keeps_dtypes(node)) cast_around(node);
    }
    draft_.commit();
    // Only its declaration tells the dtype of an unknown operator's result, which now has a new name.
    for (const Value& value : draft_.index().values()) {
      if (const auto found = declared_.find(value.name); found != declared_.end())
        draft_.retype(value) = found->second;
    }
    draft_.commit();
    for (const Node& node : draft_.index().nodes()) {
      if (keeps_dtypes(node)) keep(node);
      if (node.callee != nullptr) calls_.insert(node.proto);
    }
    count_nodes();
    draft_.edit([&](Model& model) { widen(model, converts_interface ? InterfaceDtypes() : interface); });
    converts_interface
        ? void(draft_.count("inputs and outputs made float32", static_cast<int>(interface.size())))
        : cast_interface(draft_, interface);
    // The casts at the interface may be those that the model had, which would be no change to report.
    const int dropped = drop_idle_casts(draft_);
    if (draft_.has_changed()) draft_.count("casts dropped or simplified", dropped);
  }

 private:
  [[nodiscard]] bool holds_halves(const Value* value) const {
    return is_half(draft_.facts(value).innermost().dtype);
  }
  [[nodiscard]] bool has_halves(const Node& node) const {
    const auto holds = [&](const Value* each) { return holds_halves(each); };
    return std::ranges::any_of(reads(node), holds) || std::ranges::any_of(node.outputs, holds);
  }

  [[nodiscard]] InterfaceDtypes halves_at_interface(bool converts_interface) const {
    InterfaceDtypes dtypes;
    for (const Value* each : interface_of(draft_.index())) {
      if (!holds_halves(each)) continue;
      if (!converts_interface && draft_.facts(each).kind != Kind::Tensor)
        throw Refusal(fmt::format("{} is no tensor, so it cannot be cast; convert the inputs and outputs too",
                                  quote(each->name)));
      dtypes.emplace(each->name, draft_.facts(each).innermost().dtype);
    }
    return dtypes;
  }

  /// Whether a node may not take float32, or would then compute something else.
  [[nodiscard]] bool keeps_dtypes(const Node& node) const {
    if (node.callee != nullptr) return false;
    if (!is_understood(node) || is_op(&node, "BitCast")) return true;
    const auto lacks_float32 = [&](const Values& values, const auto& parameters) {
      for (size_t at = 0; at < values.size(); ++at) {
        if (is_half(draft_.facts(values[at]).dtype) && draft_.facts(values[at]).kind == Kind::Tensor &&
            !takes_tensors_of(*parameter_at(parameters, at), TensorProto::FLOAT))
          return true;
      }
      return false;
    };
    return lacks_float32(node.inputs, node.schema->inputs()) ||
           lacks_float32(node.outputs, node.schema->outputs());
  }

  /// Whether a value is a weight that no node is to read as float32.
  [[nodiscard]] bool is_kept_weight(const Value& value) const {
    return value.is_constant() && value.returns.empty() &&
           std::ranges::all_of(value.uses, [&](const Use& use) { return keeps_dtypes(*use.node); });
  }

  void require_castable(const Node& node) const {
    const auto is_uncastable = [&](const Value* each) {
      return holds_halves(each) && (draft_.facts(each).kind != Kind::Tensor || !node.bodies.empty());
    };
    if (node.scope->root().function != nullptr)
      throw Refusal(node, "it must keep its dtypes, and its function cannot be inlined");
    if (std::ranges::any_of(reads(node), is_uncastable) || std::ranges::any_of(node.outputs, is_uncastable))
      throw Refusal(node, "it must keep its dtypes, and no Cast reaches into a subgraph or a sequence");
    for (const Value* result : node.outputs) {
      if (is_used(result) && draft_.facts(result).innermost().dtype == TensorProto::UNDEFINED &&
          (has_halves(node) ||
           std::ranges::any_of(result->uses, [&](const Use& use) { return has_halves(*use.node); })))
        throw Refusal(node, fmt::format("the dtype of {} is not known; declare it", quote(result->name)));
    }
  }

  /// Each of these casts does nothing yet. Those after the node are then widened, and those before it are
  /// not.
  void cast_around(const Node& node) {
    require_castable(node);
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      if (holds_halves(node.inputs[at]) && !is_kept_weight(*node.inputs[at]))
        cast_input(draft_, node, at, draft_.facts(node.inputs[at]).dtype);
    }
    for (const Value* result : node.outputs) {
      if (!holds_halves(result)) continue;
      cast_result(draft_, *result, draft_.facts(result).dtype);
      if (!result->declarations.empty())
        declared_.emplace(draft_.change(node).output(result->position), result->declarations.front()->type());
    }
  }

  void keep_message(const NodeProto& node) {
    kept_.insert(&node);
    for_each_tensor(node, [&](const TensorProto& each, const std::string&) { kept_.insert(&each); });
  }

  void keep(const Node& node) {
    keep_message(*node.proto);
    for (const Scope* body : node.bodies) kept_.insert(body);
    for (const Value* input : node.inputs) {
      if (!holds_halves(input)) continue;
      kept_.insert(input->initializer);
      kept_.insert(input->declarations.begin(), input->declarations.end());
      if (input->sparse_initializer != nullptr) kept_.insert(&input->sparse_initializer->values());
      if (input->producer != nullptr) keep_message(*input->producer->proto);
    }
    for (const Value* result : node.outputs) {
      if (result != nullptr) kept_.insert(result->declarations.begin(), result->declarations.end());
    }
  }

  [[nodiscard]] bool is_kept(const Scope& scope) const {
    return kept_.contains(&scope) || (scope.owner != nullptr && is_kept(*scope.parent()));
  }

  void count_nodes() {
    for (const Node& node : draft_.index().nodes()) {
      if (has_halves(node) && !is_op(&node, "Cast Constant") && !is_kept(*node.scope))
        draft_.count(kept_.contains(node.proto) ? "nodes kept in 16 bits" : "nodes made float32");
    }
  }

  void widen_declarations(Repeated<onnx::ValueInfoProto>& declarations) const {
    for (onnx::ValueInfoProto& each : declarations) {
      if (each.has_type() && !kept_.contains(&each)) widen_type(*each.mutable_type());
    }
  }

  /// The owner is a graph or a function.
  template <class Owner>
  void widen_scope(Owner& owner) const {
    widen_declarations(*owner.mutable_value_info());
    if constexpr (std::is_same_v<Owner, GraphProto>) {
      widen_declarations(*owner.mutable_input());
      widen_declarations(*owner.mutable_output());
    }
    for (NodeProto& node : *owner.mutable_node()) {
      if (kept_.contains(&node)) continue;
      for (AttributeProto& each : *node.mutable_attribute()) {
        if (each.has_tp()) widen_type(*each.mutable_tp());
        if (each.has_g()) widen_scope(*each.mutable_g());
        for (GraphProto& body : *each.mutable_graphs()) widen_scope(body);
        if (!calls_.contains(&node) && names_a_dtype(each) && is_half(static_cast<int>(each.i())))
          each.set_i(TensorProto::FLOAT);
      }
    }
  }

  /// The inputs and outputs in `restored` will get their dtypes back.
  void widen(Model& model, const InterfaceDtypes& restored) {
    widen_scope(*model.proto().mutable_graph());
    for (onnx::FunctionProto& each : *model.proto().mutable_functions()) widen_scope(each);
    change_tensors(model, [&](TensorProto& each, const std::string& name) {
      if (!is_half(each.data_type()) || kept_.contains(&each)) return;
      store_as(TensorProto::FLOAT, model, each);
      if (!restored.contains(name)) draft_.count("weights made float32");
    });
  }

  Draft& draft_;
  /// The scopes, and the messages of the nodes, tensors and declarations, that keep their dtypes.
  absl::flat_hash_set<const void*> kept_;
  /// The calls of functions, whose attributes mean only what each function makes of them.
  absl::flat_hash_set<const NodeProto*> calls_;
  absl::flat_hash_map<std::string, onnx::TypeProto> declared_;
};

}  // namespace

void convert_to_float32(Draft& draft, bool converts_interface) { Widening(draft).run(converts_interface); }

}  // namespace onnx_lsp
