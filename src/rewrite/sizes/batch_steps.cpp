// Reads where a node's inputs have a batch, and repeats for each row those that have none.

#include "onnx_lsp/rewrite/sizes/batch_rules.h"

namespace onnx_lsp {

void BatchRules::unknown() { throw RowsMix{nullptr, "it is not known to keep the rows of a batch apart"}; }

void BatchRules::mixes(size_t input) const {
  throw RowsMix{input_of(node_, input), "it would mix the rows of a batch"};
}

void BatchRules::is_baked() {
  throw RowsMix{nullptr, "it has the size of the batch baked in, in a way that cannot be mended"};
}

std::optional<BatchPlace> BatchRules::place(size_t input) const {
  const auto found = step_.places.find(input_of(node_, input));
  return found != step_.places.end() ? std::optional(found->second) : std::nullopt;
}

BatchPlace BatchRules::first() const { return need(place(0)); }

Dims BatchRules::shape(size_t input) const { return need(draft_.facts(input_of(node_, input)).shape); }

std::int64_t BatchRules::rank(size_t input) const { return std::ssize(shape(input)); }

Dims BatchRules::result() const { return need(draft_.facts(result_of(node_)).shape); }

std::int64_t BatchRules::axis(std::int64_t otherwise) const {
  return from_start(integer_of(node_, "axis", otherwise), rank(0));
}

void BatchRules::give(const BatchPlace& to) const {
  for (const Value* output : node_.outputs) {
    if (output != nullptr) step_.places[output] = to;
  }
}

void BatchRules::only_first(size_t count) const {
  for (size_t input = count; input < node_.inputs.size(); ++input) {
    if (place(input) && op_ != "CastLike") mixes(input);
  }
}

void BatchRules::mend_input(int input, Integers numbers) const {
  step_.mends.emplace_back([&node = node_, input, numbers = std::move(numbers)](Draft& draft, const auto&) {
    draft.change(node).set_input(input, draft.add_integers(numbers));
  });
}

void BatchRules::scale_input(int input, std::int64_t axis) const {
  const std::int64_t length = need(shape(input).at(0).integer());
  step_.mends.emplace_back(
      [&node = node_, input, axis, length, size = step_.size](Draft& draft, const auto& rows) {
        std::string name = node.proto->input(input);
        if (size > 1) {
          Integers divisors(length, 1);
          divisors[axis] = size;
          name = draft.insert(node, "Div", {name, draft.add_integers(divisors)});
        }
        name = draft.insert(node, "Mul", {name, with_rows(draft, node, Integers(length, 1), axis, rows())});
        draft.change(node).set_input(input, name);
      });
}

void BatchRules::spread(int input, const BatchPlace& to, const Dim& axis_size, bool broadcasts) const {
  const Dims own = shape(input);
  const bool is_whole_axis = axis_size == step_.size;
  if (own[to.axis] != axis_size || to.outer != 1 ||
      (step_.size > 1 && (!is_whole_axis || !has_equal_rows(input, to.axis))))
    throw RowsMix{nullptr, "one of its inputs is the same for all rows, and has their number baked in"};
  step_.mends.emplace_back([&node = node_, input, to, rank = own.size(), size = step_.size,
                            repeats = !broadcasts || !is_whole_axis](Draft& draft, const auto& rows) {
    std::string name = node.proto->input(input);
    if (size > 1)
      name = draft.insert(node, "Gather", {name, draft.add_integers({0})},
                          {onnx::MakeAttribute("axis", to.axis)});
    if (repeats)
      name = draft.insert(node, "Tile", {name, with_rows(draft, node, Integers(rank, 1), to.axis, rows())});
    draft.change(node).set_input(input, name);
  });
}

std::string BatchRules::with_rows(Draft& draft, const Node& node, const Integers& list, std::int64_t axis,
                                  const std::string& rows) {
  Names pieces{rows};
  if (axis > 0) pieces.insert(pieces.begin(), draft.add_integers({list.begin(), list.begin() + axis}));
  if (axis + 1 < std::ssize(list))
    pieces.push_back(draft.add_integers({list.begin() + axis + 1, list.end()}));
  return pieces.size() == 1
             ? rows
             : draft.insert(node, "Concat", pieces, {onnx::MakeAttribute("axis", std::int64_t{0})});
}

bool BatchRules::has_equal_rows(int input, std::int64_t axis) const {
  const Value* value = node_.inputs[input];
  const Node* maker = value->producer;
  if (draft_.uniform(value)) return true;
  if (is_op(maker, "Expand")) {
    const Dims from = need(draft_.facts(maker->inputs.front()).shape);
    const std::int64_t own = axis - (rank(input) - std::ssize(from));
    return own < 0 || from[own] == 1;
  }
  const auto tensor = draft_.constant(value);
  return tensor && repeats_along(*tensor, axis);
}

BatchPlace BatchRules::broadcast_place(size_t count) const {
  only_first(count);
  const Dims to = result();
  std::optional<BatchPlace> found;
  for (size_t input = 0; input < count; ++input) {
    auto own = place(input);
    if (!own) continue;
    const Dim size = shape(input)[own->axis];
    own->axis += std::ssize(to) - rank(input);
    if (size != to[own->axis]) mixes(input);
    if (found && found != own)
      throw RowsMix{nullptr, "its inputs have the rows of a batch in different places"};
    found = own;
  }
  constexpr int first_with_any_broadcast = 8;
  const bool needs_whole_shape =
      is_among(op_, "Max Mean Min Sum") && node_.schema->SinceVersion() < first_with_any_broadcast;
  for (int input = 0; std::cmp_less(input, count); ++input) {
    if (place(input) || input_of(node_, input) == nullptr) continue;
    // Only the slope of a PRelu broadcasts.
    if (op_ == "PRelu" && input == 0) mixes(1);
    needs_whole_shape ? spread(input, need(found), to[need(found).axis], false)
                      : broadcast_beside(input, need(found), to);
  }
  return need(found);
}

void BatchRules::broadcast_beside(int input, const BatchPlace& in_result, const Dims& to) const {
  const std::int64_t own = in_result.axis - (std::ssize(to) - rank(input));
  if (own >= 0 && shape(input)[own] != 1) spread(input, {own, in_result.outer}, to[in_result.axis], true);
}

}  // namespace onnx_lsp
