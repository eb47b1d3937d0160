// Matrix products and reductions.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/shapes/rules.h"
#include "onnx_lsp/shapes/steps.h"

namespace onnx_lsp {
namespace {

template <int Second>
void matmul(NodeFacts& node) {
  node.set_shape(0, matmul_shape(node, node.shape(0, 1), node.shape(Second, 1), 0, Second));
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
      if (letter != '.' && !sizes_.contains(letter))
        node_.reject("equation", "the result has the axis '{}', which no operand has", letter);
      shape = shape + (letter == '.' ? batch_ : Dims{sizes_[letter]});
    }
    node_.set_shape(0, std::move(shape));
  }

 private:
  void check(const std::string& term) const {
    if (std::ranges::count(term, '.') <= 1 &&
        std::ranges::all_of(term, [](char c) { return absl::ascii_isalpha(c) || c == '.'; }))
      return;
    node_.reject("equation", "each side of an equation is letters, and at most one '...'");
  }

  void read(const std::string& term, int input) {
    const size_t dots = term.find('.');
    const int letters = static_cast<int>(term.size()) - (dots != std::string::npos ? 1 : 0);
    const Dims shape = node_.shape(input, letters, dots != std::string::npos ? INT_MAX : letters);
    for (size_t at = 0; at < term.size(); ++at) {
      if (at == dots) {
        batch_ = node_.broadcast(batch_, part(shape, at, at + shape.size() - letters), 0, input);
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

void reduce(NodeFacts& node) {
  const auto axes = node.input(1).shape || !node.has(1) ? node.list("axes", 1) : std::nullopt;
  if (node.has(1) && !axes) throw Undecided();
  node.set_shape(0, reduced_shape(node, axes));
  const auto& contents = node.input(0).contents;
  const auto& shape = node.outputs.front().shape;
  if (!contents || contents->empty() || !shape || small_count(*shape) != 1 ||
      node.input(0).dtype != onnx::TensorProto::INT64)
    return;
  const auto fold = [&](const auto& step) {
    node.set_contents(0, {std::accumulate(contents->begin() + 1, contents->end(), contents->front(), step)});
  };
  if (node.op() == "ReduceProd") fold(std::multiplies{});
  if (node.op() == "ReduceSum") fold(std::plus{});
  if (node.op() == "ReduceMin") fold([](const Dim& a, const Dim& b) { return min(a, b); });
  if (node.op() == "ReduceMax") fold([](const Dim& a, const Dim& b) { return max(a, b); });
}

void arg_extreme(NodeFacts& node) {
  node.set_shape(0, reduced_shape(node, Dims{node.axis(node.integer("axis"), node.rank(0))}));
}

void cumulative(NodeFacts& node) {
  same_shape(node);
  if (const auto axis = node.scalar(1).integer()) std::ignore = node.axis(*axis, node.rank(0));
  if (!node.input(0).contents || node.rank(0) != 1 || node.op() != "CumSum" ||
      node.integer("exclusive") != 0 || node.integer("reverse") != 0)
    return;
  Dims sums = node.contents(0);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  node.set_contents(0, std::move(sums));
}

void det(NodeFacts& node) {
  const Dims shape = node.shape(0, 2);
  node.agree(shape.back(), node.dim(0, -2), 0, 0, "the last size");
  node.set_shape(0, part(shape, 0, shape.size() - 2));
}

void loss(NodeFacts& node) {
  node.copy_shape(1, 0);
  if (node.text("reduction") != "none") node.set_shape(0, {});
  const Dims scores = node.shape(0, 2);
  Dims shape = node.shape(1, node.rank(0) - 1, node.rank(0) - 1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = node.agree(scores[axis == 0 ? 0 : axis + 1], shape[axis], 0, 1, "a size");
  if (node.text("reduction") == "none") node.set_shape(0, std::move(shape));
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

Dims reduced_shape(const NodeFacts& node, const std::optional<Dims>& given) {
  const bool keeps = node.integer("keepdims", 1) != 0;
  const bool is_all = !given || given->empty();
  if (is_all && node.integer("noop_with_empty_axes") != 0) return node.shape(0);
  if (is_all) return Dims(keeps ? node.rank(0) : 0, 1);
  if (!std::ranges::all_of(*given, [](const Dim& axis) { return axis.integer().has_value(); })) {
    return unknown_dims(node.rank(0) - (keeps ? 0 : std::ssize(*given)));
  }
  const std::vector<int> axes = node.axes(*given, node.rank(0));
  Dims shape;
  for (int axis = 0; axis < node.rank(0); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (keeps || !is_reduced) shape.push_back(is_reduced ? 1 : node.dim(0, axis));
  }
  return shape;
}

Rules algebra_rules() {
  return {
      {"MatMul MatMulInteger", matmul<1>},
      {"QLinearMatMul", matmul<3>},
      {"Gemm", [](NodeFacts& node) { node.set_shape(0, gemm_shape(node, 0, 1, 2)); }},
      {"Einsum", [](NodeFacts& node) { Einsum(node).apply(); }},
      {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
       "ReduceSumSquare",
       reduce},
      {"ArgMax ArgMin", arg_extreme},
      {"CumSum CumProd", cumulative},
      {"Det", det},
      {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", loss},
  };
}

}  // namespace onnx_lsp
