#include "onnx_lsp/operators/steps.h"

#include <algorithm>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An integer that its dtype cannot hold wraps. A size is taken to fit in 32 bits, and in nothing narrower.
Dim fitted(const Dim& value, int dtype) {
  if (dtype == TensorProto::INT64 || dtype == TensorProto::BOOL || !value.is_known()) return value;
  const bool is_signed =
      dtype == TensorProto::INT32 || dtype == TensorProto::INT16 || dtype == TensorProto::INT8;
  const int bits = std::min(bit_width(dtype) - (is_signed ? 1 : 0), 62);
  if (bits < 7) return {};
  const std::int64_t limit = INT64_C(1) << bits;
  if (value.is_formula() && bits >= 31)
    return (is_signed || at_most(0, value)) && !at_most(limit, value) && !below(value, -limit) ? value
                                                                                               : Dim();
  return at_most(is_signed ? -limit : 0, value) && below(value, limit) ? value : Dim();
}

}  // namespace

void set_results(NodeFacts& node, Dims results) {
  for (Dim& each : results) each = fitted(each, node.outputs.front().dtype);
  node.set_contents(0, std::move(results));
}

void set_results(NodeFacts& node, Reals results) {
  for (Real& each : results) each = each.rounded(node.outputs.front().dtype);
  node.set_reals(0, std::move(results));
}

void keep_contents(NodeFacts& node, int input) {
  if (const auto& contents = node.input(input).contents) node.set_contents(0, *contents);
  if (const auto& reals = node.input(input).reals) node.set_reals(0, *reals);
}

void same_shape(NodeFacts& node) { node.copy_shape(0, 0); }

Dims shape_from(const NodeFacts& node, int input) {
  Dims shape = node.contents(input);
  if (std::ranges::any_of(shape, [](const Dim& size) { return below(size, 0); })) {
    node.fail({input}, "{} holds {}, and {} takes no negative size{}", quote(node.node.proto->input(input)),
              dims_text(shape), node.op(), node.op() == "Expand" ? "; a 1 keeps the input's size" : "");
  }
  for (const Dim& size : shape) node.assume(size, 0);
  return shape;
}

Dims slice_dims(const Dims& dims, size_t begin, size_t end) {
  end = std::min(end, dims.size());
  return {dims.begin() + std::min(begin, end), dims.begin() + end};
}

Dims operator+(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<Integers> small_sizes(const std::optional<Dims>& shape) {
  if (!shape || !small_count(*shape)) return std::nullopt;
  Integers sizes;
  for (const Dim& dim : *shape) sizes.push_back(dim.integer().value_or(0));
  return sizes;
}

std::int64_t flat_position(const Integers& index, const Integers& sizes) {
  std::int64_t position = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    position = (position * sizes[axis]) + (sizes[axis] == 1 ? 0 : index[index.size() - sizes.size() + axis]);
  }
  return position;
}

void for_each_index(const Integers& sizes, const std::function<void(const Integers&)>& visit) {
  if (std::ranges::count(sizes, 0) > 0) return;
  for (Integers index(sizes.size());;) {
    visit(index);
    size_t axis = sizes.size();
    while (axis > 0 && ++index[axis - 1] == sizes[axis - 1]) index[--axis] = 0;
    if (axis == 0) return;
  }
}

void move_contents(NodeFacts& node, const std::function<Place(const Integers&)>& source) {
  const auto sizes = small_sizes(node.outputs.front().shape);
  const auto has_contents = [](const Facts* input) {
    return input != nullptr && (input->contents || input->reals);
  };
  if (!sizes || std::ranges::none_of(node.inputs, has_contents)) return;
  std::vector<std::optional<Integers>> input_sizes;
  for (const Facts* input : node.inputs)
    input_sizes.push_back(has_contents(input) ? small_sizes(input->shape) : std::nullopt);
  Dims contents;
  Reals reals;
  bool has_integers = false;
  bool has_reals = false;
  for_each_index(*sizes, [&](const Integers& index) {
    const Place place = source(index);
    contents.emplace_back();
    reals.emplace_back();
    if (place.input < 0) return;
    const auto& from_sizes = input_sizes[place.input];
    if (!from_sizes || from_sizes->size() > place.index.size()) return;
    const Facts& from = node.input(place.input);
    const auto position = static_cast<size_t>(flat_position(place.index, *from_sizes));
    if (from.contents && position < from.contents->size()) contents.back() = (*from.contents)[position];
    if (from.reals && position < from.reals->size()) reals.back() = (*from.reals)[position];
    has_integers |= from.contents != nullptr;
    has_reals |= from.reals != nullptr;
  });
  if (has_integers) node.set_contents(0, std::move(contents));
  if (has_reals) node.set_reals(0, std::move(reals));
}

void copy_dtype(NodeFacts& node, int input) {
  for (int output = 0; output < node.output_count(); ++output)
    node.set_dtype(output, node.input(input).dtype);
}

void like_input(NodeFacts& node) {
  copy_dtype(node, 0);
  for (int output = 0; output < node.output_count(); ++output) node.copy_shape(output, 0);
}

Dim attribute_dim(const NodeFacts& node, std::string_view name) {
  return node.attribute(name) != nullptr ? node.positive(name) : Dim();
}

Dims with_last(Dims shape, const Dim& size) {
  shape.back() = size;
  return shape;
}

}  // namespace onnx_lsp
