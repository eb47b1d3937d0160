// Follows a model back from the nodes that magnify a rounding error, to the layers that feed them.

#include "onnx_lsp/rewrite/precision/precision.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"

namespace onnx_lsp {
namespace {

/// A sum of more elements than this is long. Bfloat16 has three bits fewer than float16.
constexpr std::int64_t longest_short_sum(int half) { return half == TensorProto::FLOAT16 ? 64 : 8; }
/// A product over no more elements than this maps coordinates or positions, and is no layer of a network.
constexpr std::int64_t most_coordinates = 8;

class PrecisionFinder {
 public:
  PrecisionFinder(const Draft& draft, int half)
      : draft_(draft),
        half_(half),
        is_data_(find_data_nodes(draft.index())),
        is_exact_(draft.index().values().size()),
        needs_precision_(draft.index().nodes().size()) {}

  std::vector<bool> run() {
    for (const Node& node : draft_.index().nodes()) {
      for (size_t at = 0; at < node.inputs.size(); ++at) {
        if (!magnifies(node, at)) continue;
        // The scales of a Resize stay float32 beside data of any dtype.
        if (!is_op(&node, "Resize Upsample")) needs_precision_[node.id] = true;
        require_exact(node.inputs[at]);
      }
      if (has_trait(&node, Trait::Accumulating) || is_long_sum(draft_, node, half_))
        needs_precision_[node.id] = true;
      if (is_op(&node, "ReduceL2 ReduceSumSquare") || (is_power(node) && is_summed(node))) keep_norm(node);
      if (is_op(&node, "Loop Scan")) keep_totals(node);
    }
    return std::move(needs_precision_);
  }

 private:
  [[nodiscard]] bool magnifies(const Node& node, size_t position) const {
    // A double may have been a float32 on its way here.
    const int dtype = draft_.facts(node.inputs[position]).dtype;
    if ((dtype != TensorProto::FLOAT && dtype != TensorProto::DOUBLE) || !is_understood(node)) return false;
    const std::string& op = node.proto->op_type();
    if (op == "Cast") return !is_float(draft_.facts(result_of(node)).dtype);
    if (op == "MaxPool") return node.outputs.size() > 1 && is_used(node.outputs[1]);
    return has_trait(&node, Trait::Sampling) ? position > 0 : has_trait(&node, Trait::Magnifying);
  }

  /// Whether a node ends the way back: rounding before it is no worse than the rounding inside it.
  [[nodiscard]] bool ends_exactness(const Node& node) const {
    if (has_trait(&node, Trait::Measuring) || is_of_family(node, Family::Normalization)) return true;
    if (!is_layer(node) || !is_data_[node.id]) return false;
    if (is_op(&node, "Conv")) {
      const auto& kernel = draft_.facts(input_of(node, 1)).shape;
      return !kernel || kernel->empty() ||
             product(kernel->data() + 1, kernel->data() + kernel->size()).integer().value_or(INT64_MAX) >
                 most_coordinates;
    }
    if (!is_op(&node, "Einsum Gemm MatMul")) return true;
    const auto& shape = draft_.facts(input_of(node, 0)).shape;
    if (!shape || shape->empty() || (is_op(&node, "Einsum") && shape->size() == 1)) return !shape;
    const auto inner =
        (is_op(&node, "Gemm") && integer_of(node, "transA") != 0 ? shape->front() : shape->back());
    // An outer product of positions and rates has a constant list on one side.
    const bool has_list = std::ranges::any_of(node.inputs, [&](const Value* each) {
      return is_op(&node, "Einsum") && draft_.facts(each).shape.value_or(Dims()).size() == 1;
    });
    return !has_list && inner.integer().value_or(INT64_MAX) > most_coordinates;
  }

  void require_exact(const Value* start) {
    for (std::vector<const Value*> starts{start}; !starts.empty();) {
      walk_upstream(std::exchange(starts, {}), [&](const Value& value) {
        if (is_exact_[value.id]) return false;
        is_exact_[value.id] = true;
        if (value.origin == Origin::Input && value.scope->owner != nullptr) {
          // The input of a body comes from the node's own inputs, or from the step before.
          std::ranges::copy(value.scope->owner->inputs, std::back_inserter(starts));
          std::ranges::copy(value.scope->outputs, std::back_inserter(starts));
        }
        if (value.producer == nullptr || ends_exactness(*value.producer)) return false;
        needs_precision_[value.producer->id] = true;
        return true;
      });
    }
  }

  static bool is_summed(const Node& node) {
    return std::ranges::any_of(node.outputs.front()->uses,
                               [](const Use& use) { return is_op(use.node, "ReduceMean ReduceSum"); });
  }

  /// Keeps all of a normalisation that is spelt out around a square: the subtraction of the mean, and the
  /// scale and the bias after the division. ONNX Runtime fuses those, and goes wrong if their dtypes differ.
  void keep_norm(const Node& square) {
    const Node* centring = square.inputs.front()->producer;
    if (is_op(centring, "Sub")) {
      needs_precision_[centring->id] = true;
      if (const Node* mean = centring->inputs.back()->producer; is_op(mean, "ReduceMean"))
        needs_precision_[mean->id] = true;
    }
    const auto has_parameter = [&](const Node& node) {
      return std::ranges::any_of(node.inputs, [&](const Value* each) {
        return each->producer != nullptr ? !is_data_[each->producer->id] : each->initializer != nullptr;
      });
    };
    bool has_divided = false;
    for (const Node* node = &square; node != nullptr;) {
      needs_precision_[node->id] = true;
      has_divided |= node != &square && is_op(node, "Div Mul") && !has_parameter(*node);
      const Value& result = *node->outputs.front();
      node = result.uses.size() == 1 ? result.uses.front().node : nullptr;
      const bool goes_on =
          has_divided ? is_op(node, "Add Mul") && has_parameter(*node)
                      : is_op(node, "Add Clip Div Expand Max Mul Pow Reciprocal ReduceMean ReduceSum Sqrt");
      if (!goes_on) break;
    }
  }

  /// A value that a loop carries gathers the rounding of every step, as a long sum does.
  void keep_totals(const Node& loop) {
    for (const Scope* body : loop.bodies) {
      const auto carried = is_op(&loop, "Loop")
                               ? std::ssize(body->inputs) - 1
                               : std::ssize(body->inputs) - integer_of(loop, "num_scan_inputs");
      for (const Value* output : body->outputs | std::views::take(std::max<std::ptrdiff_t>(carried, 0))) {
        if (is_float32(draft_, output)) require_exact(output);
      }
    }
  }

  const Draft& draft_;
  const int half_;
  const std::vector<bool> is_data_;
  std::vector<bool> is_exact_;
  std::vector<bool> needs_precision_;
};

}  // namespace

bool is_long_sum(const Draft& draft, const Node& node, int half) {
  if (!is_op(&node, "ReduceL1 ReduceL2 ReduceMean ReduceSum ReduceSumSquare")) return false;
  const auto& from = draft.facts(input_of(node, 0)).shape;
  const auto& to = draft.facts(result_of(node)).shape;
  const auto count =
      from && to ? exact_div(product(*from), product(*to)).value_or(Dim()).integer() : std::nullopt;
  return is_op(&node, "ReduceL2 ReduceSumSquare") || count.value_or(INT64_MAX) > longest_short_sum(half);
}

bool takes_tensors_of(const onnx::OpSchema::FormalParameter& parameter, int dtype) {
  const std::string wanted = fmt::format("tensor({})", absl::AsciiStrToLower(dtype_name(dtype)));
  return std::ranges::any_of(parameter.GetTypes(), [&](const std::string* type) { return *type == wanted; });
}

std::vector<bool> find_nodes_needing_precision(const Draft& draft, int half) {
  return PrecisionFinder(draft, half).run();
}

}  // namespace onnx_lsp
