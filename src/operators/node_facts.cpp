#include "onnx_lsp/operators/node_facts.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The size that two broadcast to, given that they can.
Dim broadcast_size(const Dim& a, const Dim& b) {
  if (at_most(2, a) || at_most(2, b)) {
    return at_most(2, a) && (!at_most(2, b) || complexity(a) <= complexity(b)) ? a : b;
  }
  if (a == 0 || b == 0) return 0;
  if (equal(a, b)) return complexity(a) <= complexity(b) ? a : b;
  // 0 and 1 broadcast to 0, so the larger is the answer only where neither is 0 without the other.
  const auto is_zero_only_with = [](const Dim& x, const Dim& y) { return at_most(min(y, 1), x); };
  if (is_zero_only_with(a, b) && is_zero_only_with(b, a)) return max(a, b);
  return max(a, b) * min(min(a, b), 1);
}

/// A formula whose highest term is positive is not worth a proof, since it grows past 0.
bool is_negative(const Dim& size) {
  return (!size.is_formula() || size.sum()->terms.front().coefficient < 0) && below(size, 0);
}

}  // namespace

std::optional<std::int64_t> small_count(const Dims& shape) {
  const auto is_small = [](const Dim& dim) {
    return dim.integer() && at_most(0, dim) && at_most(dim, most_contents);
  };
  const auto count = std::ranges::all_of(shape, is_small) ? product(shape).integer() : std::nullopt;
  return count && *count <= most_contents ? count : std::nullopt;
}

Dims unknown_dims(std::int64_t rank, const Node* cause) {
  if (rank > max_rank) throw PastMaxRank();
  if (rank < 0) throw Unknowable();
  return Dims(rank, Dim::unknown(cause));
}

int NodeFacts::version() const { return schema.SinceVersion(); }

bool NodeFacts::is_empty(int input) const {
  const auto& shape = this->input(input).shape;
  return shape && std::ranges::count(*shape, 0) > 0;
}

const Facts& NodeFacts::input(int input) const {
  static const Facts nothing;
  return has(input) ? *inputs[input] : nothing;
}

const Dims& NodeFacts::shape(int input) const {
  const auto& shape = this->input(input).shape;
  if (!shape) throw Unknowable();
  return *shape;
}

Dims NodeFacts::shape(int input, int least, int most) const {
  if (!this->input(input).shape && least == most) return unknown_dims(least, this->input(input).cause);
  const int found = rank(input);
  if (found >= least && found <= most) return shape(input);
  const auto wanted = least == most     ? std::to_string(least)
                      : most == INT_MAX ? fmt::format("{} or more", least)
                                        : fmt::format("{} to {}", least, most);
  throw Fault(codes::rank_mismatch,
              fmt::format("{} has rank {}, and {} needs rank {} there", mention(input), found, op(), wanted),
              {input});
}

Dim NodeFacts::dim(int input, int axis) const {
  const Facts& facts = this->input(input);
  if (!facts.shape) return Dim::unknown(facts.cause);
  if (axis < 0) axis += rank(input);
  return axis >= 0 && axis < rank(input) ? (*facts.shape)[axis] : Dim();
}

Dims NodeFacts::contents(int input) const {
  if (const auto& known = this->input(input).contents) return *known;
  const auto count = small_count(shape(input));
  if (!count) throw Unknowable();
  if (!this->input(input).reals) return Dims(*count);
  Dims whole;
  for (const Real& real : *this->input(input).reals) whole.push_back(real.truncated());
  return whole;
}

Reals NodeFacts::reals(int input) const {
  if (const auto& known = this->input(input).reals) return *known;
  Reals reals;
  for (const Dim& whole : contents(input)) reals.push_back(Real::of(whole));
  return reals;
}

Dim NodeFacts::scalar(int input) const {
  const Facts& facts = this->input(input);
  if (!facts.contents && !facts.reals) return Dim::unknown(facts.cause);
  const Dims all = contents(input);
  return all.size() == 1 ? all.front() : Dim();
}

Integers NodeFacts::integers(int input) const {
  Integers values;
  for (const Dim& each : contents(input)) {
    const auto value = each.integer();
    if (!value) throw Unknowable();
    values.push_back(*value);
  }
  return values;
}

const AttributeProto* NodeFacts::attribute(std::string_view name) const {
  for (const auto& [key, attribute] : attributes) {
    if (key == name) return attribute;
  }
  for (const auto& [key, declared] : schema.attributes()) {
    if (key == name && declared.default_value.has_name()) return &declared.default_value;
  }
  return nullptr;
}

std::int64_t NodeFacts::integer(std::string_view name, std::int64_t otherwise) const {
  const auto* found = attribute(name);
  return found != nullptr ? found->i() : otherwise;
}

std::string_view NodeFacts::text(std::string_view name) const {
  const auto* found = attribute(name);
  return found != nullptr ? std::string_view(found->s()) : "";
}

Integers NodeFacts::integers(std::string_view name) const {
  const auto* found = attribute(name);
  return found != nullptr ? Integers(found->ints().begin(), found->ints().end()) : Integers();
}

Integers NodeFacts::integers(std::string_view name, size_t count, std::int64_t otherwise,
                             std::int64_t least) const {
  Integers values = integers(name);
  if (values.empty()) return Integers(count, otherwise);
  if (values.size() != count)
    reject(name, "'{}' has {}, and needs {} here", name, count_of(values.size(), "element"), count);
  if (std::ranges::min(values) < least) reject(name, "each of '{}' must be at least {}", name, least);
  if (std::ranges::max(values) > INT_MAX) reject(name, "'{}' is out of range", name);
  return values;
}

std::int64_t NodeFacts::positive(std::string_view name, std::int64_t otherwise) const {
  const std::int64_t value = integer(name, otherwise);
  if (value < 1) reject(name, "'{}' must be at least 1", name);
  if (value > INT_MAX) reject(name, "'{}' is out of range", name);
  return value;
}

std::optional<Dims> NodeFacts::list(std::string_view name, int input) const {
  if (const auto* found = attribute(name)) return Dims(found->ints().begin(), found->ints().end());
  return has(input) ? std::optional(contents(input)) : std::nullopt;
}

const Scope& NodeFacts::body(std::string_view name) const {
  const auto found = std::ranges::find(
      node.bodies, name, [](const Scope* body) { return std::string_view(body->attribute->name()); });
  if (found == node.bodies.end()) throw Unknowable();
  return **found;
}

int NodeFacts::axis(std::int64_t axis, int rank, std::string_view attribute) const {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  const auto range =
      rank == 0 ? "a scalar has no axes" : fmt::format("it must be from {} to {}", -rank, rank - 1);
  throw Fault(codes::axis_range, fmt::format("axis {} is out of range for {}: {}", axis, mention(0), range),
              {}, attribute);
}

std::vector<int> NodeFacts::axes(const Dims& axes, int rank) const {
  std::vector<int> found;
  for (const Dim& each : axes) {
    const auto given = each.integer();
    if (!given) throw Unknowable();
    found.push_back(axis(*given, rank, "axes"));
  }
  return found;
}

Dim NodeFacts::agree(const Dim& a, const Dim& b, int first, int second, std::string_view what) const {
  if (a == b) return a;
  if (differ(a, b)) {
    if (first == second)
      fail({first}, "{} of {} must be {}, not {}", what, mention(first), printable(b.text()),
           printable(a.text()));
    fail({first, second}, "{} and {} do not agree on {}: {} and {}", mention(first), mention(second), what,
         printable(a.text()), printable(b.text()));
  }
  require({.zeros = {a - b}});
  const bool a_is_simpler = complexity(a) <= complexity(b);
  const Dim& simpler = a_is_simpler ? a : b;
  if (const auto size = simpler.integer()) evaluator.pin(node, a_is_simpler ? b : a, *size, false);
  return simpler;
}

Dims NodeFacts::broadcast(const Dims& a, const Dims& b, int first, int second) const {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    Dim& size = result[result.size() - back];
    if (x == y || x == 1 || y == 1) {
      size = x == 1 ? y : x;
      continue;
    }
    if (differ(x, y) && differ(x, 1) && differ(y, 1)) {
      fail({first, second}, "cannot broadcast {} with {}", dims_text(a), dims_text(b));
    }
    if (evaluator.gathers_conditions()) require({.zeros = {x - y, x - 1, y - 1}});
    size = broadcast_size(x, y);
    if (const auto fixed = size.integer()) evaluator.pin(node, x.is_formula() ? x : y, *fixed, true);
  }
  return result;
}

void NodeFacts::assume(const Dim& dim, std::int64_t least) const {
  require({.slack = dim - least});
  if (evaluator.is_certain()) evaluator.assume(dim, least);
}

Dims NodeFacts::possible_zeros() const {
  Dims found;
  for (const Facts* each : inputs) {
    if (each == nullptr) continue;
    std::ranges::copy_if(each->shape.value_or(Dims(1)), std::back_inserter(found),
                         [](const Dim& size) { return !at_most(1, size); });
  }
  return found;
}

void NodeFacts::require_unless_empty(Condition condition) const {
  if (!evaluator.gathers_conditions()) return;
  // The test for emptiness comes first, since the condition may divide by one of those sizes.
  const Dims empty = possible_zeros();
  condition.zeros.insert(condition.zeros.begin(), empty.begin(), empty.end());
  require(condition);
}

std::string NodeFacts::mention(int input) const {
  const auto& shape = this->input(input).shape;
  const auto name = input < node.proto->input_size() ? quote(node.proto->input(input)) : "its input";
  return shape ? name + " " + dims_text(*shape) : name;
}

void NodeFacts::set(int output, Facts facts) {
  if (output < output_count()) outputs[output] = std::move(facts);
}

void NodeFacts::set_dtype(int output, int dtype) {
  if (output >= output_count() || dtype_name(dtype) == "?") return;
  outputs[output].kind = Kind::Tensor;
  outputs[output].dtype = dtype;
}

void NodeFacts::set_shape(int output, Dims shape) {
  if (output >= output_count()) return;
  if (std::ssize(shape) > max_rank) return evaluator.reach(node, Limit::Rank);
  if (std::ranges::any_of(shape, is_negative)) {
    fail({0}, "{} would have the shape {}, with a negative size", op(), dims_text(shape));
  }
  for (const Dim& size : shape) {
    if (size.is_formula()) require({.slack = size});
  }
  outputs[output].kind = Kind::Tensor;
  outputs[output].shape = std::move(shape);
}

void NodeFacts::copy_shape(int output, int input) {
  if (const auto& shape = this->input(input).shape) set_shape(output, *shape);
}

void NodeFacts::set_contents(int output, Dims contents) {
  if (output >= output_count()) return;
  Facts& facts = outputs[output];
  if (facts.shape && small_count(*facts.shape) == std::ssize(contents))
    facts.contents = std::make_shared<Dims>(std::move(contents));
}

void NodeFacts::set_reals(int output, Reals reals) {
  if (output >= output_count()) return;
  Facts& facts = outputs[output];
  if (facts.shape && small_count(*facts.shape) == std::ssize(reals))
    facts.reals = std::make_shared<Reals>(std::move(reals));
}

}  // namespace onnx_lsp
