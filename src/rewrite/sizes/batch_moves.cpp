// Follows a batch through the operators that move elements or measure a tensor.

#include "onnx_lsp/rewrite/sizes/batch_rules.h"

namespace onnx_lsp {

void BatchRules::joining() const {
  std::optional<BatchPlace> found;
  for (size_t input = 0; input < node_.inputs.size(); ++input) {
    const auto own = place(input);
    if (own &&
        ((own->axis == axis(0) && node_.inputs.size() > 1) || shape(input)[own->axis] != result()[own->axis]))
      mixes(input);
    if (own && found && own != found)
      throw RowsMix{nullptr, "its inputs have the rows of a batch in different places"};
    if (own) found = own;
  }
  for (int input = 0; input < std::ssize(node_.inputs); ++input) {
    if (!place(input)) spread(input, need(found), result()[need(found).axis], false);
  }
  give(need(found));
}

void BatchRules::gather() const {
  const std::int64_t along = axis(0);
  if (const auto indices = place(1))
    return place(0) ? mixes(0) : give({along + indices->axis, indices->outer});
  // Taking the one row of a batch of 1 only drops its axis, as a Squeeze would.
  if (first().axis == along) return shape(0)[along] == 1 && product(shape(1)) == 1 ? reshape() : mixes(0);
  give({first().axis + (first().axis > along ? rank(1) - 1 : 0), first().outer});
}

std::vector<BatchPlace> BatchRules::reshaped_places(const Dims& from, const Dims& to) const {
  const Dim before = product(from.data(), from.data() + first().axis) * first().outer;
  std::vector<BatchPlace> found;
  Dim passed = 1;
  for (std::int64_t each = 0; each < std::ssize(to); passed = passed * to[each++]) {
    const auto outer = exact_div(before, passed);
    if (outer && exact_div(to[each], *outer * step_.size)) found.push_back({each, *outer});
  }
  // An axis of its own is likeliest, and then the start of one, as in `batch*heads`.
  std::ranges::stable_sort(found, {}, [&](const BatchPlace& each) {
    return to[each.axis] == step_.size ? 0 : each.outer == 1 ? 1 : 2;
  });
  return found;
}

bool BatchRules::already_gives(std::int64_t to) const {
  const std::int64_t own = first().axis;
  if (op_ == "Flatten") return to == (own < axis(1) ? 0 : 1);
  auto axes = is_among(op_, "Squeeze Unsqueeze") ? list_of(draft_, node_, "axes", 1) : std::nullopt;
  if (!axes || axes->empty()) return false;
  for (std::int64_t& each : *axes) each = from_start(each, op_ == "Squeeze" ? rank(0) : std::ssize(result()));
  const auto [with, without] = op_ == "Squeeze" ? std::pair(own, to) : std::pair(to, own);
  return std::ranges::count(*axes, with) == 0 &&
         without == with - std::ranges::count_if(*axes, [&](std::int64_t each) { return each < with; });
}

void BatchRules::scale_target(std::int64_t axis) const {
  const auto& listed = draft_.facts(input_of(node_, 1)).contents;
  if (op_ != "Reshape" || !listed || !std::ranges::all_of(*listed, &Dim::is_known)) is_baked();
  const std::int64_t own = first().axis;
  const Dim& entry = (*listed)[axis];
  if (own != axis && own < std::ssize(*listed) && (*listed)[own] == 0) {
    // A 0 would copy the rows along with the size that they lie in.
    Integers sizes = need(as_integers(*listed));
    if (std::ranges::count(sizes, -1) > 0 || entry != step_.size) is_baked();
    sizes[own] = -1;
    step_.mends.emplace_back([&node = node_, sizes, axis](Draft& draft, const auto& rows) {
      draft.change(node).set_input(1, with_rows(draft, node, sizes, axis, rows()));
    });
  } else if (entry == 0 && own != axis) {
    is_baked();
  } else if (entry != -1 && entry != 0) {
    scale_input(1, axis);
  }
}

void BatchRules::reshape() const {
  Dims from = shape(0);
  Dims to = result();
  const std::vector<BatchPlace> places = reshaped_places(from, to);
  if (places.empty()) mixes(0);
  step_.choices = places.size();
  const BatchPlace& chosen = places[step_.choice];
  give(chosen);
  if (already_gives(chosen.axis)) return;
  const Dim rows = Dim::symbol("rows of the batch");
  for (Dim* size : {&from[first().axis], &to[chosen.axis]}) *size = floor_div(*size, step_.size) * rows;
  const auto target = reshape_target(from, to);
  if (!target) return scale_target(chosen.axis);
  if (op_ == "Reshape" && integer_of(node_, "allowzero") == 0 &&
      draft_.integers(input_of(node_, 1)) == target)
    return;
  step_.mends.emplace_back([&node = node_, target = *target](Draft& draft, const auto&) {
    draft.become(node, "Reshape", {node.proto->input(0), draft.add_integers(target)});
  });
}

void BatchRules::measure() const {
  const Facts& facts = draft_.facts(result_of(node_));
  const auto sizes = draft_.integers(result_of(node_));
  if (op_ == "Size" || !facts.contents) {
    throw RowsMix{nullptr, "it counts the elements of the whole batch"};
  }
  if (sizes) {
    step_.mends.emplace_back([&node = node_, sizes = *sizes](Draft& draft, const auto&) {
      draft.become(node, "Identity", {draft.add_integers(sizes)});
    });
    return;
  }
  const std::int64_t own =
      first().axis - std::clamp<std::int64_t>(from_start(integer_of(node_, "start"), rank(0)), 0, rank(0));
  if (own < 0 || own >= std::ssize(*facts.contents)) return;
  Integers kept(facts.contents->size(), 1);
  Integers added(kept.size(), 0);
  kept[own] = 0;
  added[own] = need(shape(0)[first().axis].integer());
  step_.mends.emplace_back([&node = node_, kept, added](Draft& draft, const auto&) {
    const std::string real = draft.insert(node, "Shape", {node.proto->input(0)},
                                          {node.proto->attribute().begin(), node.proto->attribute().end()});
    draft.become(node, "Add",
                 {draft.insert(node, "Mul", {real, draft.add_integers(kept)}), draft.add_integers(added)});
  });
}

void BatchRules::transpose() const {
  const Integers order = need(permutation_of(draft_, node_));
  give({std::ranges::find(order, first().axis) - order.begin(), first().outer});
}

void BatchRules::expand() const {
  const Dims to = result();
  const std::int64_t own = first().axis + std::ssize(to) - rank(0);
  if (to[own] != shape(0)[first().axis]) mixes(0);
  give({own, first().outer});
  if (to[own] == 1) return;
  Dims target = to;
  for (std::int64_t back = 1; back <= rank(0); ++back) {
    if (Dim& size = target[to.size() - back]; size == shape(0)[rank(0) - back]) size = 1;
  }
  if (const auto fixed = as_integers(target)) return mend_input(1, *fixed);
  const auto& listed = draft_.facts(input_of(node_, 1)).contents;
  if (!listed) is_baked();
  const std::int64_t entry = own - (std::ssize(to) - std::ssize(*listed));
  if (entry >= 0 && (*listed)[entry] != 1) scale_input(1, entry);
}

void BatchRules::slice() const {
  enum : std::uint8_t { Ends = 2, Axes };
  give(first());
  const Integers axes = need(list_of(draft_, node_, "axes", Axes));
  if (!axes.empty() && std::ranges::none_of(axes, [&](std::int64_t each) {
        return from_start(each, rank(0)) == first().axis;
      }))
    return;
  const std::vector<Cutting> cuttings = need(cuttings_of(draft_, node_));
  Integers ends;
  for (const Cutting& cut : cuttings) {
    const bool is_own = cut.axis == first().axis;
    if (is_own && (cut.start != 0 || cut.step != 1 || result()[cut.axis] != shape(0)[cut.axis])) mixes(0);
    ends.push_back(is_own ? INT64_MAX : cut.end);
  }
  if (std::ranges::equal(ends, cuttings, {}, {}, &Cutting::end)) return;
  if (draft_.facts(input_of(node_, Ends)).dtype != TensorProto::INT64) is_baked();
  mend_input(Ends, std::move(ends));
}

void BatchRules::resize() const {
  enum : std::uint8_t { Sizes = 3 };
  const auto word = [&](const char* name) { return text_of(node_, name); };
  if (first().axis != 0 || result()[0] != shape(0)[0] ||
      word("coordinate_transformation_mode").starts_with("tf_"))
    mixes(0);
  give(first());
  const Integers axes = need(list_of(draft_, node_, "axes", SIZE_MAX));
  const auto own = std::ranges::find(axes, 0, [&](std::int64_t each) { return from_start(each, rank(0)); });
  if (!axes.empty() && own == axes.end()) return;
  if (input_of(node_, Sizes) == nullptr || shape(Sizes) == Dims{0}) {
    const auto& scales = draft_.facts(input_of(node_, node_.inputs.size() > 2 ? 2 : 1)).reals;
    const auto* stated = find_attribute(node_.proto->attribute(), "scales");
    const auto at = static_cast<int>(own - axes.begin());
    if (at >= (stated != nullptr ? stated->floats_size() : scales ? std::ssize(*scales) : 0)) is_baked();
    if ((stated != nullptr ? stated->floats(at) : (*scales)[at].number()) != 1) mixes(0);
    return;
  }
  // A policy that keeps the aspect ratio scales the batch by as much as the other axes.
  if (!axes.empty() || is_among(word("keep_aspect_ratio_policy"), "not_larger not_smaller")) is_baked();
  if (shape(0)[0] != step_.size || !as_integers(result())) return scale_input(Sizes, 0);
  step_.mends.emplace_back(
      [&node = node_, sizes = need(as_integers(result()))](Draft& draft, const auto& rows) {
        draft.change(node).set_input(Sizes, with_rows(draft, node, sizes, 0, rows()));
      });
}

}  // namespace onnx_lsp
