// Takes a Resize or an Upsample to another opset.

#include <numeric>

#include "onnx_lsp/rewrite/opset/opset_steps.h"

namespace onnx_lsp {
namespace {

using onnx::MakeAttribute;
using Scales = std::vector<double>;

/// The positions of a Resize's inputs from opset 11 on. Before it, the scales are the second input.
enum ResizeInput : std::uint8_t { X, Region, Factors, Sizes };

constexpr std::string_view mapping_name = "coordinate_transformation_mode";

bool is_given(const Draft& draft, const Node& node, size_t position) {
  return input_of(node, position) != nullptr && draft.facts(node.inputs[position]).shape != Dims{0};
}

bool all_scales(const std::optional<Scales>& scales, bool (*holds)(double)) {
  return scales && std::ranges::all_of(*scales, holds);
}
bool enlarges(double scale) { return scale >= 1; }
bool shrinks(double scale) { return scale <= 1; }
bool is_whole(double scale) { return scale == std::floor(scale); }

/// Gives the scales with which a node gives its result, even if it is given sizes.
std::optional<Scales> scales_of(const Draft& draft, const Node& node) {
  if (const auto* given = find_attribute(node.proto->attribute(), "scales"))
    return Scales(given->floats().begin(), given->floats().end());
  if (!is_given(draft, node, Sizes))
    return reals_of(draft.facts(input_of(node, draft.opset() < 11 ? Region : Factors)));
  const auto& from = draft.facts(input_of(node, X)).shape;
  const auto& to = draft.facts(result_of(node)).shape;
  if (!from || !to || from->size() != to->size()) return std::nullopt;
  Scales scales;
  for (size_t axis = 0; axis < from->size(); ++axis) {
    const auto before = (*from)[axis].integer();
    const auto after = (*to)[axis].integer();
    if (before > 0 && after) {
      // A runtime divides and multiplies in float32, and the product must not fall short of the size.
      const float scale = static_cast<float>(*after) / static_cast<float>(*before);
      if (static_cast<std::int64_t>(scale * static_cast<float>(*before)) != after) return std::nullopt;
      scales.push_back(scale);
    } else if (const auto times = exact_div((*to)[axis], (*from)[axis]).value_or(Dim()).integer()) {
      scales.push_back(static_cast<double>(*times));
    } else {
      return std::nullopt;
    }
  }
  return scales;
}

/// Gives a Resize that names its axes an entry for every axis, in each of its lists.
bool write_out_axes(Draft& draft, const Node& node, int opset) {
  const Integers axes = integers_of(node, "axes");
  const auto& shape = draft.facts(input_of(node, X)).shape;
  if (!shape) refuse_at_opset(node, opset, "the axes of a tensor whose rank is not known");
  // Each list is followed by entries that change nothing, and each axis then picks its own.
  const auto picks = [&](std::int64_t first, const auto& otherwise) {
    Integers found;
    for (std::int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
      const auto own =
          std::ranges::find(axes, axis, [&](auto each) { return from_start(each, shape->size()); });
      found.push_back(own != axes.end() ? first + (own - axes.begin()) : otherwise(axis));
    }
    return found;
  };
  NodeWriter write(draft, node);
  const auto widen = [&](ResizeInput position, const std::string& rest, const Integers& order) {
    draft.change(node).set_input(
        position, write.gather(write.concat({node.proto->input(position), rest}), write.integers(order)));
  };
  const std::int64_t count = std::ssize(axes);
  if (is_given(draft, node, Sizes))
    widen(Sizes, write("Shape", {node.proto->input(X)}), picks(0, [&](auto axis) { return count + axis; }));
  if (is_given(draft, node, Factors)) {
    const Integers order = picks(0, [&](auto) { return count; });
    if (auto scales = reals_of(draft.facts(node.inputs[Factors]))) {
      scales->push_back(1);
      Scales all;
      for (const std::int64_t each : order) all.push_back(scales->at(each));
      draft.change(node).set_input(Factors, write.numbers(all, TensorProto::FLOAT));
    } else {
      widen(Factors, write.numbers({1}, TensorProto::FLOAT), order);
    }
  }
  if (is_given(draft, node, Region) && text_of(node, std::string(mapping_name)) == "tf_crop_and_resize") {
    Integers order = picks(0, [&](auto) { return 2 * count; });
    std::ranges::copy(picks(count, [&](auto) { return (2 * count) + 1; }), std::back_inserter(order));
    widen(Region, write.numbers({0, 1}, draft.facts(node.inputs[Region]).dtype), order);
  } else if (is_given(draft, node, Region)) {
    draft.change(node).set_input(Region, "");
  }
  return take_attribute(draft.change(node), "axes").has_value();
}

/// A policy comes to plain sizes, if its one scale takes each axis that it names to a whole size.
bool settle_aspect_ratio(Draft& draft, const Node& node) {
  if (is_given(draft, node, Sizes)) {
    const auto from = draft.facts(input_of(node, X)).shape.value_or(Dims());
    const auto to = draft.facts(result_of(node)).shape.value_or(Dims());
    Integers axes = integers_of(node, "axes");
    if (axes.empty()) {
      axes.resize(from.size());
      std::iota(axes.begin(), axes.end(), 0);
    }
    if (from.empty() || from.size() != to.size()) return false;
    Integers sizes;
    const size_t first = from_start(axes.front(), from.size());
    for (const std::int64_t each : axes) {
      const size_t axis = from_start(each, from.size());
      if (!to[axis].integer() || to[axis] * from[first] != to[first] * from[axis]) return false;
      sizes.push_back(*to[axis].integer());
    }
    draft.change(node).set_input(Sizes, draft.add_integers(sizes));
  }
  return take_attribute(draft.change(node), "keep_aspect_ratio_policy").has_value();
}

/// Before opset 11, a nearest neighbour is rounded down on an axis that grows, and up on one that shrinks.
/// Later ones round one way for all axes, so it takes two nodes to do both.
bool part_mixed_scales(Draft& draft, const Node& node) {
  const auto scales = scales_of(draft, node);
  if (text_of(node, "mode") != "nearest" || !scales || all_scales(scales, enlarges) ||
      all_scales(scales, shrinks))
    return false;
  Scales down = *scales;
  Scales up = *scales;
  for (double& each : down) each = std::min(each, 1.0);
  for (double& each : up) each = std::max(each, 1.0);
  NodeWriter write(draft, node);
  const std::string small = write("Resize", {node.proto->input(X), write.numbers(down, TensorProto::FLOAT)});
  return write.finish({write("Resize", {small, write.numbers(up, TensorProto::FLOAT)})});
}

/// Whether a Resize of opset 11 or later samples where one of opset 10 does.
bool samples_as_of_old(const Node& node, const std::optional<Scales>& scales) {
  const std::string mapping = text_of(node, std::string(mapping_name));
  const std::string rounding = text_of(node, "nearest_mode");
  if (text_of(node, "mode") != "nearest") return text_of(node, "mode") == "linear" && mapping == "asymmetric";
  if (mapping == "asymmetric" && rounding == "floor") return all_scales(scales, enlarges);
  if (mapping == "asymmetric" && rounding == "ceil") return all_scales(scales, shrinks);
  // At a whole scale, each element is repeated in any mapping that centres the new ones on the old.
  if (mapping == "asymmetric")
    return rounding == "round_prefer_floor" &&
           all_scales(scales, [](double each) { return each == 1 || each == 2; });
  return all_scales(scales, is_whole) &&
         (is_among(mapping, "half_pixel half_pixel_symmetric pytorch_half_pixel")
              ? rounding.starts_with("round")
              : mapping == "tf_half_pixel_for_nn" && rounding == "floor");
}

void lower_to_scales(Draft& draft, const Node& node, int opset, NodeProto& made) {
  const auto scales = scales_of(draft, node);
  if (draft.opset() >= 11) {
    if (!samples_as_of_old(node, scales))
      refuse_at_opset(node, opset, "how this Resize maps its coordinates");
    const bool has_sizes = is_given(draft, node, Sizes);
    if (has_sizes && !scales) refuse_at_opset(node, opset, "sizes that no fixed scales give");
    made.clear_input();
    made.add_input(node.proto->input(X));
    made.add_input(has_sizes ? NodeWriter(draft, node).numbers(*scales, TensorProto::FLOAT)
                             : node.proto->input(Factors));
    made.clear_attribute();
    set_attribute(made, MakeAttribute("mode", text_of(node, "mode")));
  }
  if (opset == 10) return;
  if (is_op(&node, "Resize") && !all_scales(scales, enlarges))
    refuse_at_opset(node, opset, "scales that may be below 1");
  made.set_op_type("Upsample");
  if (opset == 9 || draft.opset() < 9) return;
  if (!scales) refuse_at_opset(node, opset, "'scales' that are no fixed numbers");
  set_attribute(made, MakeAttribute("scales", std::vector<float>(scales->begin(), scales->end())));
  set_input(made, 1, "");
}

}  // namespace

bool reform_resize(Draft& draft, const Node& node, int opset) {
  if (!is_op(&node, "Resize")) return false;
  if (draft.opset() == 10) return opset > 10 && part_mixed_scales(draft, node);
  const std::string mapping = text_of(node, std::string(mapping_name));
  const auto remap = [&] {
    set_attribute(draft.change(node), MakeAttribute(std::string(mapping_name), std::string("half_pixel")));
    return true;
  };
  if (opset >= 13 && mapping == "tf_half_pixel_for_nn") {
    if (text_of(node, "mode") != "nearest" || text_of(node, "nearest_mode") != "floor")
      refuse_at_opset(node, opset, "'tf_half_pixel_for_nn'");
    set_attribute(draft.change(node), MakeAttribute("nearest_mode", std::string("round_prefer_ceil")));
    return remap();
  }
  const bool keeps_ratio = text_of(node, "keep_aspect_ratio_policy").starts_with("not_");
  if (opset < 18 && keeps_ratio) return settle_aspect_ratio(draft, node);
  if (opset < 18 && !integers_of(node, "axes").empty()) return write_out_axes(draft, node, opset);
  // The two mappings differ only by what is lost where a scaled size is rounded down.
  if (opset < 19 && mapping == "half_pixel_symmetric" && !keeps_ratio &&
      (is_given(draft, node, Sizes) || all_scales(scales_of(draft, node), is_whole)))
    return remap();
  // The filter of `antialias` is widened only on an axis that shrinks.
  return opset < 18 && integer_of(node, "antialias") != 0 && text_of(node, "mode") == "linear" &&
         mapping != "tf_crop_and_resize" && all_scales(scales_of(draft, node), enlarges) &&
         take_attribute(draft.change(node), "antialias");
}

void adapt_resize(Draft& draft, const Node& node, int opset, NodeProto& made) {
  if (opset <= 10 && opset < draft.opset()) return lower_to_scales(draft, node, opset, made);
  if (text_of(node, "mode") == "bilinear") set_attribute(made, MakeAttribute("mode", std::string("linear")));
  if (opset >= 10) made.set_op_type("Resize");
  if (opset >= 11 && draft.opset() < 11) {
    const auto scales = scales_of(draft, node);
    const bool rounds_down = is_op(&node, "Upsample") || all_scales(scales, enlarges);
    if (text_of(node, "mode") == "nearest" && !rounds_down && !all_scales(scales, shrinks))
      refuse_at_opset(node, opset, "the old rounding at scales that are not known");
    set_attribute(made, MakeAttribute(std::string(mapping_name), std::string("asymmetric")));
    set_attribute(made, MakeAttribute("nearest_mode", std::string(rounds_down ? "floor" : "ceil")));
    set_input(made, Factors, std::string(made.input(1)));
    made.set_input(Region, "");
  }
  // At opsets 11 and 12 an empty tensor stands for an input that is left out.
  for (const int position : {Region, Factors}) {
    if (opset >= 11 && opset < 13 && (position >= made.input_size() || made.input(position).empty()))
      set_input(made, position, NodeWriter(draft, node).numbers({}, TensorProto::FLOAT));
  }
}

}  // namespace onnx_lsp
