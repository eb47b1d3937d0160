// Writes a pool without `ceil_mode`, which came with opset 10, and whose meaning changed at opsets 19 and 22.

#include "onnx_lsp/rewrite/opset/opset_steps.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

using onnx::MakeAttribute;

/// From this opset on, ONNX Runtime does not count what lies past the padding among the averaged elements.
constexpr int first_without_overhang = 19;
/// From this opset on, shape inference leaves out a last window that starts in the padding, as kernels do.
constexpr int first_inferred_rightly = 22;

/// Where the windows of a pool with `ceil_mode` end.
struct Overhang {
  /// The pads with which the pool has the same windows without `ceil_mode`, if there are any such.
  std::optional<Integers> pads;
  /// Whether a window may reach past the padding.
  bool is_possible = false;
  /// Whether the sizes are known, and a last window is left out because it would start in the padding.
  bool drops_window = false;
};

bool has_ceil_mode(const Node& node) {
  return is_op(&node, "AveragePool LpPool MaxPool") && integer_of(node, "ceil_mode") != 0;
}

Overhang find_overhang(const Draft& draft, const Node& node) {
  const Integers kernel = integers_of(node, "kernel_shape");
  const size_t rank = kernel.size();
  const auto list = [&](std::string_view name, size_t length, std::int64_t usual) {
    Integers given = integers_of(node, name);
    given.resize(length, usual);
    return given;
  };
  const Integers strides = list("strides", rank, 1);
  const Integers dilations = list("dilations", rank, 1);
  Integers pads = text_of(node, "auto_pad") == "NOTSET" ? list("pads", 2 * rank, 0) : Integers(2 * rank, 0);
  Dims shape = draft.facts(input_of(node, 0)).shape.value_or(Dims());
  shape.resize(rank + 2);
  Overhang found;
  bool can_pad = true;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim reach = ((Dim(kernel[axis]) - 1) * dilations[axis]) + 1;
    const Dim stride = strides[axis];
    const Dim start_of_padding = shape[axis + 2] + pads[axis];
    const Dim room = start_of_padding + pads[axis + rank] - reach;
    Dim excess = floor_mod(-room, stride);
    if (text_of(node, "auto_pad").starts_with("SAME")) {
      excess = at_most(stride, kernel[axis]) && dilations[axis] == 1 ? Dim(0) : Dim();
    } else if (!room.integer() && excess != 0) {
      excess = at_most(stride + pads[axis + rank], reach) ? stride - 1 : Dim();
    } else if (at_most(start_of_padding, room + excess)) {
      found.drops_window = true;
      excess = 0;
    }
    found.is_possible |= excess != 0;
    const Dim padded = excess + pads[axis + rank];
    // ONNX Runtime wants each pad to be smaller than the kernel.
    can_pad = can_pad && below(padded, kernel[axis]);
    pads[axis + rank] = padded.integer().value_or(0);
  }
  if (can_pad) found.pads = std::move(pads);
  return found;
}

bool counts_padding(const Node& node) { return integer_of(node, "count_include_pad") != 0; }

bool is_unpadded(const Node& node) {
  return !text_of(node, "auto_pad").starts_with("SAME") &&
         std::ranges::all_of(integers_of(node, "pads"), [](std::int64_t each) { return each == 0; });
}

bool drop_ceil_mode(Draft& draft, const Node& node, const Overhang& overhang) {
  const bool would_count_overhang =
      counts_padding(node) && overhang.is_possible && draft.opset() >= first_without_overhang;
  if (!overhang.pads || (would_count_overhang && !is_unpadded(node))) return false;
  NodeProto& pool = draft.change(node);
  take_attribute(pool, "ceil_mode");
  if (would_count_overhang) take_attribute(pool, "count_include_pad");
  if (!overhang.is_possible) return true;
  take_attribute(pool, "auto_pad");
  set_attribute(pool, MakeAttribute("pads", *overhang.pads));
  return true;
}

}  // namespace

bool settle_pool(Draft& draft, const Node& node) {
  if (!has_ceil_mode(node) || draft.opset() >= first_inferred_rightly) return false;
  const Overhang overhang = find_overhang(draft, node);
  return overhang.drops_window && drop_ceil_mode(draft, node, overhang) &&
         draft.count("pools written without ceil_mode");
}

bool adapt_pool(Draft& draft, const Node& node, int opset) {
  if (!has_ceil_mode(node)) return false;
  const Overhang overhang = find_overhang(draft, node);
  const bool is_averaged_otherwise =
      counts_padding(node) && overhang.is_possible &&
      (opset < first_without_overhang) != (draft.opset() < first_without_overhang);
  if (is_averaged_otherwise && opset < first_without_overhang && is_unpadded(node))
    return take_attribute(draft.change(node), "count_include_pad").has_value();
  const bool is_lacking = opset < (is_op(&node, "LpPool") ? 18 : 10);
  const bool is_misjudged = overhang.drops_window && opset < first_inferred_rightly;
  if (!is_averaged_otherwise && !is_lacking && !is_misjudged) return false;
  if (drop_ceil_mode(draft, node, overhang)) return true;
  if (!is_averaged_otherwise && !is_lacking && draft.opset() < first_inferred_rightly) return false;
  refuse_at_opset(node, opset,
                  is_averaged_otherwise ? "how a last window that hangs over the end is averaged"
                                        : "which last window 'ceil_mode' keeps here");
}

}  // namespace onnx_lsp
