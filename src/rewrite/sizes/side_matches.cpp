// Follows free sizes through the operators that are given a size to match: that of their input, or that of
// another tensor.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/node_writer.h"
#include "onnx_lsp/rewrite/sizes/side_rules.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A value is followed through no more nodes than this, to what it meets or to what fills it.
constexpr int most_side_steps = 8;
/// A weight is read to see whether it is level only if it has no more bytes than this.
constexpr std::uint64_t largest_compared = UINT64_C(16) << 20;

bool is_meeting(const Node& node) { return has_trait(&node, Trait::Elementwise) || is_op(&node, "Concat"); }

/// Whether a value is an input of the model, but for arithmetic on each element and the order of the axes.
bool is_raw_input(const Value* value) {
  for (int step = 0; step < most_side_steps && value != nullptr && value->producer != nullptr; ++step)
    value = is_op(value->producer, "Add Cast Div Identity Mul Sub Transpose Unsqueeze")
                ? input_of(*value->producer, 0)
                : nullptr;
  return value != nullptr && value->origin == Origin::Input;
}

}  // namespace

std::optional<Dim> SideRules::matched_size(const Node& node, size_t axis) const {
  const Dims to = shape(result_of(node));
  const auto alike = seen_.find({to.size(), axis, traced(to[axis])});
  if (alike == seen_.end()) return std::nullopt;
  // Several sizes may be equal where they were traced, and then the one that the result meets is meant.
  const Value* value = result_of(node);
  for (int step = 0; step < most_side_steps && value != nullptr && !value->uses.empty(); ++step) {
    const Node& user = *value->uses.front().node;
    for (const Value* other : is_meeting(user) ? user.inputs : Values()) {
      const Dims sizes = shape(other);
      if (other != value && sizes.size() == to.size() && std::ranges::count(alike->second, sizes[axis]) > 0)
        return sizes[axis];
    }
    value = result_of(user);
  }
  return alike->second.front();
}

void SideRules::resize(const Node& node) {
  enum : std::uint8_t { X, Region, Scales, Sizes };
  const Dims from = shape(input_of(node, X));
  const Dims to = shape(result_of(node));
  const bool has_sizes = input_of(node, Sizes) != nullptr && shape(node.inputs[Sizes]) != Dims{0};
  const auto& listed = draft_.facts(input_of(node, has_sizes ? Sizes : draft_.opset() < 11 ? 1 : 2));
  const auto scales = reals_of(listed);
  if (from.empty() || from.size() != to.size() || (has_sizes ? !listed.contents : !scales)) {
    if (has_sizes && has_free_size(node.inputs[X]) && !following_.contains(node.inputs[Sizes]))
      is_baked(node, "sizes");
    return;
  }
  const auto is_free_size = [&](const Dim& each) { return is_free(each); };
  if (has_sizes && std::ranges::any_of(*listed.contents, is_free_size)) return;
  Integers axes = integers_of(node, "axes");
  for (std::int64_t& each : axes) each = from_start(each, from.size());
  if (axes.empty())
    std::ranges::copy(std::views::iota(std::int64_t{0}, std::ssize(from)), std::back_inserter(axes));
  if (text_of(node, "keep_aspect_ratio_policy").starts_with("not_") ||
      text_of(node, "coordinate_transformation_mode") == "tf_crop_and_resize")
    return;
  // Scales map the coordinates otherwise than sizes do, unless each gives a whole size.
  for (size_t at = 0; !has_sizes && at < axes.size(); ++at) {
    const double size = scales->at(at) * static_cast<double>(traced(from[axes[at]]).integer().value_or(1));
    if (constexpr double rounding = 1e-3; std::abs(size - std::round(size)) > rounding) return;
  }
  const bool is_idle =
      std::ranges::all_of(axes, [&](auto axis) { return traced(from[axis]) == traced(to[axis]); });
  Dims sizes;
  bool is_mended = false;
  for (const std::int64_t axis : axes) {
    const double scale = has_sizes ? 1 : scales->at(sizes.size());
    Dim& size = sizes.emplace_back(to[axis]);
    const Dim before = traced(from[axis]);
    const Dim after = traced(to[axis]);
    // Before opset 11 an exporter writes a size as a scale, which then is seldom a round number.
    const bool is_round = 4 * scale == std::floor(4 * scale) || 1 / scale == std::floor(1 / scale);
    if (!after.integer() || (!has_sizes && is_round && (from[axis] != 1 || scale == 1)) ||
        (!is_free(from[axis]) && before == after))
      continue;
    const auto matched = before == after ? std::nullopt : matched_size(node, axis);
    if (!matched && (!has_sizes || !is_free(from[axis]))) continue;
    // A Resize of the input itself may be there to bring any image to the size of the network.
    const bool is_plain =
        before == after ? !is_idle || !is_raw_input(node.inputs[X]) : exact_div(after, before).has_value();
    const std::string reason = fmt::format(
        "nothing says whether its size {} is fixed, or follows the input's {}", after.text(), before.text());
    if (!matched && (!is_plain || is_raw_input(node.inputs[X])) && keeps(node, is_plain ? "" : reason))
      continue;
    size = matched ? *matched : floor_div(from[axis] * after, before);
    is_mended = true;
  }
  if (!is_mended) return;
  if (draft_.opset() < 11) is_baked(node, "scales");
  NodeProto& mended = draft_.change(node);
  set_input(mended, Sizes, write(node, sizes));
  mended.set_input(Scales,
                   draft_.opset() < 13 ? NodeWriter(draft_, node).numbers({}, TensorProto::FLOAT) : "");
}

void SideRules::fill(const Node& node) {
  const int position = is_op(&node, "MaxUnpool") ? 2 : 1;
  const auto& listed = draft_.facts(input_of(node, position)).contents;
  const Dims from = shape(input_of(node, 0));
  const Dims to = shape(result_of(node));
  if (!listed || !draft_.facts(node.inputs.front()).shape || listed->size() > to.size() ||
      from.size() > to.size())
    return;
  Dims sizes = *listed;
  for (size_t back = 1; back <= sizes.size(); ++back) {
    Dim& size = sizes[sizes.size() - back];
    const Dim own = back <= from.size() ? from[from.size() - back] : 1;
    if (!size.integer() || size == 1) continue;
    if (is_op(&node, "Expand") && is_free(own)) {
      size = traced(own) == size ? 1 : size;
    } else if (is_op(&node, "MaxUnpool") ? is_free(own) : own == 1) {
      size = matched_size(node, to.size() - back).value_or(size);
      if (is_free(own) && !is_free(size)) is_baked(node, "result's shape");
    }
  }
  if (sizes != *listed) draft_.change(node).set_input(position, write(node, sizes));
}

void SideRules::pool(const Node& node) {
  const Dims from = shape(input_of(node, 0));
  const Dims to = shape(result_of(node));
  const Integers kernel = integers_of(node, "kernel_shape");
  const auto are_all = [&](std::string_view name, std::int64_t number) {
    return std::ranges::all_of(integers_of(node, name), [&](std::int64_t each) { return each == number; });
  };
  if (from.size() != kernel.size() + 2 || to.size() != from.size() || !are_all("pads", 0) ||
      !are_all("dilations", 1) || text_of(node, "auto_pad").starts_with("SAME"))
    return;
  Integers strides = integers_of(node, "strides");
  strides.resize(kernel.size(), 1);
  Integers whole_axes;
  bool covers_free_axis = false;
  bool slides = false;
  for (size_t at = 0; at < kernel.size(); ++at) {
    const Dim& size = from[at + 2];
    const Dim count = traced(to[at + 2]);
    if (kernel[at] == 1 && strides[at] == 1) continue;
    if (traced(size) == kernel[at]) {
      whole_axes.push_back(static_cast<std::int64_t>(at) + 2);
      covers_free_axis |= is_free(size);
      continue;
    }
    slides = true;
    // An exporter writes an adaptive pool as a few wide windows that tile the axis.
    if (is_op(&node, "AveragePool") && is_free(size) && kernel[at] > 2 && kernel[at] == strides[at] &&
        count * kernel[at] == traced(size) && at_most(count, kernel[at]))
      keeps(node, fmt::format("its {} windows may be those of an adaptive pool, whose width follows the size",
                              count.text()));
  }
  if (slides) sliding_kernels_.insert(kernel);
  // The last of several like pools may happen to cover all that is left of the image.
  if (!covers_free_axis || sliding_kernels_.contains(kernel)) return;
  if (std::ranges::any_of(node.outputs | std::views::drop(1), is_used)) is_baked(node, "kernel");
  NodeWriter writer(draft_, node);
  const std::string& op = node.proto->op_type();
  const std::string& x = node.proto->input(0);
  if (op == "LpPool" && integer_of(node, "p") != 2) is_baked(node, "kernel");
  writer.finish({op != "LpPool" && whole_axes.size() == kernel.size()
                     ? writer("Global" + op, {x})
                     : writer.reduce(op == "MaxPool"  ? "ReduceMax"
                                     : op == "LpPool" ? "ReduceL2"
                                                      : "ReduceMean",
                                     x, whole_axes)});
}

bool SideRules::is_level(const Value* value, size_t from_end, int depth) const {
  const auto& sizes = draft_.facts(value).shape;
  if (!sizes || depth > most_side_steps) return false;
  if (from_end > sizes->size() || (*sizes)[sizes->size() - from_end] == 1 || draft_.uniform(value))
    return true;
  if (const auto tensor = draft_.constant(value, largest_compared))
    return repeats_along(*tensor, sizes->size() - from_end);
  const Node* maker = value->producer;
  const auto is_level_input = [&](const Value* each) {
    return each == nullptr || is_level(each, from_end, depth + 1);
  };
  if (is_op(maker, "Expand Tile")) return is_level_input(maker->inputs.front());
  const bool joins_others = is_op(maker, "Concat") && from_start(integer_of(*maker, "axis"), sizes->size()) !=
                                                          static_cast<std::int64_t>(sizes->size() - from_end);
  return maker != nullptr && (has_trait(maker, Trait::Elementwise) || joins_others) && !is_random(*maker) &&
         std::ranges::all_of(maker->inputs, is_level_input);
}

void SideRules::meet(const Node& node) {
  const size_t rank = shape(result_of(node)).size();
  const bool joins = is_op(&node, "Concat");
  // For each axis from the end, this has the free size that an input has there.
  Dims free(rank + 1);
  for (const Value* input : node.inputs) {
    const Dims sizes = shape(input);
    for (size_t back = 1; back <= std::min(rank, sizes.size()); ++back) {
      if (is_free(sizes[sizes.size() - back])) free[back] = sizes[sizes.size() - back];
    }
  }
  if (joins && rank > 0) free[rank - from_start(integer_of(node, "axis"), rank)] = {};
  NodeWriter writer(draft_, node);
  for (int position = 0; position < std::ssize(node.inputs); ++position) {
    const Value* input = node.inputs[position];
    const Dims sizes = shape(input);
    std::string name = node.proto->input(position);
    Dims stretched(sizes.size(), 1);
    for (size_t back = 1; back <= std::min(rank, sizes.size()); ++back) {
      const size_t axis = sizes.size() - back;
      if (!sizes[axis].integer() || sizes[axis] == 1 || sizes[axis] != traced(free[back])) continue;
      if (!is_level(input, back))
        throw Refusal(node, fmt::format("it runs at the old size only, since {} is a table with an entry for "
                                        "each of its {} places",
                                        quote(input->name), sizes[axis].text()));
      name = writer.gather(name, writer.integers({0}), static_cast<std::int64_t>(axis));
      stretched[axis] = free[back];
    }
    if (name == node.proto->input(position)) continue;
    if (joins && draft_.opset() < 8) is_baked(node, "inputs");
    draft_.change(node).set_input(position, joins ? writer("Expand", {name, write(node, stretched)}) : name);
  }
}

/// A mean may be spelt out, as a sum that is divided by the number of elements that was traced.
void SideRules::sum(const Node& node) const {
  const Dim count = floor_div(product(shape(input_of(node, 0))), product(shape(result_of(node))));
  const auto number = is_free(count) ? traced(count).integer() : std::nullopt;
  for (const Use& use : result_of(node)->uses) {
    const auto other = number && is_op(use.node, "Div Mul")
                           ? draft_.uniform(input_of(*use.node, 1 - use.input))
                           : std::nullopt;
    constexpr double rounding = 1e-6;
    const auto whole = static_cast<double>(number.value_or(1));
    if (other && std::abs((is_op(use.node, "Div") ? *other / whole : *other * whole) - 1) < rounding)
      is_baked(*use.node, "constant");
  }
}

}  // namespace onnx_lsp
