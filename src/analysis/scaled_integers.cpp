#include "onnx_lsp/analysis/scaled_integers.h"

#include <absl/strings/match.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

/// A value is followed back through no more Identity nodes than this.
constexpr int most_identities = 8;

bool is_named_op(const Node* node, std::string_view name) {
  return node != nullptr && node->proto->op_type() == name && is_understood(*node);
}

/// Gives an integer attribute, or else its default in the schema, or else 0.
std::int64_t setting_of(const Node& node, const std::string& name) {
  if (const auto* given = find_attribute(node.proto->attribute(), name)) return given->i();
  const auto declared = node.schema->attributes().find(name);
  return declared != node.schema->attributes().end() ? declared->second.default_value.i() : 0;
}

/// Gives the input that a node's schema has under a name, in any letter case. It may be null.
const Value* input_in_role(const Node& node, const std::string& name) {
  const auto& parameters = node.schema->inputs();
  const auto found = std::ranges::find_if(
      parameters, [&](const auto& each) { return absl::EqualsIgnoreCase(each.GetName(), name); });
  return found != parameters.end() ? input_of(node, found - parameters.begin()) : nullptr;
}

/// Gives the Mul that alone reads a node's result, and its other operand.
std::pair<const Node*, const Value*> product_after(const Node& node) {
  const Node* product = sole_reader(result_of(node));
  if (!is_op(product, "Mul") || result_of(*product) == nullptr) return {};
  return {product, input_of(*product, input_of(*product, 0) == result_of(node) ? 1 : 0)};
}

Rescaling rescaling_of_product(const Node& node, const Node& cast) {
  const auto is_dynamic_part = [&](const Value* value, int output) {
    return value != nullptr && value->position == output && is_op(value->producer, "DynamicQuantizeLinear") &&
           std::ranges::count(node.inputs, result_of(*value->producer)) > 0;
  };
  for (const Value* zero_point : {input_of(node, 2), input_of(node, 3)}) {
    if (zero_point != nullptr && tensor_behind(zero_point) == nullptr && !is_dynamic_part(zero_point, 2))
      return {};
  }
  const auto is_scale = [&](const Value* value) {
    return tensor_behind(value) != nullptr || is_dynamic_part(value, 1);
  };
  Rescaling found{.nodes = {&cast}, .zero_points = input_of(node, 3)};
  std::vector<const Value*> factors;
  // The scales of the two operands are multiplied first, or the result is multiplied by each in turn.
  while (factors.size() < 2) {
    const auto [product, factor] = product_after(*found.nodes.back());
    const Node* both = factor != nullptr ? factor->producer : nullptr;
    if (is_scale(factor)) {
      factors.push_back(factor);
    } else if (is_op(both, "Mul") && sole_reader(factor) == product &&
               std::ranges::all_of(both->inputs, is_scale)) {
      factors.insert(factors.end(), both->inputs.begin(), both->inputs.end());
      found.nodes.push_back(both);
    } else {
      break;
    }
    found.nodes.push_back(product);
    if (!is_dynamic_part(input_of(node, 0), 0)) break;
  }
  if (factors.size() == 2 && is_dynamic_part(factors[0], 1) != is_dynamic_part(factors[1], 1))
    found.scales = factors[is_dynamic_part(factors[0], 1) ? 1 : 0];
  return factors.empty() ? Rescaling() : found;
}

Rescaling rescaling_of_rows(const Node& gather, const Node& next) {
  const auto is_one_number = [](const Value* value) {
    const TensorProto* tensor = tensor_behind(value);
    return tensor != nullptr && element_count(*tensor) == 1;
  };
  const Value* zero_point = input_of(next, 2);
  if (is_dequantize_node(&next) && is_one_number(input_of(next, 1)) &&
      (zero_point == nullptr || is_one_number(zero_point)))
    return {{&next}, input_of(next, 1), zero_point};
  const auto [product, factor] = product_after(next);
  if (!is_op(&next, "Cast") || factor == nullptr) return {};
  if (is_one_number(factor)) return {{&next, product}, factor};
  const Node* rows = factor->producer;
  const TensorProto* scales = is_op(rows, "Gather") ? tensor_behind(input_of(*rows, 0)) : nullptr;
  const TensorProto& table = *tensor_behind(input_of(gather, 0));
  if (scales == nullptr || sole_reader(factor) != product || input_of(*rows, 1) != input_of(gather, 1) ||
      setting_of(*rows, "axis") != 0 || setting_of(gather, "axis") != 0 || table.dims().empty() ||
      scales->dims_size() != table.dims_size() || scales->dims(0) != table.dims(0) ||
      element_count(*scales) != table.dims(0))
    return {};
  return {{&next, rows, product}, input_of(*rows, 0)};
}

/// Follows the rows of a table that has two elements in each byte, which are unpacked and then dequantised.
Rescaling rescaling_of_packed_rows(const Node& gather) {
  const Value* bytes = result_of(gather);
  if (bytes == nullptr || bytes->uses.size() != 2 || !bytes->returns.empty()) return {};
  const Node* low = bytes->uses.front().node;
  const Node* high = bytes->uses.back().node;
  const Node* both =
      is_op(low, "BitwiseAnd") && is_op(high, "BitShift") ? sole_reader(result_of(*low)) : nullptr;
  const Node* last =
      is_op(both, "Concat") && both == sole_reader(result_of(*high)) && both->inputs.size() == 2
          ? sole_reader(result_of(*both))
          : nullptr;
  if (!is_dequantize_node(last) || result_of(*last) == nullptr ||
      tensor_behind(input_of(*low, 1)) == nullptr || tensor_behind(input_of(*high, 1)) == nullptr)
    return {};
  Rescaling found{.nodes = {low, high, both}};
  for (const Value* each : last->inputs | std::views::drop(1)) {
    const Node* rows = sole_reader(each) == last ? each->producer : nullptr;
    if (!is_op(rows, "Gather") || tensor_behind(input_of(*rows, 0)) == nullptr ||
        input_of(*rows, 1) != input_of(gather, 1))
      return {};
    found.nodes.push_back(rows);
  }
  found.nodes.push_back(last);
  return found;
}

/// Gives nothing unless the scales, and any zero points, are stored.
std::optional<ScaledIntegers> with_scales(ScaledIntegers found, const Value* scales,
                                          const Value* zero_points) {
  found.scales = tensor_behind(scales);
  found.zero_points = tensor_behind(zero_points);
  if (found.scales == nullptr || (zero_points != nullptr && found.zero_points == nullptr))
    return std::nullopt;
  return found;
}

std::optional<ScaledIntegers> scales_in_blocks(const Node& node, const Value& weight, bool is_product) {
  const TensorProto* stored = tensor_behind(&weight);
  const std::int64_t bits = setting_of(node, "bits");
  // With `g_idx`, a table says which block each element is in.
  if (stored == nullptr || (bits != 2 && bits != 4 && bits != 8) || input_in_role(node, "g_idx") != nullptr)
    return std::nullopt;
  const bool is_packed = stored->data_type() == TensorProto::UINT8;
  return with_scales({.integers = &weight,
                      .default_zero_point = is_packed ? 1 << (bits - 1) : 0,
                      .axis = is_product ? 1 : setting_of(node, "quantize_axis"),
                      .block_size = setting_of(node, "block_size"),
                      .packed_bits = is_packed ? static_cast<int>(bits) : 0,
                      .row_length = setting_of(node, "K")},
                     input_in_role(node, "scales"), input_in_role(node, "zero_points"));
}

std::optional<ScaledIntegers> scales_at_conversion(const Node& node, const Value* integers) {
  if (integers == nullptr) return std::nullopt;
  return with_scales(
      {.integers = integers, .axis = setting_of(node, "axis"), .block_size = setting_of(node, "block_size")},
      input_of(node, 1), input_of(node, 2));
}

/// The factors must vary along one axis at most.
std::optional<ScaledIntegers> scales_of_product(const Value& weight, const Node& product) {
  const TensorProto& scales = *tensor_behind(product.inputs[1]);
  const auto axis = std::ranges::find(scales.dims(), element_count(scales));
  if (axis == scales.dims().end() && !scales.dims().empty()) return std::nullopt;
  return ScaledIntegers{.integers = &weight, .scales = &scales, .axis = axis - scales.dims().end()};
}

std::optional<ScaledIntegers> scales_at_use(const Value& value, const Use& use) {
  const Node& node = *use.node;
  if (!is_understood(node) || std::cmp_greater_equal(use.input, node.schema->inputs().size()))
    return std::nullopt;
  if (is_dequantize_node(&node)) return use.input == 0 ? scales_at_conversion(node, &value) : std::nullopt;
  if (const Node* product = scaling_after_cast(node)) return scales_of_product(value, *product);
  const bool is_product = is_named_op(&node, "MatMulNBits");
  if (is_product ? use.input == 1 : is_named_op(&node, "GatherBlockQuantized") && use.input == 0)
    return scales_in_blocks(node, value, is_product);
  // The channels of a weight are those of the result.
  const bool has_channels_first = is_op(&node, "Gather") ||
                                  absl::StrContains(node.proto->op_type(), "Conv") ||
                                  setting_of(node, "transB") != 0;
  const ScaledIntegers found{.integers = &value, .axis = has_channels_first ? 0 : -1};
  if (use.input == (is_op(&node, "Gather") ? 0 : 1)) {
    const Rescaling rescaling = rescaling_after(node);
    const TensorProto* scales = tensor_behind(rescaling.scales);
    // Several factors are the weight's own only if they are broadcast along its channels.
    const bool fits = scales != nullptr &&
                      (is_op(&node, "Gather") || element_count(*scales) == 1 ||
                       (is_op(&node, "MatMulInteger") && element_count(*scales) == *scales->dims().rbegin()));
    if (fits) return with_scales(found, rescaling.scales, rescaling.zero_points);
  }
  // An operator such as QLinearConv names its scales after the input that they belong to.
  const std::string& role = node.schema->inputs()[use.input].GetName();
  return with_scales(found, input_in_role(node, role + "_scale"), input_in_role(node, role + "_zero_point"));
}

}  // namespace

bool is_quantize_node(const Node* node) { return is_named_op(node, "QuantizeLinear"); }
bool is_dequantize_node(const Node* node) { return is_named_op(node, "DequantizeLinear"); }

const TensorProto* tensor_behind(const Value* value) {
  for (int step = 0; value != nullptr && step < most_identities && is_op(value->producer, "Identity"); ++step)
    value = input_of(*value->producer, 0);
  return value != nullptr ? stored_tensor(*value) : nullptr;
}

const Node* sole_reader(const Value* value) {
  if (value == nullptr || !value->returns.empty()) return nullptr;
  const Node* found = nullptr;
  for (const Use& use : value->uses) {
    if (has_trait(use.node, Trait::Measuring)) continue;
    if (found != nullptr || use.node->scope != value->scope) return nullptr;
    found = use.node;
  }
  return found;
}

const Node* scaling_after_cast(const Node& node) {
  const TensorProto* weight = is_op(&node, "Cast") ? tensor_behind(input_of(node, 0)) : nullptr;
  if (weight == nullptr || weight->data_type() != TensorProto::INT8 || weight->dims_size() < 2 ||
      !is_float(static_cast<int>(setting_of(node, "to"))))
    return nullptr;
  const auto [product, factor] = product_after(node);
  return tensor_behind(factor) != nullptr && input_of(*product, 1) == factor ? product : nullptr;
}

Rescaling rescaling_after(const Node& node) {
  const TensorProto* table = is_op(&node, "Gather") ? tensor_behind(input_of(node, 0)) : nullptr;
  const bool is_lookup =
      table != nullptr && is_integer(table->data_type()) && bit_width(table->data_type()) <= CHAR_BIT;
  if (!is_lookup && !is_op(&node, "MatMulInteger ConvInteger")) return {};
  const Node* next = sole_reader(result_of(node));
  if (next == nullptr && is_lookup) return rescaling_of_packed_rows(node);
  if (next == nullptr || result_of(*next) == nullptr || input_of(*next, 0) != result_of(node)) return {};
  if (is_op(next, "Cast") && !is_float(static_cast<int>(setting_of(*next, "to")))) return {};
  if (is_lookup) return rescaling_of_rows(node, *next);
  return is_op(next, "Cast") ? rescaling_of_product(node, *next) : Rescaling();
}

std::optional<ScaledIntegers> find_scales(const Value& value) {
  const Node* producer = value.producer;
  if (is_dequantize_node(producer)) return scales_at_conversion(*producer, input_of(*producer, 0));
  if (is_quantize_node(producer)) return scales_at_conversion(*producer, &value);
  for (const Use& use : value.uses) {
    if (auto found = scales_at_use(value, use)) return found;
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
