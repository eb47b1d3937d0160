#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include "onnx_lsp/analysis/cost.h"

namespace onnx_lsp {
namespace {

class Shapes {
 public:
  Shapes(const Node& node, const Inference& inference) : node(node), inference_(inference) {}

  [[nodiscard]] std::optional<Dims> in(size_t input) const { return of(node.inputs, input); }
  [[nodiscard]] std::optional<Dims> out(size_t output = 0) const { return of(node.outputs, output); }
  [[nodiscard]] Dim integer(std::string_view name, Dim otherwise = {}) const {
    const auto* attribute = find_attribute(node.proto->attribute(), name);
    return attribute == nullptr                 ? std::move(otherwise)
           : attribute->ref_attr_name().empty() ? attribute->i()
                                                : Dim();
  }

  const Node& node;

 private:
  [[nodiscard]] std::optional<Dims> of(const Values& values, size_t at) const {
    return at < values.size() && values[at] != nullptr ? inference_.of(*values[at]).shape : std::nullopt;
  }

  const Inference& inference_;
};

/// Of the axes from `first` on.
Dim count(const std::optional<Dims>& shape, size_t first = 0) {
  return shape && first <= shape->size() ? product(shape->begin() + first, shape->end()) : Dim();
}

Dim size(const std::optional<Dims>& shape, int axis) {
  if (shape && axis < 0) axis += static_cast<int>(shape->size());
  return shape && axis >= 0 && std::cmp_less(axis, shape->size()) ? (*shape)[axis] : Dim();
}

Dim matmul(const Shapes& s) {
  return s.integer("transBatchA", 0) == 0
             ? count(s.out()) * size(s.in(0), s.integer("transA", 0) == 0 ? -1 : -2)
             : Dim();
}

Dim einsum(const Shapes& s) {
  const auto* equation = find_attribute(s.node.proto->attribute(), "equation");
  if (s.node.inputs.size() == 1) return 0;
  if (equation == nullptr || s.node.inputs.size() != 2) return {};
  std::string letters = equation->s();
  std::erase(letters, ' ');
  const std::pair<std::string, std::string> sides = absl::StrSplit(letters, "->");
  const std::vector<std::string> operands = absl::StrSplit(sides.first, ',');
  if (operands.size() != 2) return {};
  // Each element of the result sums over the letters that both operands have and it has not.
  Dim total = count(s.out());
  const std::string& first = operands[0];
  for (size_t at = 0; at < first.size(); ++at) {
    if (first[at] == '.' || first.find(first[at]) != at || !absl::StrContains(operands[1], first[at]) ||
        absl::StrContains(sides.second, first[at]))
      continue;
    total = total *
            size(s.in(0), static_cast<int>(at) - (first.find('.') < at ? static_cast<int>(first.size()) : 0));
  }
  return total;
}

Dim recurrent(const Shapes& s) {
  return size(s.in(0), 0) * size(s.in(0), 1) * (count(s.in(1)) + count(s.in(2)));
}

/// Each query meets each key, and each score a value.
Dim attention(const Shapes& s) {
  if (s.node.proto->domain() != "com.microsoft")
    return (count(s.in(0)) + count(s.out())) * (size(s.in(1), -2) + (s.in(4) ? size(s.in(4), 2) : 0));
  // This one projects its input first.
  const Dim tokens = size(s.in(0), 0) * size(s.in(0), 1);
  const Dim keys = size(s.in(0), 1) + (s.in(4) ? size(s.in(4), 3) : 0);
  return tokens * count(s.in(1)) +
         (floor_div(tokens * size(s.in(1), 1) - count(s.out()), 2) + count(s.out())) * keys;
}

Dim multi_head(const Shapes& s) {
  const Dim keys = !s.in(1) ? size(s.in(0), 1) : size(s.in(1), s.in(1)->size() == 4 ? 2 : 1);
  return (s.in(1) ? count(s.in(0)) + count(s.out()) : count(s.out()) * 2) *
         (keys + (s.in(6) ? size(s.in(6), 2) : 0));
}

struct Counter {
  std::string_view operators;
  Dim (*count)(const Shapes&);
};

constexpr auto counters = std::to_array<Counter>({
    {"Conv ConvInteger DeformConv FusedConv NhwcConv",
     [](const Shapes& s) { return count(s.out()) * count(s.in(1), 1); }},
    {"QLinearConv", [](const Shapes& s) { return count(s.out()) * count(s.in(3), 1); }},
    {"ConvTranspose", [](const Shapes& s) { return count(s.in(0)) * count(s.in(1), 1); }},
    {"MatMul MatMulInteger QLinearMatMul FusedMatMul MatMulNBits MatMulBnb4 DynamicQuantizeMatMul "
     "MatMulIntegerToFloat Gemm FusedGemm QGemm",
     matmul},
    {"Einsum", einsum},
    {"RNN GRU LSTM", recurrent},
    {"Attention", attention},
    {"MultiHeadAttention", multi_head},
    {"GroupQueryAttention", [](const Shapes& s) { return count(s.out()) * 2 * size(s.out(1), 2); }},
});

}  // namespace

Dim operator_macs(const Node& node, const Inference& inference) {
  static const auto table = [] {
    absl::flat_hash_map<std::string_view, Dim (*)(const Shapes&)> all;
    for (const Counter& each : counters) {
      for (const std::string_view name : absl::StrSplit(each.operators, ' ')) all[name] = each.count;
    }
    return all;
  }();
  if (node.schema == nullptr) return {};
  const std::string& op = node.proto->op_type();
  if (const auto found = table.find(op); found != table.end()) return found->second({node, inference});
  // These multiply matrices too, and nothing here counts them.
  constexpr auto heavy = std::to_array<std::string_view>(
      {"MatMul", "Gemm", "Conv", "Attention", "MoE", "LSTM", "LinearClassifier", "LinearRegressor", "SVM"});
  return std::ranges::any_of(heavy, [&](std::string_view word) { return absl::StrContains(op, word); })
             ? Dim()
             : 0;
}

}  // namespace onnx_lsp
