// Matrix products, determinants and losses.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <absl/strings/match.h>
#include <algorithm>
#include <map>

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An Einsum equation's `...` is shortened to this one character, so that it counts as one letter.
constexpr char ellipsis = '.';

/// The positions of the two matrices among a node's inputs.
struct Operands {
  int first = 0;
  int second = 1;
};

Rule matmul(Operands at) {
  return [=](NodeFacts& node) {
    node.set_shape(
        0, matmul_shape(node, node.shape(at.first, 1), node.shape(at.second, 1), at.first, at.second));
  };
}

class Einsum {
 public:
  explicit Einsum(NodeFacts& node) : node_(node) {}

  void apply() {
    const std::string equation = absl::StrReplaceAll(node_.text("equation"), {{" ", ""}, {"...", "."}});
    const std::vector<std::string> sides = absl::StrSplit(equation, "->");
    const std::vector<std::string> terms = absl::StrSplit(sides.front(), ',');
    if (sides.size() > 2 || std::ssize(terms) != node_.input_count()) {
      node_.reject("equation", "the equation has {}, and the node has {}", count_of(terms.size(), "operand"),
                   count_of(node_.input_count(), "input"));
    }
    for (const std::string& term : terms) check(term);
    if (sides.size() == 2) check(sides.back());
    for (int input = 0; input < node_.input_count(); ++input) read(terms[input], input);
    // With no arrow, the result has the letters that occur once, in order.
    std::string result = sides.size() == 2 ? sides.back() : ".";
    for (const auto& [letter, size] : sizes_) {
      if (sides.size() == 1 && std::ranges::count(equation, letter) == 1) result += letter;
    }
    Dims shape;
    for (const char letter : result) {
      if (letter != ellipsis && !sizes_.contains(letter))
        node_.reject("equation", "the result has the axis '{}', which no operand has", letter);
      shape = shape + (letter == ellipsis ? batch_ : Dims{sizes_[letter]});
    }
    node_.set_shape(0, std::move(shape));
  }

 private:
  void check(const std::string& term) const {
    if (std::ranges::count(term, ellipsis) <= 1 &&
        std::ranges::all_of(term, [](char c) { return absl::ascii_isalpha(c) || c == ellipsis; }))
      return;
    node_.reject("equation", "each side of an equation is letters, and at most one '...'");
  }

  void read(const std::string& term, int input) {
    const size_t dots = term.find(ellipsis);
    const int letters = static_cast<int>(term.size()) - (dots != std::string::npos ? 1 : 0);
    const Dims shape = node_.shape(input, letters, dots != std::string::npos ? INT_MAX : letters);
    for (size_t at = 0; at < term.size(); ++at) {
      if (at == dots) {
        batch_ = node_.broadcast(batch_, slice_dims(shape, at, at + shape.size() - letters), 0, input);
        continue;
      }
      const Dim& size = shape[at < dots ? at : shape.size() - (term.size() - at)];
      const auto [known, is_new] = sizes_.try_emplace(term[at], size);
      if (!is_new) known->second = node_.broadcast({known->second}, {size}, 0, input).front();
    }
  }

  NodeFacts& node_;
  std::map<char, Dim> sizes_;
  Dims batch_;
};

void det(NodeFacts& node) {
  const Dims shape = node.shape(0, 2);
  node.agree(shape.back(), node.dim(0, -2), 0, 0, "the last size");
  node.set_shape(0, slice_dims(shape, 0, shape.size() - 2));
}

void loss(NodeFacts& node) {
  node.copy_shape(1, 0);
  if (node.text("reduction") != "none") node.set_shape(0, {});
  // ONNX Runtime takes fewer labels than there are rows of scores.
  if (node.evaluator.gathers_conditions()) throw Undecided();
  const Dims scores = node.shape(0, 2);
  Dims shape = node.shape(1, node.rank(0) - 1, node.rank(0) - 1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = node.agree(scores[axis == 0 ? 0 : axis + 1], shape[axis], 0, 1, "a size");
  if (node.text("reduction") == "none") node.set_shape(0, std::move(shape));
}

void check_loss(NodeFacts& node) {
  const Dim classes = node.dim(0, 1);
  require_rank(node, 2, 1, 1);
  // ONNX Runtime only looks the labels up in the weights, so it takes more weights than classes.
  if (node.has(2) && below(node.dim(2, 0), classes)) require_shape(node, 2, {classes});
  if (node.attribute("ignore_index") == nullptr) require_elements(node, 1, -classes, classes - 1);
}

void check_matmul_integer(NodeFacts& node) {
  enum : std::uint8_t { A, B, ZeroOfA, ZeroOfB };
  require_one_or_each(node, {ZeroOfA}, node.dim(A, -2));
  require_one_or_each(node, {ZeroOfB}, node.dim(B, -1));
}

void check_linear_matmul(NodeFacts& node) {
  using namespace quantized_inputs;
  require_one_or_each(node, {ScaleOfFirst, ZeroOfFirst}, node.dim(First, -2));
  require_one_or_each(node, {ScaleOfSecond, ZeroOfSecond}, node.dim(Second, -1));
}

Dim einsum_macs(const NodeShapes& shapes) {
  const auto* equation = find_attribute(shapes.node.proto->attribute(), "equation");
  if (shapes.node.inputs.size() == 1) return 0;
  if (equation == nullptr || shapes.node.inputs.size() != 2) return {};
  std::string letters = equation->s();
  std::erase(letters, ' ');
  const std::pair<std::string, std::string> sides = absl::StrSplit(letters, "->");
  const std::vector<std::string> operands = absl::StrSplit(sides.first, ',');
  if (operands.size() != 2) return {};
  // Each element of the result sums over the letters that both operands have and it has not.
  Dim total = elements(shapes.output());
  const std::string& first = operands[0];
  for (size_t at = 0; at < first.size(); ++at) {
    if (first[at] == '.' || first.find(first[at]) != at || !absl::StrContains(operands[1], first[at]) ||
        absl::StrContains(sides.second, first[at]))
      continue;
    total = total * size_on(shapes.input(0), static_cast<int>(at) -
                                                 (first.find('.') < at ? static_cast<int>(first.size()) : 0));
  }
  return total;
}

}  // namespace

Dims matmul_shape(const NodeFacts& node, Dims a, Dims b, int first, int second) {
  // A vector is a matrix for the product, and loses that axis afterwards.
  const Dims rows = a.size() > 1 ? Dims{a[a.size() - 2]} : Dims();
  const Dims columns = b.size() > 1 ? Dims{b.back()} : Dims();
  node.agree(a.back(), b[b.size() - 1 - columns.size()], first, second, "the size that is summed over");
  a.resize(a.size() - 1 - rows.size());
  b.resize(b.size() - 1 - columns.size());
  return node.broadcast(a, b, first, second) + rows + columns;
}

Dims gemm_shape(const NodeFacts& node, int first, int second, int addend) {
  Dims a = node.shape(first, 2, 2);
  Dims b = node.shape(second, 2, 2);
  if (node.integer("transA") != 0) std::swap(a[0], a[1]);
  if (node.integer("transB") != 0) std::swap(b[0], b[1]);
  Dims shape = matmul_shape(node, a, b, first, second);
  if (node.input(addend).shape) std::ignore = node.broadcast(shape, node.shape(addend, 0, 2), second, addend);
  return shape;
}

Operators algebra_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "MatMul", .family = Layer, .shape = matmul({.second = 1}), .macs = matmul_macs},
      {.names = "MatMulInteger",
       .family = Layer,
       .check = check_matmul_integer,
       .shape = matmul({.second = 1}),
       .macs = matmul_macs},
      {.names = "QLinearMatMul",
       .family = Layer,
       .check = check_linear_matmul,
       .shape = matmul({.second = 3}),
       .macs = matmul_macs},
      {.names = "Gemm",
       .family = Layer,
       .shape = [](NodeFacts& node) { node.set_shape(0, gemm_shape(node, 0, 1, 2)); },
       .macs = matmul_macs},
      {.names = "Einsum",
       .family = Layer,
       .shape = [](NodeFacts& node) { Einsum(node).apply(); },
       .macs = einsum_macs},
      {.names = "Det", .traits = {Accumulating}, .shape = det},
      {.names = "NegativeLogLikelihoodLoss",
       .traits = {Accumulating},
       .check = check_loss,
       .shape = loss,
       .choices = {{"reduction", "none sum mean"}}},
      {.names = "SoftmaxCrossEntropyLoss",
       .family = Activation,
       .traits = {Accumulating},
       .check = check_loss,
       .shape = loss,
       .choices = {{"reduction", "none sum mean"}}},
  };
}

}  // namespace onnx_lsp
