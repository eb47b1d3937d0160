// Has a node compute in another dtype, where the numbers are known to fit.

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/rewrite/precision/casts.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/rewrite/repair/repair.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/shapes/schema_checks.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;

/// No axis is taken to be as long as this, which no target of a table could index.
constexpr double longest_axis = 0x1p30;
constexpr std::uint64_t largest_constant_read = 1 << 20;
/// A value's bounds are followed back through no more nodes than this.
constexpr int most_bounds_steps = 64;
/// These give only elements of their inputs, or what comparing those tells.
constexpr std::string_view choosing_operators =
    "ArgMax ArgMin Clip Compress Concat DepthToSpace Equal Expand Flatten Gather GatherElements GatherND "
    "Greater GreaterOrEqual Identity Less LessOrEqual Max MaxPool Min NonZero Pad ReduceMax ReduceMin "
    "Reshape Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where";

/// The least and the greatest that an integer can be.
struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  [[nodiscard]] bool is_within(const Bounds& other) const { return low >= other.low && high <= other.high; }
};

/// Gives the span of the integers that a dtype holds exactly.
Bounds bounds_of_dtype(int dtype) {
  if (dtype == T::BOOL) return {0, 1};
  if (dtype == T::FLOAT) return {-0x1p24, 0x1p24};
  if (!is_integer(dtype)) return {};
  const double count = std::ldexp(1.0, bit_width(dtype));
  return real_at("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", dtype, 0) < 0 ? Bounds{-count / 2, (count / 2) - 1}
                                                                   : Bounds{0, count - 1};
}

/// Whether every number of one dtype is one of another too.
bool holds_all(int wide, int narrow) {
  if (is_float(narrow)) return wide == narrow || (wide == T::FLOAT && is_narrow_float(narrow));
  return (wide == T::FLOAT || is_integer(wide)) && narrow != T::STRING &&
         bounds_of_dtype(narrow).is_within(bounds_of_dtype(wide));
}

class BoundsFinder {
 public:
  explicit BoundsFinder(const Draft& draft) : draft_(draft) {}

  Bounds of(const Value* value) {
    const Bounds possible = bounds_of_dtype(draft_.facts(value).dtype);
    const Bounds found = value != nullptr && ++steps_ <= most_bounds_steps ? unwrapped(*value) : possible;
    return found.is_within(possible) ? found : possible;
  }

  /// Gives the bounds that a value would have if no node's result wrapped around.
  Bounds unwrapped(const Value& value) {
    if (const auto stored = draft_.constant(&value, largest_constant_read)) {
      const Observed seen = observe(TensorView::of(*stored));
      return {seen.least, seen.greatest};
    }
    const Node* node = value.producer;
    if (node == nullptr) return {};
    if (is_op(node, "ArgMax ArgMin NonZero Shape") || (is_op(node, "TopK") && value.position == 1))
      return {0, longest_axis};
    if (is_op(node, "Cast"))
      return is_float(draft_.facts(node->inputs[0]).dtype) ? Bounds() : of(node->inputs[0]);
    if (is_op(node, "Add Sub Mul")) {
      const Bounds a = of(node->inputs[0]);
      const Bounds b = of(node->inputs[1]);
      if (is_op(node, "Add")) return {a.low + b.low, a.high + b.high};
      if (is_op(node, "Sub")) return {a.low - b.high, a.high - b.low};
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    if (is_op(node, "Range")) return joined(std::span(node->inputs).first(2));
    if (is_op(node, "Concat Max Min")) return joined(node->inputs);
    if (is_op(node, "Where")) return joined(std::span(node->inputs).subspan(1));
    return is_op(node, choosing_operators) && !is_op(node, "Clip Pad Trilu") && value.position == 0
               ? of(node->inputs[0])
               : Bounds();
  }

 private:
  Bounds joined(std::span<const Value* const> values) {
    Bounds all{HUGE_VAL, -HUGE_VAL};
    for (const Value* each : values) {
      const Bounds own = of(each);
      all = {std::min(all.low, own.low), std::max(all.high, own.high)};
    }
    return all;
  }

  const Draft& draft_;
  int steps_ = 0;
};

/// Whether a node gives the same numbers when some of its values have the dtype `to` in the place of `from`.
bool keeps_numbers(const Draft& draft, const Node& node, const std::vector<const Value*>& values, int from,
                   int to) {
  // A float that is computed more exactly is rounded again by the cast after the node.
  if (is_float(from)) return holds_all(to, from) && !is_of_family(node, Family::Quantization);
  const Bounds room = bounds_of_dtype(to);
  const auto fits = [&](const Value* each) {
    // An index that is in range is below the length of an axis.
    if (each->producer != &node)
      return (is_op(&node, "Gather GatherElements ScatterElements") && each == node.inputs[1] &&
              each != node.inputs[0] && to == T::INT32) ||
             BoundsFinder(draft).of(each).is_within(room);
    // Targets differ in whether a cast back wraps around as the node would have.
    const Bounds made = BoundsFinder(draft).unwrapped(*each);
    return is_op(&node, choosing_operators) ||
           (made.is_within(room) && made.is_within(bounds_of_dtype(from)));
  };
  const bool has_result =
      std::ranges::any_of(values, [&](const Value* each) { return each->producer == &node; });
  return (is_op(&node, choosing_operators) || (has_result && is_op(&node, "Add Mul Range Sub"))) &&
         std::ranges::all_of(values, fits);
}

}  // namespace

std::vector<int> other_dtypes(int dtype) {
  if (is_float(dtype)) return is_narrow_float(dtype) ? std::vector<int>{T::FLOAT} : std::vector<int>();
  std::vector<int> others{T::INT32, T::FLOAT, T::INT64};
  std::erase(others, dtype);
  return is_integer(dtype) || dtype == T::BOOL ? others : std::vector<int>();
}

bool compute_in(Draft& draft, const Node& node, int from, int to) {
  if (!is_understood(node) || !node.bodies.empty()) return false;
  const auto changes = [&](const Value* value, const onnx::OpSchema::FormalParameter& formal) {
    return draft.facts(value).kind == Kind::Tensor && draft.facts(value).dtype == from &&
           takes_tensors_of(formal, to);
  };
  std::vector<size_t> inputs;
  std::vector<const Value*> values;
  std::set<std::string_view> types;
  for (size_t at = 0; at < node.inputs.size(); ++at) {
    const auto& formal = *parameter_at(node.schema->inputs(), at);
    if (!changes(node.inputs[at], formal)) continue;
    inputs.push_back(at);
    values.push_back(node.inputs[at]);
    types.insert(formal.GetTypeStr());
  }
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (node.outputs[at] != nullptr && types.contains(parameter_at(node.schema->outputs(), at)->GetTypeStr()))
      values.push_back(node.outputs[at]);
  }
  if (inputs.empty() || !keeps_numbers(draft, node, values, from, to)) return false;
  for (const size_t at : inputs) {
    const auto stored = draft.constant(node.inputs[at], largest_constant_read);
    stored ? draft.change(node).set_input(
                 static_cast<int>(at),
                 draft.add_constant(std::string(node.inputs[at]->name), converted(*stored, to)))
           : cast_input(draft, node, at, to);
  }
  for (const Value* result : std::span(values).subspan(inputs.size())) cast_result(draft, *result, from);
  return draft.count(
      fmt::format("nodes computed in {} in the place of {}", dtype_name(to), dtype_name(from)));
}

void shorten_casts(Draft& draft) {
  for (const Node& node : draft.index().nodes()) {
    const Node* before = is_op(&node, "Cast") ? node.inputs[0]->producer : nullptr;
    if (!is_op(before, "Cast")) continue;
    const Value& source = *before->inputs[0];
    const int first = draft.facts(&source).dtype;
    const int middle = draft.facts(node.inputs[0]).dtype;
    const int last = draft.facts(result_of(node)).dtype;
    // A float is cast to an integer in other ways than an integer is.
    const bool keeps_kind = is_float(first) == is_float(middle) || first == last;
    if (first == 0 || !keeps_kind ||
        !(holds_all(middle, first) || (is_integer(first) && is_integer(middle) &&
                                       BoundsFinder(draft).of(&source).is_within(bounds_of_dtype(middle)))))
      continue;
    draft.try_rule(node, [&] {
      if (first == last) return draft.bypass(node, source);
      draft.change(node).set_input(0, draft.name_of(source));
      return true;
    });
  }
  draft.commit();
}

}  // namespace onnx_lsp
