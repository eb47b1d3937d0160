// Finds the QuantizeLinear and DequantizeLinear nodes that ONNX Runtime's CPU provider runs as they are,
// where it would otherwise fuse them into an integer kernel. A case that depends on its other passes is not
// reported.

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

const Node* producer_of_input(const Node& node, size_t position) {
  return input_of(node, position) != nullptr ? input_of(node, position)->producer : nullptr;
}

/// Gives the dtype of the integers of a DequantizeLinear, if its weight or its zero point tells, or else 0.
int integers_dtype(const Node& conversion) {
  const TensorProto* stored = tensor_behind(input_of(conversion, 0));
  if (stored == nullptr) stored = tensor_behind(input_of(conversion, 2));
  return stored != nullptr ? stored->data_type() : 0;
}

/// The runtime moves a pair across a node that only moves elements, and drops a clamp before one.
bool may_pass_a_pair(const Node* node) {
  return node == nullptr || node->record == nullptr || !is_standard(*node) || !node->bodies.empty() ||
         node->record->family == Family::Movement ||
         is_op(node, "Cast Clip Dropout Identity MaxPool Relu Resize");
}

/// Whether a result may reach a QuantizeLinear and nothing else, perhaps through a clamp.
bool may_be_quantized(const Value* result, bool is_past_clamp = false) {
  return result != nullptr && result->returns.empty() &&
         std::ranges::all_of(result->uses, [&](const Use& use) {
           if (is_op(use.node, "Clip Relu") && !is_past_clamp)
             return may_be_quantized(result_of(*use.node), true);
           return is_quantize_node(use.node) || has_trait(use.node, Trait::Measuring) ||
                  may_pass_a_pair(use.node);
         });
}

/// A product has a kernel that gives floats, which the runtime takes unless it expects a pair after the node.
bool needs_quantized_result(const Node& layer) {
  const Value* result = result_of(layer);
  return is_op(&layer, "Conv") || is_op(sole_reader(result), "Relu") ||
         (result != nullptr && std::ranges::any_of(result->uses, is_quantize_node, &Use::node));
}

/// Says why a layer with a quantised weight computes in float, or gives an empty text.
std::string obstacle_of_layer(const Node& layer, const Node& weight) {
  const Node* input = producer_of_input(layer, 0);
  if (is_op(&layer, "ConvTranspose")) return "it has no integer kernel for that operator";
  if (!is_dequantize_node(input))
    return is_op(&layer, "Conv") && (input == nullptr || !may_pass_a_pair(input))
               ? "its input is not quantised"
               : "";
  for (const int dtype : {integers_dtype(*input), integers_dtype(weight)}) {
    if (bit_width(dtype) > CHAR_BIT || is_float(dtype))
      return "it has no such kernel for " + dtype_name(dtype);
  }
  if (needs_quantized_result(layer) && !may_be_quantized(result_of(layer)))
    return "its result does not go to a QuantizeLinear alone";
  return "";
}

bool has_no_integer_kernel(const Node* node) {
  return !may_pass_a_pair(node) &&
         (node->record->family == Family::Normalization || has_trait(node, Trait::Elementwise)) &&
         !is_op(node, "Add BatchNormalization LeakyRelu Max Min Mul Sigmoid Softmax Where") &&
         node->record->family != Family::Quantization;
}

/// Whether the pair that starts at a QuantizeLinear is between nodes that compute in float whatever they get.
bool is_idle_pair(const Node& quantize) {
  const Node* back = sole_reader(result_of(quantize));
  const Value* restored = is_dequantize_node(back) ? result_of(*back) : nullptr;
  return restored != nullptr && !restored->uses.empty() &&
         has_no_integer_kernel(producer_of_input(quantize, 0)) &&
         std::ranges::all_of(restored->uses, has_no_integer_kernel, &Use::node);
}

}  // namespace

void check_quantization(const Index& index, Diagnostics& found) {
  // A quantiser makes one mistake in every layer, so only the first node of each message is marked.
  std::map<std::string, std::vector<const Node*>> by_message;
  for (const Node& node : index.nodes()) {
    if (node.record == nullptr || node.record->family != Family::Quantization || result_of(node) == nullptr)
      continue;
    if (is_quantize_node(&node) && is_idle_pair(node))
      by_message
          ["this pair only costs time in ONNX Runtime on a CPU, which has no integer kernel for the nodes on "
           "either side of it"]
              .push_back(&node);
    if (!is_dequantize_node(&node)) continue;
    for (const Use& use : result_of(node)->uses) {
      if (use.input != 1 || !is_op(use.node, "Conv ConvTranspose Gemm MatMul")) continue;
      if (const std::string obstacle = obstacle_of_layer(*use.node, node); !obstacle.empty())
        by_message[fmt::format("ONNX Runtime on a CPU computes this {} in float, and dequantises its weight "
                               "in each run, since {}",
                               use.node->proto->op_type(), obstacle)]
            .push_back(use.node);
    }
  }
  for (const auto& [message, nodes] : by_message)
    found.push_back({codes::unfused_quantization,
                     nodes.size() == 1 ? message
                                       : fmt::format("{}; the model has {} like it", message,
                                                     count_of(nodes.size(), "node")),
                     {nodes.front()->proto, Role::Operator}});
}

}  // namespace onnx_lsp
