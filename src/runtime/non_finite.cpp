#include "onnx_lsp/runtime/non_finite.h"

#include <onnx/defs/schema.h>

#include <cmath>

#include "onnx_lsp/runtime/observing.h"

namespace onnx_lsp {
namespace {

using Shape = std::vector<std::int64_t>;

/// Calls `visit` with each position in a tensor of the shape `whole`, and the position that broadcasts to it
/// in one of the shape `part`.
template <class Visit>
void for_each_broadcast(const Shape& whole, const Shape& part, const Visit& visit) {
  Shape strides(whole.size());
  std::int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const std::int64_t size = part[part.size() - back];
    strides[whole.size() - back] = size == 1 ? 0 : stride;
    stride *= size;
  }
  Shape index(whole.size());
  std::int64_t place = 0;
  for (std::int64_t at = 0, count = TensorView{.shape = whole}.count(); at < count; ++at) {
    visit(at, place);
    for (size_t axis = whole.size(); axis-- > 0;) {
      place += strides[axis];
      if (++index[axis] < whole[axis]) break;
      place -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

bool broadcasts_to(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                    [](std::int64_t size, std::int64_t full) { return size == 1 || size == full; });
}

/// How the elements of an input go into a result.
struct Reach {
  /// The input's shape, with a 1 for each axis along which the node mixes the elements.
  Shape mixed;
  /// The same elements in a shape that broadcasts to the result's.
  Shape placed;
};

/// Gives the axes that a reduction folds, or all of them if they are not known.
std::vector<bool> reduced_axes(const Snapshot& snapshot, const Node& node, std::int64_t rank) {
  Dims axes;
  if (const auto* given = find_attribute(node.proto->attribute(), "axes"))
    axes.assign(given->ints().begin(), given->ints().end());
  if (node.inputs.size() > 1 && node.inputs[1] != nullptr && snapshot.facts(*node.inputs[1]).contents)
    axes = *snapshot.facts(*node.inputs[1]).contents;
  std::vector<bool> is_reduced(rank, axes.empty());
  for (const Dim& each : axes) {
    const std::int64_t axis = each.integer().value_or(rank);
    if (axis < -rank || axis >= rank) return std::vector<bool>(rank, true);
    is_reduced[(axis + rank) % rank] = true;
  }
  return is_reduced;
}

Reach reach_of(const Snapshot& snapshot, const Node& node, size_t input, const Shape& shape,
               const Shape& result) {
  const auto rank = std::ssize(shape);
  const std::string& op = node.proto->op_type();
  const auto integer = [&](std::string_view name, std::int64_t otherwise) {
    const auto* given = find_attribute(node.proto->attribute(), name);
    return given == nullptr ? otherwise : given->has_i() ? given->i() : INT_MIN;
  };
  const auto from_start = [&](std::int64_t axis) { return axis < 0 ? axis + rank : axis; };
  const auto mixing = [&](const auto& is_mixed) {
    Shape mixed = shape;
    for (std::int64_t axis = 0; axis < rank; ++axis) mixed[axis] = is_mixed(axis) ? 1 : shape[axis];
    return Reach{mixed, mixed};
  };
  const auto along = [&](std::int64_t given) {
    const std::int64_t own = from_start(given);
    return mixing([&](std::int64_t axis) { return axis == own || own < 0 || own >= rank; });
  };
  const auto from = [&](std::int64_t first) {
    return mixing([&](std::int64_t axis) { return axis >= from_start(first); });
  };
  if (node.schema == nullptr) return {};
  if (has_trait(&node, Trait::Elementwise) || op == "CastLike") return {shape, shape};
  // A product with a vector drops an axis, so that the others no longer line up.
  const auto is_matrix = [&](const Value* each) {
    return each != nullptr && snapshot.facts(*each).shape.value_or(Dims()).size() > 1;
  };
  if (op == "MatMul" && std::ranges::all_of(node.inputs, is_matrix)) return along(input == 0 ? -1 : -2);
  if (op == "Gemm" && input == 2) return {shape, shape};
  if (op == "Gemm" && rank == 2) {
    const bool is_transposed = integer(input == 0 ? "transA" : "transB", 0) != 0;
    Reach reach = along((input == 0) != is_transposed ? 1 : 0);
    if (is_transposed) std::ranges::reverse(reach.placed);
    return reach;
  }
  if (input > 0) return {};
  if (op == "Softmax" || op == "LogSoftmax") {
    constexpr int one_axis_since = 13;
    return node.schema->SinceVersion() >= one_axis_since ? along(integer("axis", -1))
                                                         : from(integer("axis", 1));
  }
  if (op == "LayerNormalization" || op == "RMSNormalization") return from(integer("axis", -1));
  // In training, a BatchNormalization mixes the samples.
  if (has_trait(&node, Trait::PerSample) && op != "BatchNormalization" && shape.size() == result.size())
    return from(1);
  if (op.starts_with("Reduce") || op == "CumSum" || op == "CumProd") {
    const std::vector<bool> is_reduced = reduced_axes(snapshot, node, rank);
    Reach reach = mixing([&](std::int64_t axis) { return is_reduced[axis]; });
    for (std::int64_t axis = rank - 1; axis >= 0 && result.size() < shape.size(); --axis) {
      if (is_reduced[axis]) reach.placed.erase(reach.placed.begin() + axis);
    }
    return reach;
  }
  return {};
}

/// Unmarks the elements of a result that a marked element of an input goes into.
void explain(const std::vector<bool>& given, const Shape& shape, const Reach& reach, const Shape& result,
             std::vector<bool>& made) {
  std::vector<bool> mixed(TensorView{.shape = reach.mixed}.count());
  bool has_any = false;
  for_each_broadcast(shape, reach.mixed, [&](std::int64_t at, std::int64_t place) {
    if (given[at]) has_any = mixed[place] = true;
  });
  if (!has_any) return;
  for_each_broadcast(result, reach.placed, [&](std::int64_t at, std::int64_t place) {
    if (mixed[place]) made[at] = false;
  });
}

}  // namespace

NonFinite::NonFinite(const TensorView& tensor)
    : shape(tensor.shape.begin(), tensor.shape.end()), is_nan(tensor.count()), is_non_finite(tensor.count()) {
  constexpr std::int64_t block_size = 1024;
  std::vector<double> numbers;
  for (std::int64_t first = 0; first < std::ssize(is_nan); first += block_size) {
    numbers.resize(std::min(block_size, std::ssize(is_nan) - first));
    read_numbers(tensor, first, {}, numbers);
    for (size_t at = 0; at < numbers.size(); ++at) {
      if (std::isfinite(numbers[at])) continue;
      is_non_finite[first + at] = true;
      is_nan[first + at] = std::isnan(numbers[at]);
    }
  }
}

NewNonFinite find_new_non_finite(const Snapshot& snapshot, const Node& node, const NonFinite& result,
                                 std::span<const NonFinite* const> inputs) {
  std::vector<bool> nans = result.is_nan;
  std::vector<bool> others = result.is_non_finite;
  const bool has_nan = std::find(nans.begin(), nans.end(), true) != nans.end();
  for (size_t position = 0; position < inputs.size(); ++position) {
    const NonFinite* input = inputs[position];
    if (input == nullptr) continue;
    Reach reach = reach_of(snapshot, node, position, input->shape, result.shape);
    if (!broadcasts_to(reach.placed, result.shape)) reach = {};
    if (has_nan) explain(input->is_nan, input->shape, reach, result.shape, nans);
    explain(input->is_non_finite, input->shape, reach, result.shape, others);
  }
  NewNonFinite found;
  for (size_t at = 0; at < others.size(); ++at) {
    found.nans += nans[at] ? 1 : 0;
    found.infinities += others[at] && !result.is_nan[at] ? 1 : 0;
  }
  return found;
}

}  // namespace onnx_lsp
