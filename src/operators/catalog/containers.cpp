// Sequences and optionals.

#include <algorithm>
#include <numeric>

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

Facts contained_in(const Facts& container) {
  return container.element ? *container.element : Facts{.cause = container.cause};
}

/// The index that a position names in a sequence whose items are known. `past_end` allows one more.
std::optional<std::int64_t> item_index(const NodeFacts& node, const Dim& position, bool past_end = false) {
  const auto at = position.integer();
  if (!node.input(0).items || !at) return std::nullopt;
  const std::int64_t length = std::ssize(*node.input(0).items);
  if (*at < -length || *at > length - (past_end ? 0 : 1))
    node.fail({0}, "the position {} is out of range for {}, which has {}", *at, node.mention(0), length);
  return *at < 0 ? *at + length : *at;
}

void sequence_empty(NodeFacts& node) {
  node.set(0, Facts::sequence({}, Facts::tensor(static_cast<int>(node.integer("dtype", 1)))));
}

void sequence_construct(NodeFacts& node) {
  std::vector<Facts> items;
  items.reserve(node.input_count());
  for (int input = 0; input < node.input_count(); ++input) items.push_back(node.input(input));
  node.set(0, Facts::sequence(std::move(items), {}));
}

void sequence_insert(NodeFacts& node) {
  const Facts& sequence = node.input(0);
  const auto at = item_index(node, node.has(2) ? node.scalar(2) : sequence.length, true);
  if (at && std::ssize(*sequence.items) < most_copied_items) {
    std::vector<Facts> items = *sequence.items;
    items.insert(items.begin() + *at, node.input(1));
    return node.set(0, Facts::sequence(std::move(items), {}));
  }
  Facts joined = join(sequence, Facts::container(Kind::Sequence, node.input(1), 1));
  node.set(0, Facts::container(Kind::Sequence, contained_in(joined), sequence.length + 1));
}

void sequence_erase(NodeFacts& node) {
  const Facts& sequence = node.input(0);
  const auto at = item_index(node, node.has(1) ? node.scalar(1) : -1);
  if (!at || std::ssize(*sequence.items) > most_copied_items)
    return node.set(0, Facts::container(Kind::Sequence, contained_in(sequence), sequence.length - 1));
  std::vector<Facts> items = *sequence.items;
  items.erase(items.begin() + *at);
  node.set(0, Facts::sequence(std::move(items), contained_in(sequence)));
}

void sequence_at(NodeFacts& node) {
  const auto at = item_index(node, node.scalar(1));
  node.set(0, at ? (*node.input(0).items)[*at] : contained_in(node.input(0)));
}

void sequence_length(NodeFacts& node) {
  node.set_shape(0, {});
  node.set_contents(0, {node.input(0).length});
}

void split_to_sequence(NodeFacts& node) {
  const int dtype = node.input(0).dtype;
  node.set(0, Facts::container(Kind::Sequence, Facts::tensor(dtype)));
  const int axis = node.axis(node.integer("axis"), node.rank(0));
  const Dim size = node.dim(0, axis);
  if (node.integer("keepdims") == 0 && node.has(1) && !node.input(1).shape) throw Undecided();
  // The spec ignores `keepdims` beside any `split`, but ONNX Runtime heeds it beside a scalar, and exporters
  // have relied on that.
  const bool drops_axis = node.integer("keepdims") == 0 && (!node.has(1) || node.rank(1) == 0);
  // With a scalar `split`, ONNX Runtime fails on a piece that is longer than 1, and a runtime that follows
  // the spec keeps the axis.
  if (drops_axis && node.has(1) && below(1, node.scalar(1))) throw Undecided();
  const auto item = [&](const Dim& length) {
    Dims shape = node.shape(0);
    shape[axis] = length;
    if (drops_axis) shape.erase(shape.begin() + axis);
    return Facts::tensor(dtype, std::move(shape));
  };
  node.set(0, Facts::container(Kind::Sequence, item({})));
  Dims lengths;
  if (node.has(1) && node.rank(1) > 0) {
    lengths = shape_from(node, 1);
    node.agree(size, std::accumulate(lengths.begin(), lengths.end(), Dim(0)), 0, 1, "the size to split");
  } else {
    const Dim chunk = node.has(1) ? node.scalar(1) : 1;
    if (below(chunk, 1)) node.fail({1}, "the size of each piece must be at least 1");
    const Dim count = ceil_div(size, chunk);
    if (!small_count({count}))
      return node.set(0, Facts::container(Kind::Sequence,
                                          item(chunk == 1 || exact_div(size, chunk) ? chunk : Dim()), count));
    for (std::int64_t at = 0; below(at, count); ++at)
      lengths.push_back(below(at + 1, count) ? chunk : size - chunk * at);
  }
  std::vector<Facts> items;
  std::ranges::transform(lengths, std::back_inserter(items), item);
  node.set(0, Facts::sequence(std::move(items), item({})));
}

/// The pieces of a SplitToSequence join along another axis only if the last is as long as the others.
void require_even_pieces(const NodeFacts& node, std::optional<int> joined_axis) {
  const Node* split = node.node.inputs[0] != nullptr ? node.node.inputs[0]->producer : nullptr;
  if (!node.evaluator.gathers_conditions() || split == nullptr || split->schema == nullptr ||
      split->proto->op_type() != "SplitToSequence" || split->inputs.size() != 2 ||
      std::ranges::count(split->inputs, nullptr) > 0)
    return;
  const Facts& whole = node.evaluator.facts_behind(*split->inputs[0]);
  const Facts& chunk = node.evaluator.facts_behind(*split->inputs[1]);
  const auto* given = find_attribute(split->proto->attribute(), "axis");
  if (!whole.shape || !chunk.contents || chunk.shape != Dims() || (given != nullptr && !given->has_i()))
    return;
  const auto axis = floor_mod(given != nullptr ? given->i() : 0, std::ssize(*whole.shape)).integer();
  if (!axis || axis == joined_axis) return;
  const Dim& size = (*whole.shape)[*axis];
  Condition even{.zeros = *whole.shape, .slack = chunk.contents->front() - size};
  even.zeros.push_back(floor_mod(size, chunk.contents->front()));
  node.require(even);
}

void concat_from_sequence(NodeFacts& node) {
  const Facts& sequence = node.input(0);
  const Facts element = contained_in(sequence);
  node.set_dtype(0, element.dtype);
  if (!element.shape) return;
  Dims shape = *element.shape;
  const bool stacks = node.integer("new_axis") != 0;
  const int axis = node.axis(node.integer("axis"), static_cast<int>(shape.size()) + (stacks ? 1 : 0));
  node.require({.slack = sequence.length - 1});
  require_even_pieces(node, stacks ? std::nullopt : std::optional(axis));
  if (stacks) shape.insert(shape.begin() + axis, 1);
  shape[axis] = shape[axis] * sequence.length;
  if (sequence.items && !stacks) {
    shape[axis] = 0;
    for (const Facts& item : *sequence.items)
      shape[axis] = shape[axis] + (item.shape ? (*item.shape)[axis] : Dim());
  }
  node.set_shape(0, std::move(shape));
}

void optional(NodeFacts& node) {
  if (node.has(0)) return node.set(0, Facts::container(Kind::Optional, node.input(0), 1));
  const auto* type = node.attribute("type");
  if (type != nullptr)
    node.set(0, Facts::container(Kind::Optional,
                                 facts_of(type->tp(), [](const std::string&) { return Dim(); }), 0));
}

void optional_has_element(NodeFacts& node) {
  const Facts& input = node.input(0);
  node.set_shape(0, {});
  node.set_contents(0, {!node.has(0)                                                  ? 0
                        : input.kind == Kind::Optional || input.kind == Kind::Unknown ? input.length
                                                                                      : 1});
}

void optional_get_element(NodeFacts& node) {
  node.set(0, node.input(0).kind == Kind::Optional ? contained_in(node.input(0)) : node.input(0));
}

}  // namespace

Operators containers_operators() {
  using enum Family;
  return {
      {.names = "SequenceEmpty", .shape = sequence_empty},
      {.names = "SequenceConstruct", .shape = sequence_construct},
      {.names = "SequenceInsert", .shape = sequence_insert},
      {.names = "SequenceErase", .shape = sequence_erase},
      {.names = "SequenceAt", .shape = sequence_at},
      {.names = "SequenceLength", .shape = sequence_length},
      {.names = "SplitToSequence", .family = Movement, .shape = split_to_sequence},
      {.names = "ConcatFromSequence", .family = Movement, .shape = concat_from_sequence},
      {.names = "Optional", .shape = optional},
      {.names = "OptionalHasElement", .shape = optional_has_element},
      {.names = "OptionalGetElement", .shape = optional_get_element},
  };
}

}  // namespace onnx_lsp
