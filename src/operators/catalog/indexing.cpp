// Operators that pick elements, by index or by their data.

#include <algorithm>

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

void gather(NodeFacts& node) {
  node.set_shape(0, gather_shape(node, node.integer("axis")));
  const int axis = node.axis(node.integer("axis"), node.rank(0));
  const Dim size = node.dim(0, axis);
  require_indices_below(node, 1, size);
  if (!node.input(1).contents) return;
  const Dims indices = node.contents(1);
  for (const Dim& index : indices) {
    if (at_most(size, index) || below(index, -size))
      node.fail({0, 1}, "the index {} is out of range for axis {} of {}", printable(index.text()), axis,
                node.mention(0));
    if (const auto least = index.integer() ? max(index + 1, -index).integer() : std::nullopt)
      node.assume(size, *least);
    if (index.is_formula()) node.require({.slack = min(size - index - 1, size + index)});
  }
  const Integers index_sizes = small_sizes(node.shape(1)).value_or(Integers());
  move_contents(node, [&](const Integers& index) {
    const auto first = index.begin() + axis;
    const auto last = first + node.rank(1);
    const auto chosen = floor_mod(indices[flat_position({first, last}, index_sizes)], size).integer();
    Place place{chosen ? 0 : -1, {index.begin(), first}};
    place.index.push_back(chosen.value_or(0));
    place.index.insert(place.index.end(), last, index.end());
    return place;
  });
}

void gather_elements(NodeFacts& node) {
  node.copy_shape(0, 1);
  const int axis = node.axis(node.integer("axis"), node.rank(0));
  const auto sizes = small_sizes(node.shape(1, node.rank(0), node.rank(0)));
  if (!sizes || !node.input(1).contents) return;
  move_contents(node, [&](const Integers& index) {
    const auto chosen =
        floor_mod((*node.input(1).contents)[flat_position(index, *sizes)], node.dim(0, axis)).integer();
    Place place{chosen ? 0 : -1, index};
    place.index[axis] = chosen.value_or(0);
    return place;
  });
}

void gather_nd(NodeFacts& node) {
  const Dims data = node.shape(0, 1);
  const Dims indices = node.shape(1, 1);
  const std::int64_t batch = node.integer("batch_dims");
  if (batch < 0 || batch >= std::min(node.rank(0), node.rank(1)))
    node.reject("batch_dims", "'batch_dims' must be less than the rank of each input");
  const auto depth = indices.back().integer();
  if (!depth) return;
  if (*depth > node.rank(0) - batch)
    node.fail({0, 1}, "the indices {} address more axes than {} has", node.mention(1), node.mention(0));
  node.set_shape(0, slice_dims(indices, 0, indices.size() - 1) + slice_dims(data, batch + *depth));
}

void scatter_elements(NodeFacts& node) {
  same_shape(node);
  std::ignore = node.axis(node.integer("axis"), node.rank(0));
}

/// Exporters set one element of a shape this way.
void scatter_nd(NodeFacts& node) {
  same_shape(node);
  const bool is_plain = node.text("reduction").empty() || node.text("reduction") == "none";
  if (!node.input(0).contents || node.rank(0) != 1 || !is_plain) return;
  Dims contents = node.contents(0);
  const Integers places = node.integers(1);
  const Dims updates = node.contents(2);
  if (places.size() != updates.size() || contents.empty()) return;
  for (size_t at = 0; at < places.size(); ++at)
    contents[floor_mod(places[at], std::ssize(contents)).integer().value_or(0)] = updates[at];
  node.set_contents(0, std::move(contents));
}

void top_k(NodeFacts& node) {
  Dims shape = node.shape(0);
  Dim& size = shape[node.axis(node.integer("axis"), node.rank(0))];
  const Dim k = node.version() < 10 ? node.integer("k") : node.scalar(1);
  if (below(size, k))
    node.fail({0, 1}, "cannot take the top {} of the {} along that axis of {}", printable(k.text()),
              printable(size.text()), node.mention(0));
  node.assume(size - k, 0);
  size = k;
  node.set_shape(0, shape);
  node.set_shape(1, shape);
}

/// How many elements of an input are not zero, if its contents say.
std::optional<std::int64_t> count_nonzero(const NodeFacts& node, int input, const Dim& among = INT64_MAX) {
  if (!node.input(input).contents) return std::nullopt;
  std::int64_t count = 0;
  std::int64_t seen = 0;
  for (const Dim& each : *node.input(input).contents) {
    if (each != 0 && (!differ(each, 0) || !below(seen, among))) return std::nullopt;
    count += each == 0 ? 0 : 1;
    ++seen;
  }
  return count;
}

void non_zero(NodeFacts& node) {
  const auto count = count_nonzero(node, 0);
  // A scalar has no axes by the spec, and one in runtimes.
  const Dim rank = node.input(0).shape && node.rank(0) > 0 ? node.rank(0) : Dim::unknown(node.input(0).cause);
  node.set_shape(0, {rank, count ? *count : node.new_symbol("num_nonzero")});
  if (!rank.is_known()) throw Undecided();
  if (!count || rank != 1) return;
  Dims places;
  const Dims contents = node.contents(0);
  for (std::int64_t at = 0; at < std::ssize(contents); ++at) {
    if (contents[at] != 0) places.emplace_back(at);
  }
  node.set_contents(0, std::move(places));
}

void compress(NodeFacts& node) {
  const bool is_flat = node.attribute("axis") == nullptr;
  Dims shape = is_flat ? Dims{node.input(0).shape ? product(node.shape(0)) : Dim()} : node.shape(0);
  Dim& size = shape[is_flat ? 0 : node.axis(node.integer("axis"), node.rank(0))];
  const auto count = count_nonzero(node, 1, size);
  size = count ? *count : node.new_symbol("num_selected");
  node.set_shape(0, std::move(shape));
}

/// How many different slices along an axis the contents have, if they are all numbers.
std::optional<std::int64_t> count_unique(const NodeFacts& node, std::optional<int> axis) {
  const auto sizes = small_sizes(node.input(0).shape);
  if (!sizes || !node.input(0).contents || node.contents(0).empty()) return std::nullopt;
  const Dims contents = node.contents(0);
  if (!std::ranges::all_of(contents, [](const Dim& each) { return each.integer().has_value(); }))
    return std::nullopt;
  std::vector<Integers> slices(axis ? (*sizes)[*axis] : contents.size());
  for_each_index(*sizes, [&](const Integers& index) {
    const std::int64_t position = flat_position(index, *sizes);
    slices[axis ? index[*axis] : position].push_back(contents[position].integer().value_or(0));
  });
  std::ranges::sort(slices);
  return std::ranges::unique(slices).begin() - slices.begin();
}

void unique(NodeFacts& node) {
  const auto axis = node.attribute("axis") != nullptr
                        ? std::optional(node.axis(node.integer("axis"), node.rank(0)))
                        : std::nullopt;
  Dims shape = axis ? node.shape(0) : Dims{node.input(0).shape ? product(node.shape(0)) : Dim()};
  Dim& size = shape[axis.value_or(0)];
  node.set_shape(2, {size});
  const auto count = count_unique(node, axis);
  size = count ? *count : node.new_symbol("num_unique", at_most(1, product(shape)) ? 1 : 0);
  node.set_shape(1, {size});
  node.set_shape(3, {size});
  node.set_shape(0, shape);
}

void string_split(NodeFacts& node) {
  node.copy_shape(1, 0);
  node.set_shape(0, node.shape(0) + Dims{node.new_symbol("num_pieces")});
}

void string_normalizer(NodeFacts& node) {
  Dims shape = node.shape(0, 1, 2);
  const auto* stopwords = node.attribute("stopwords");
  shape.back() = stopwords != nullptr && !stopwords->strings().empty() ? node.new_symbol("num_words")
                                                                       : max(shape.back(), 1);
  node.set_shape(0, std::move(shape));
}

void image_decoder(NodeFacts& node) {
  node.set_shape(0, {node.new_symbol("image_height"), node.new_symbol("image_width"),
                     node.text("pixel_format") == "Grayscale" ? 1 : 3});
}

/// Input 1 has an index along `axis` for each of its places, and those places are also the data's.
void check_indices_along_axis(NodeFacts& node) {
  if (!node.input(0).shape) return;
  const int axis = node.axis(node.integer("axis"), node.rank(0));
  require_rank(node, 1, node.rank(0), node.rank(0));
  for (int other = 0; other < node.rank(0); ++other) {
    if (other != axis && below(node.dim(0, other), node.dim(1, other)))
      node.fail({0, 1}, "the indices {} are longer than {} on axis {}", node.mention(1), node.mention(0),
                other);
    if (other != axis) node.require_unless_empty({.slack = node.dim(0, other) - node.dim(1, other)});
  }
  require_indices_below(node, 1, node.dim(0, axis));
  require_elements(node, 1, -node.dim(0, axis), node.dim(0, axis) - 1);
}

void check_scatter_elements(NodeFacts& node) {
  check_indices_along_axis(node);
  require_same_shape(node, 2, 1);
}

/// The last axis of input 1 holds coordinates in the data's axes, after any batch axes.
void check_coordinates(NodeFacts& node) {
  require_rank(node, 0, 1, INT_MAX);
  require_rank(node, 1, 1, INT_MAX);
  const auto& indices = node.input(1).contents;
  const std::int64_t depth = node.dim(1, -1).integer().value_or(0);
  const std::int64_t batch = node.integer("batch_dims");
  if (!indices || depth == 0 || batch < 0 || batch > max_rank) return;
  for (std::int64_t at = 0; at < std::ssize(*indices); ++at) {
    const int axis = static_cast<int>(batch + (at % depth));
    const Dim& index = (*indices)[at];
    if (at_most(node.dim(0, axis), index) || below(index, -node.dim(0, axis)))
      node.fail({0, 1}, "the index {} is out of range for axis {} of {}", printable(index.text()), axis,
                node.mention(0));
  }
}

void check_scatter_nd(NodeFacts& node) {
  check_coordinates(node);
  const auto depth = node.dim(1, -1).integer();
  if (!depth || !node.input(0).shape) return;
  if (*depth > node.rank(0))
    node.fail({0, 1}, "the indices {} address more axes than {} has", node.mention(1), node.mention(0));
  require_shape(node, 2, slice_dims(node.shape(1), 0, node.rank(1) - 1) + slice_dims(node.shape(0), *depth));
}

void check_gather_nd(NodeFacts& node) {
  check_coordinates(node);
  for (int axis = 0; axis < std::min(node.integer("batch_dims"), max_rank); ++axis) {
    // ONNX Runtime takes indices whose batch is a multiple of the data's.
    if (below(node.dim(1, axis), node.dim(0, axis)))
      node.agree(node.dim(0, axis), node.dim(1, axis), 0, 1, "the batch");
  }
}

void check_non_max_suppression(NodeFacts& node) {
  constexpr int coordinates = 4;
  constexpr int iou_threshold = 3;
  require_attribute(node, "center_point_box", 0, 1);
  require_shape(node, 0, {Dim(), Dim(), coordinates});
  require_shape(node, 1, {node.dim(0, 0), Dim(), node.dim(0, 1)});
  const double threshold = first_number(node, iou_threshold).value_or(0);
  if (threshold < 0 || threshold > 1) node.fail({iou_threshold}, "the IoU threshold must be from 0 to 1");
}

}  // namespace

Dims gather_shape(const NodeFacts& node, std::int64_t axis) {
  const Dims data = node.shape(0, 1);
  const int at = node.axis(axis, node.rank(0));
  return slice_dims(data, 0, at) + node.shape(1) + slice_dims(data, at + 1);
}

Operators indexing_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Gather", .family = Movement, .shape = gather},
      {.names = "GatherElements",
       .family = Movement,
       .check = check_indices_along_axis,
       .shape = gather_elements},
      {.names = "GatherND", .family = Movement, .check = check_gather_nd, .shape = gather_nd},
      {.names = "Scatter",
       .family = Movement,
       .check = check_scatter_elements,
       .shape = scatter_elements,
       .successor = "ScatterElements"},
      {.names = "ScatterElements",
       .family = Movement,
       .check = check_scatter_elements,
       .shape = scatter_elements,
       .choices = {{"reduction", "none add mul max min"}}},
      {.names = "ScatterND",
       .family = Movement,
       .check = check_scatter_nd,
       .shape = scatter_nd,
       .choices = {{"reduction", "none add mul max min"}}},
      {.names = "TopK", .family = Reduction, .traits = {Magnifying}, .shape = top_k},
      {.names = "NonZero", .traits = {Magnifying}, .shape = non_zero},
      {.names = "Compress", .shape = compress},
      {.names = "Unique", .traits = {Magnifying}, .shape = unique},
      {.names = "NonMaxSuppression",
       .traits = {Magnifying},
       .check = check_non_max_suppression,
       .shape = [](NodeFacts& node) { node.set_shape(0, {node.new_symbol("num_selected"), 3}); }},
      {.names = "StringSplit", .family = Movement, .shape = string_split},
      {.names = "StringNormalizer",
       .family = Normalization,
       .shape = string_normalizer,
       .choices = {{"case_change_action", "LOWER UPPER NONE"}}},
      {.names = "ImageDecoder", .shape = image_decoder, .choices = {{"pixel_format", "RGB BGR Grayscale"}}},
  };
}

}  // namespace onnx_lsp
