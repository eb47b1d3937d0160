// Operators that work element by element, and so carry the arithmetic of shapes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

/// From this opset on, operators broadcast as NumPy does.
constexpr int numpy_broadcasting_since = 7;
/// A power of a formula is multiplied out up to this exponent.
constexpr int largest_expanded_power = 8;

void broadcast(NodeFacts& node) {
  // Before opset 7 the second input is fitted to the first, by rules of its own.
  if (node.version() < numpy_broadcasting_since) return same_shape(node);
  Dims shape = node.shape(0);
  for (int input = 1; input < node.input_count(); ++input)
    shape = node.broadcast(shape, node.shape(input), input - 1, input);
  node.set_shape(0, std::move(shape));
}

template <class Element>
const auto& stored(const Facts& facts) {
  if constexpr (std::is_same_v<Element, Dim>) {
    return facts.contents;
  } else {
    return facts.reals;
  }
}

/// Calls `compute` with the inputs' elements at each place of the output, if any input has such contents.
template <class Element, class Compute>
void combine(NodeFacts& node, const Compute& compute) {
  const auto sizes = small_sizes(node.outputs.front().shape);
  const auto has_contents = [](const Facts* input) { return input != nullptr && stored<Element>(*input); };
  if (!sizes || std::ranges::none_of(node.inputs, has_contents) ||
      (node.version() < numpy_broadcasting_since && node.input_count() > 1))
    return;
  std::conditional_t<std::is_same_v<decltype(compute(std::vector<Element>())), Dim>, Dims, Reals> results;
  std::vector<Element> operands(node.input_count());
  for_each_index(*sizes, [&](const Integers& index) {
    for (int input = 0; input < node.input_count(); ++input) {
      const auto own = has_contents(node.inputs[input]) ? small_sizes(node.input(input).shape) : std::nullopt;
      // Not every operator has checked that its inputs broadcast.
      const auto fits = [](std::int64_t size, std::int64_t whole) { return size == 1 || size == whole; };
      if (own && own->size() <= index.size() && std::equal(own->rbegin(), own->rend(), sizes->rbegin(), fits))
        operands[input] = (*stored<Element>(node.input(input)))[flat_position(index, *own)];
    }
    results.push_back(compute(operands));
  });
  set_results(node, std::move(results));
}

using DimList = const std::vector<Dim>&;
using RealList = const std::vector<Real>&;

template <class Operation>
void arithmetic(NodeFacts& node) {
  broadcast(node);
  const auto fold = [](const auto& x) {
    return std::accumulate(x.begin() + 1, x.end(), x.front(), Operation{});
  };
  combine<Dim>(node, fold);
  // Floats are followed for at most two inputs, since each step of a longer sum would round.
  if (node.input_count() <= 2) combine<Real>(node, fold);
}

Dim absolute(const Dim& x) { return max(x, -x); }

/// C's division, which goes towards zero.
Dim truncating_div(const Dim& a, const Dim& b) {
  if (at_most(b, 0) && !at_most(0, b)) return -truncating_div(a, -b);
  if (!at_most(0, b)) return a.is_known() && b.is_known() ? Dim() : a + b;
  if (const auto exact = exact_div(a, b)) return *exact;
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

void div(NodeFacts& node) {
  broadcast(node);
  combine<Dim>(node, [](DimList x) { return truncating_div(x[0], x[1]); });
  combine<Real>(node, [](RealList x) { return x[0] / x[1]; });
}

void mod(NodeFacts& node) {
  broadcast(node);
  const bool is_c = node.integer("fmod") != 0;
  combine<Dim>(node, [&](DimList x) {
    return is_c ? x[0] - x[1] * truncating_div(x[0], x[1]) : floor_mod(x[0], x[1]);
  });
  combine<Real>(node, [](RealList x) {
    return Real::of(x[0].whole() - x[1].whole() * truncating_div(x[0].whole(), x[1].whole()));
  });
}

/// Applies `function` to operands that are plain numbers, and not formulas.
template <class Function>
Real of_numbers(RealList x, const Function& function) {
  return std::ranges::all_of(x, [](const Real& each) { return each.number().has_value(); })
             ? Real(function(*x.front().number(), *x.back().number()))
             : Real();
}

void pow(NodeFacts& node) {
  broadcast(node);
  const Facts& base = node.input(0);
  if ((!base.contents && !base.reals) || !node.input(1).shape || small_count(node.shape(1)) != 1) return;
  const auto exponent = node.reals(1).front().number();
  const auto power = [&](const auto& x) {
    auto result = x;
    for (int times = 1; times < *exponent; ++times) result = result * x;
    return result;
  };
  const bool is_small_whole =
      exponent && *exponent >= 1 && *exponent <= largest_expanded_power && *exponent == std::floor(*exponent);
  if (is_small_whole && base.contents) combine<Dim>(node, [&](DimList x) { return power(x[0]); });
  if (base.reals && (is_small_whole || exponent == 0.5))
    combine<Real>(node, [&](RealList x) { return is_small_whole ? power(x[0]) : x[0].sqrt(); });
}

template <bool IsMax>
void extreme(NodeFacts& node) {
  broadcast(node);
  const auto pick = [](const auto& a, const auto& b) { return IsMax ? max(a, b) : min(a, b); };
  const auto fold = [&](const auto& x) { return std::accumulate(x.begin() + 1, x.end(), x.front(), pick); };
  combine<Dim>(node, fold);
  combine<Real>(node, fold);
}

void clip(NodeFacts& node) {
  same_shape(node);
  if (node.version() < 11) return;
  const auto clipped = [&](Dim x, const Dim& low, const Dim& high) {
    if (node.has(1)) x = max(x, low);
    return node.has(2) ? min(x, high) : x;
  };
  combine<Dim>(node, [&](DimList x) { return clipped(x[0], node.scalar(1), node.scalar(2)); });
  combine<Real>(node, [&](RealList x) {
    return Real::of(clipped(x[0].whole(), x.size() > 1 ? x[1].whole() : Dim(), x.back().whole()));
  });
}

/// Gives the result of a comparison: 1 if it always holds, 0 if it never does, and otherwise unknown.
Dim verdict(bool always, bool never, const Dim& operands) {
  return always ? 1 : never ? 0 : Dim::unknown(operands.cause());
}
Dim is_equal(const Dim& a, const Dim& b) { return verdict(equal(a, b), differ(a, b), a + b); }
Dim is_less(const Dim& a, const Dim& b) { return verdict(below(a, b), at_most(b, a), a + b); }

void comparison(NodeFacts& node) {
  broadcast(node);
  const auto decide = [&](const Dim& a, const Dim& b) {
    const std::string_view op = node.op();
    if (op == "Equal") return is_equal(a, b);
    if (op == "Less" || op == "Greater") return op == "Less" ? is_less(a, b) : is_less(b, a);
    return 1 - (op == "LessOrEqual" ? is_less(b, a) : is_less(a, b));
  };
  combine<Dim>(node, [&](DimList x) { return decide(x[0], x[1]); });
  combine<Real>(node, [&](RealList x) {
    const auto a = x[0].number();
    const auto b = x[1].number();
    if (!a || !b) return decide(x[0].whole(), x[1].whole());
    return std::isunordered(*a, *b) ? Dim(0) : decide(*a > *b ? 1 : 0, *a < *b ? 1 : 0);
  });
}

void logic(NodeFacts& node) {
  broadcast(node);
  combine<Dim>(node, [&](DimList x) {
    if (node.op() == "And") return x[0] * x[1];
    return node.op() == "Or" ? 1 - (1 - x[0]) * (1 - x[1]) : 1 - is_equal(x[0], x[1]);
  });
}

void where(NodeFacts& node) {
  broadcast(node);
  const auto conditions = small_sizes(node.input(0).shape);
  if (!conditions) return;
  const Dims condition = node.contents(0);
  move_contents(node, [&](const Integers& index) {
    const Dim& chosen = condition[flat_position(index, *conditions)];
    return Place{chosen == 1 ? 1 : chosen == 0 ? 2 : -1, index};
  });
  combine<Dim>(node, [&](DimList x) {
    return x[0] == 1 || x[1] == x[2] ? x[1] : x[0] == 0 ? x[2] : Dim::unknown(x[0].cause());
  });
  if (!is_integer(node.outputs.front().dtype) && node.outputs.front().dtype != TensorProto::BOOL)
    node.outputs.front().contents = nullptr;
}

void unary(NodeFacts& node) {
  same_shape(node);
  const std::string_view op = node.op();
  combine<Dim>(node, [&](DimList x) {
    if (op == "Neg" || op == "Not") return (op == "Not" ? 1 : 0) - x[0];
    return op == "Abs"    ? absolute(x[0])
           : op == "Relu" ? max(x[0], 0)
           : op == "Sign" ? max(min(x[0], 1), -1)
                          : Dim();
  });
  combine<Real>(node, [&](RealList x) {
    if (op == "Floor" || op == "Ceil") return Real::of(op == "Floor" ? x[0].floor() : x[0].ceil());
    if (op == "Neg" || op == "Reciprocal") return op == "Neg" ? Real(-1) * x[0] : Real(1) / x[0];
    if (op == "Sqrt") return x[0].sqrt();
    if (op == "Round")
      return x[0].number() ? of_numbers(x, [](double a, double) { return std::nearbyint(a); })
                           : Real::of(x[0].whole());
    if (op == "Abs")
      return x[0].number() ? of_numbers(x, [](double a, double) { return std::abs(a); })
                           : Real::of(absolute(x[0].whole()));
    return op == "Relu" ? Real::of(max(x[0].whole(), 0)) : Real();
  });
}

void cast(NodeFacts& node) {
  // Opset 1 names the dtype in a string.
  const int dtype = node.op() == "CastLike" ? node.input(1).dtype
                    : node.version() < 6    ? parse_dtype(node.text("to")).value_or(0)
                                            : static_cast<int>(node.integer("to"));
  node.set_dtype(0, dtype);
  same_shape(node);
  const Facts& from = node.input(0);
  if (!from.contents && !from.reals) return;
  if (is_float(dtype)) return set_results(node, node.reals(0));
  Dims results = node.contents(0);
  for (size_t at = 0; at < results.size() && dtype == TensorProto::BOOL; ++at) {
    results[at] = 1 - is_equal(from.reals ? (*from.reals)[at].whole() : results[at], 0);
  }
  if (is_integer(dtype) || dtype == TensorProto::BOOL) set_results(node, std::move(results));
}

void dropout(NodeFacts& node) {
  same_shape(node);
  node.copy_shape(1, 0);
}

/// By the spec the slope cannot enlarge the input, but ONNX Runtime broadcasts both ways.
void prelu(NodeFacts& node) {
  same_shape(node);
  if (node.version() < numpy_broadcasting_since) return;
  const Dims shape = node.broadcast(node.shape(0), node.shape(1));
  if (shapes_conflict(node.outputs.front(), Facts::tensor(0, shape))) node.set_shape(0, shape);
}

void quantize(NodeFacts& node) {
  same_shape(node);
  if (!node.input(1).shape || node.rank(1) != 1 || node.integer("block_size") != 0 ||
      !at_most(2, node.dim(1, 0)))
    return;
  const int axis = node.axis(node.integer("axis", 1), node.rank(0));
  node.agree(node.dim(0, axis), node.dim(1, 0), 0, 1, "the size of the quantised axis");
}

void check_mod(NodeFacts& node) {
  require_attribute(node, "fmod", 0, 1);
  if (is_float(node.input(0).dtype) && node.integer("fmod") == 0)
    node.reject("fmod", "Mod of {} needs 'fmod' to be 1", dtype_name(node.input(0).dtype));
}

void check_dropout(NodeFacts& node) {
  enum : std::uint8_t { Data, Ratio, IsTraining };
  require_scalars_after_first(node);
  const double ratio = first_number(node, Ratio).value_or(0);
  if (node.has(IsTraining) && node.scalar(IsTraining) == 1 && (ratio < 0 || ratio >= 1))
    node.fail({Ratio}, "the ratio of Dropout must be at least 0, and below 1");
}

void check_quantize(NodeFacts& node) {
  enum : std::uint8_t { X, Scale, ZeroPoint };
  require_attribute(node, "block_size", 0, INT64_MAX);
  if (!node.input(Scale).shape) return;
  if (product(node.shape(Scale)) == 1) return require_one_element(node, ZeroPoint);
  if (!differ(product(node.shape(Scale)), 1)) return;
  require_same_shape(node, ZeroPoint, Scale);
  if (node.integer("block_size") == 0 || !node.input(X).shape) return;
  Dims blocks = node.shape(X);
  Dim& size = blocks[node.axis(node.integer("axis", 1), node.rank(X))];
  size = ceil_div(size, node.integer("block_size"));
  require_shape(node, Scale, blocks);
}

}  // namespace

Operators elementwise_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Add Sum", .traits = {Elementwise, Commutative}, .shape = arithmetic<std::plus<>>},
      {.names = "Sub", .traits = {Elementwise}, .shape = arithmetic<std::minus<>>},
      {.names = "Mul", .traits = {Elementwise, Commutative}, .shape = arithmetic<std::multiplies<>>},
      {.names = "Div", .traits = {Elementwise}, .shape = div},
      {.names = "Mod", .traits = {Elementwise, Magnifying}, .check = check_mod, .shape = mod},
      {.names = "Pow", .traits = {Elementwise}, .shape = pow},
      {.names = "Max", .traits = {Elementwise, Commutative}, .shape = extreme<true>},
      {.names = "Min", .traits = {Elementwise, Commutative}, .shape = extreme<false>},
      {.names = "Clip",
       .family = Activation,
       .traits = {Elementwise},
       .check = require_scalars_after_first,
       .shape = clip},
      {.names = "Equal", .traits = {Elementwise, Commutative, Magnifying}, .shape = comparison},
      {.names = "Less Greater LessOrEqual GreaterOrEqual",
       .traits = {Elementwise, Magnifying},
       .shape = comparison},
      {.names = "And Or Xor", .traits = {Elementwise, Commutative}, .shape = logic},
      {.names = "Where", .traits = {Elementwise}, .shape = where},
      {.names = "Mean BitwiseAnd BitwiseOr BitwiseXor",
       .traits = {Elementwise, Commutative},
       .shape = broadcast},
      {.names = "BitShift",
       .traits = {Elementwise},
       .shape = broadcast,
       .choices = {{"direction", "LEFT RIGHT"}}},
      {.names = "StringConcat", .family = Movement, .shape = broadcast},
      {.names = "Neg Not Abs Sqrt Reciprocal", .traits = {Elementwise}, .shape = unary},
      {.names = "Sign", .traits = {Elementwise, Magnifying, Bounded}, .shape = unary},
      {.names = "Floor Ceil Round", .traits = {Elementwise, Magnifying}, .shape = unary},
      {.names = "Relu", .family = Activation, .traits = {Elementwise}, .shape = unary},
      {.names = "Cast",
       .family = Quantization,
       .traits = {Elementwise, TakesAnyFloat},
       .shape = cast,
       .choices = {{"round_mode", "up down nearest"}}},
      {.names = "CastLike",
       .family = Quantization,
       .shape = cast,
       .choices = {{"round_mode", "up down nearest"}}},
      {.names = "Dropout", .traits = {Elementwise, Random}, .check = check_dropout, .shape = dropout},
      {.names = "PRelu", .family = Activation, .traits = {Elementwise}, .shape = prelu},
      {.names = "QuantizeLinear",
       .family = Quantization,
       .traits = {Magnifying, FusedByRuntime},
       .check = check_quantize,
       .shape = quantize},
      {.names = "DequantizeLinear",
       .family = Quantization,
       .traits = {FusedByRuntime},
       .check = check_quantize,
       .shape = quantize},
      {.names = "Acos Acosh Asin Atanh IsInf Shrink Tan",
       .traits = {Elementwise, Magnifying},
       .shape = same_shape},
      {.names = "Asinh BitwiseNot", .traits = {Elementwise}, .shape = same_shape},
      {.names = "Atan Exp", .traits = {Elementwise, Bounded}, .shape = same_shape},
      {.names = "Bernoulli", .traits = {Random, Magnifying}, .shape = same_shape},
      {.names = "Cos Log Sin", .traits = {Elementwise, Magnifying, Bounded}, .shape = same_shape},
      {.names = "Cosh Sinh", .traits = {Elementwise, Accumulating}, .shape = same_shape},
      {.names = "IsNaN", .traits = {Elementwise, TakesAnyFloat}, .shape = same_shape},
      {.names = "RandomUniformLike", .traits = {Elementwise, Random}, .shape = same_shape},
      {.names = "RegexFullMatch", .shape = same_shape},
      {.names = "BitCast", .family = Quantization, .traits = {Magnifying}, .shape = same_shape},
      {.names = "Celu Elu HardSwish LeakyRelu Mish Selu Swish",
       .family = Activation,
       .traits = {Elementwise},
       .shape = same_shape},
      {.names = "Erf HardSigmoid Sigmoid Softsign Tanh",
       .family = Activation,
       .traits = {Elementwise, Bounded},
       .shape = same_shape},
      {.names = "Softplus", .family = Activation, .traits = {Elementwise, Accumulating}, .shape = same_shape},
      {.names = "Gelu",
       .family = Activation,
       .traits = {Elementwise},
       .shape = same_shape,
       .choices = {{"approximate", "none tanh"}}},
      {.names = "RandomNormalLike",
       .family = Normalization,
       .traits = {Elementwise, Random},
       .shape = same_shape},
  };
}

}  // namespace onnx_lsp
