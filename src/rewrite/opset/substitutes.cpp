// Has other operators do what the older version of an operator cannot: take a dtype, an input or a mode that
// came later.

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/opset/opset_steps.h"

namespace onnx_lsp {
namespace {

using onnx::MakeAttribute;

/// No list of indices or pads is written that is longer than this.
constexpr std::int64_t longest_list = 1 << 16;

class Substitute {
 public:
  Substitute(Draft& draft, const Node& node, int opset)
      : draft_(draft), node_(node), to_(opset), write_(draft, node), dtype_(facts(0).dtype) {}

  bool run() {
    if (is("Max Min", 12) && is_integer(dtype_)) return integer_extreme();
    if (is("Clip", 12)) return clip();
    if (is("Relu", 14) && is_integer(dtype_))
      return write_.finish({write_("Max", {name(0), write_.number(0, dtype_)})});
    if (is("Add Div Mul Sub", 14) && is_narrow_integer()) return widened();
    if (is("ReduceMax ReduceMin", 20) && dtype_ == TensorProto::BOOL) return widened();
    if (is("ReduceMax ReduceMin", 12) && is_narrow_integer()) return widened();
    if (is("Pow", 12) && is_float(dtype_) && facts(1).dtype != dtype_ && facts(1).dtype != 0)
      return change_input(1, write_.cast(name(1), dtype_));
    if (is("Equal", 11) && is_float(dtype_) && to_ >= 9) return equal_floats();
    if (is("Equal", 11) && (is_narrow_integer() || dtype_ == TensorProto::UINT32))
      return widened(TensorProto::INT64);
    if (is("MaxPool", 12) && is_narrow_integer()) return widened(TensorProto::FLOAT);
    if (is("IsInf", 20) && is_float(dtype_) && bit_width(dtype_) < 32) return widened(TensorProto::FLOAT);
    if (is("Pad", 11) && (is_narrow_integer() || dtype_ == TensorProto::INT32))
      return widened(TensorProto::DOUBLE);
    if (is("ArgMax ArgMin", 12) && integer_of(node_, "select_last_index") != 0 && to_ >= 10)
      return last_index();
    if (is("ThresholdedRelu", 10) && to_ == 9 && dtype_ != 0) {
      const std::string passes = write_("Greater", {name(0), write_.number(real_of(node_, "alpha"), dtype_)});
      return write_.finish({write_("Where", {passes, name(0), write_.number(0, dtype_)})});
    }
    if (is("Sum", 8)) return sum();
    if (is("ReduceSum", 13) || is("ReduceMax ReduceMean ReduceMin ReduceProd", 18)) return reduce_nothing();
    if (is("Constant", 9)) return constant();
    if (is("ConstantOfShape", 9) && to_ == 8) return constant_of_shape();
    if (is("Pad", 18) && input_of(node_, 3) != nullptr) return pad_axes();
    if (is("Pad", 19) && text_of(node_, "mode") == "wrap") return wrap();
    if (is("Reshape", 14) && integer_of(node_, "allowzero") != 0) return reshape();
    if (is("Split", 18)) return split();
    if (is("Slice", 10)) return strided_slice();
    if (is("Trilu", 14) && to_ >= 9) return trilu();
    if (is("DepthToSpace", 11) && text_of(node_, "mode") == "CRD") return depth_to_space();
    return is("QuantizeLinear", 21) && integer_of(node_, "output_dtype") != 0 && quantize();
  }

 private:
  /// Whether the node runs one of some operators, and goes from `opset` or later to an older one.
  [[nodiscard]] bool is(std::string_view operators, int opset) const {
    return to_ < opset && opset <= draft_.opset() && is_op(&node_, operators);
  }
  [[nodiscard]] const Facts& facts(size_t input) const { return draft_.facts(input_of(node_, input)); }
  [[nodiscard]] const std::string& name(int input) const { return node_.proto->input(input); }

  [[nodiscard]] bool is_narrow_integer() const { return is_integer(dtype_) && bit_width(dtype_) < 32; }

  bool change_input(int input, const std::string& value) {
    set_input(draft_.change(node_), input, value);
    return true;
  }

  /// Computes in a dtype that holds every number of the node's own, and wraps to the same result.
  bool widened(int wide = TensorProto::INT32) {
    if (node_.outputs.size() > 1) return false;
    Names inputs(node_.proto->input().begin(), node_.proto->input().end());
    for (size_t at = 0; at < inputs.size(); ++at) {
      if (facts(at).dtype == dtype_) inputs[at] = write_.cast(inputs[at], wide);
    }
    const Attributes attributes(node_.proto->attribute().begin(), node_.proto->attribute().end());
    const std::string result = write_(node_.proto->op_type(), inputs, attributes);
    return write_.finish(
        {draft_.facts(result_of(node_)).dtype == dtype_ ? write_.cast(result, dtype_) : result});
  }

  bool integer_extreme() {
    // ONNX Runtime chooses only among signed integers of 32 bits or more.
    if (dtype_ == TensorProto::UINT64) return false;
    if (dtype_ == TensorProto::UINT32) return widened(TensorProto::INT64);
    if (is_narrow_integer()) return widened();
    const auto is_sizes = [&](const Value* each) {
      const auto is_size = [](const Dim& size) {
        return size.is_formula() || (at_most(INT32_MIN, size) && at_most(size, INT32_MAX));
      };
      const auto& contents = draft_.facts(each).contents;
      return dtype_ == TensorProto::INT64 && contents && std::ranges::all_of(*contents, is_size);
    };
    // Where came with opset 9. Before it the extreme is found from a sum, which only sizes cannot overflow.
    if (to_ < 9 && !std::ranges::all_of(node_.inputs, is_sizes)) return false;
    const bool is_max = is_op(&node_, "Max");
    std::string best = name(0);
    for (const std::string& other : node_.proto->input() | std::views::drop(1)) {
      if (to_ >= 9) {
        best = write_("Where", {write_(is_max ? "Less" : "Greater", {best, other}), other, best});
      } else {
        const Names parts{write_("Add", {best, other}), write_("Abs", {write_("Sub", {best, other})})};
        best = write_("Div", {write_(is_max ? "Add" : "Sub", parts), write_.integer(2)});
      }
    }
    return write_.finish({best});
  }

  bool clip() {
    const auto fits_attribute = [&](const Value* bound) {
      const auto number = draft_.uniform(bound);
      return bound == nullptr || (number && static_cast<float>(*number) == *number);
    };
    const auto highest = draft_.uniform(input_of(node_, 2));
    const bool is_crossed = highest && draft_.uniform(input_of(node_, 1)) > highest;
    // ONNX Runtime clips doubles only from opset 12 on, and refuses attributes that cross.
    if (!is_integer(dtype_) && dtype_ != TensorProto::DOUBLE && !is_crossed &&
        (to_ == 11 || std::ranges::all_of(node_.inputs | std::views::drop(1), fits_attribute)))
      return false;
    std::string x = name(0);
    if (input_of(node_, 1) != nullptr) x = write_("Max", {x, name(1)});
    if (input_of(node_, 2) != nullptr) x = write_("Min", {x, name(2)});
    return write_.finish({x});
  }

  bool equal_floats() {
    const Names both{name(0), name(1)};
    const std::string is_apart = write_("Or", {write_("Less", both), write_("Greater", both)});
    const std::string has_nan = write_("Or", {write_("IsNaN", {name(0)}), write_("IsNaN", {name(1)})});
    return write_.finish({write_("Not", {write_("Or", {is_apart, has_nan})})});
  }

  bool last_index() {
    const std::int64_t axis = integer_of(node_, "axis");
    const std::string back = write_.integers({-1});
    const std::string flipped =
        write_("Slice", {name(0), back, write_.integers({INT64_MIN}), write_.integers({axis}), back});
    const std::string found =
        write_(node_.proto->op_type(), {flipped},
               {MakeAttribute("axis", axis), MakeAttribute("keepdims", integer_of(node_, "keepdims"))});
    const std::string last = write_("Sub", {write_.size_of(name(0), axis, {}), write_.integer(1)});
    return write_.finish({write_("Sub", {last, found})});
  }

  /// Add could broadcast before Sum could.
  bool sum() {
    std::string total = name(0);
    for (const std::string& each : node_.proto->input() | std::views::drop(1))
      total = write_("Add", {total, each});
    return write_.finish({total});
  }

  bool reduce_nothing() {
    return integer_of(node_, "noop_with_empty_axes") != 0 &&
           list_of(draft_, node_, "axes", 1) == Integers() && write_.finish({name(0)});
  }

  /// A Constant gave only floats, and an initializer anything.
  bool constant() {
    const Value& result = *node_.outputs.front();
    const Facts& known = draft_.facts(&result);
    if (is_float(known.dtype) || !known.shape) return false;
    const TensorProto* stored = stored_tensor(result);
    const auto numbers = draft_.integers(&result);
    if (stored == nullptr && !numbers) return false;
    const std::string added = stored != nullptr ? draft_.add_constant(std::string(result.name), *stored)
                                                : draft_.add_integers(*numbers, known.shape->empty());
    if (!result.returns.empty()) return write_.finish({added});
    draft_.redirect(result, added);
    return write_.finish({});
  }

  bool constant_of_shape() {
    const auto* given = find_attribute(node_.proto->attribute(), "value");
    if (given == nullptr)
      return write_.finish({write_("Expand", {write_.number(0, TensorProto::FLOAT), name(0)})});
    TensorProto filler = given->t();
    filler.clear_dims();
    return write_.finish({write_("Expand", {draft_.add_constant("filler", std::move(filler)), name(0)})});
  }

  bool pad_axes() {
    enum : std::uint8_t { Data, Pads, Filler, Axes };
    const auto axes = draft_.integers(node_.inputs[Axes]);
    if (!axes || !facts(Data).shape) refuse_at_opset(node_, to_, "the axes of a Pad that are not known");
    const size_t rank = facts(Data).shape->size();
    // Each axis picks its pads from the list, or the 0 that is put after it.
    Integers picks(2 * rank, 2 * std::ssize(*axes));
    for (std::int64_t at = 0; at < std::ssize(*axes); ++at) {
      picks.at(from_start((*axes)[at], rank)) = at;
      picks.at(from_start((*axes)[at], rank) + rank) = at + std::ssize(*axes);
    }
    change_input(Axes, "");
    auto pads = draft_.integers(node_.inputs[Pads]);
    if (!pads)
      return change_input(
          Pads, write_.gather(write_.concat({name(Pads), write_.integers({0})}), write_.integers(picks)));
    pads->push_back(0);
    for (std::int64_t& each : picks) each = pads->at(each);
    return change_input(Pads, write_.integers(picks));
  }

  bool wrap() {
    if (input_of(node_, 3) != nullptr) return pad_axes();
    const auto pads = draft_.integers(node_.inputs[1]);
    const auto& shape = facts(0).shape;
    if (!pads || !shape) return false;
    const auto wraps_once = [&](size_t at) {
      const Dim& size = (*shape)[at % shape->size()];
      return (*pads)[at] >= 0 && at_most((*pads)[at], size);
    };
    if (!std::ranges::all_of(std::views::iota(size_t{0}, pads->size()), wraps_once)) return false;
    std::string x = name(0);
    for (std::int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
      Names parts{x};
      if (const auto before = (*pads)[axis])
        parts.insert(parts.begin(), write_.slice(x, {-before}, {INT64_MAX}, {axis}));
      if (const auto after = (*pads)[axis + shape->size()])
        parts.push_back(write_.slice(x, {0}, {after}, {axis}));
      if (parts.size() > 1) x = write_.concat(parts, axis);
    }
    return write_.finish({x});
  }

  /// Without `allowzero`, a 0 in the target copies the input's size, which is right only if that is the same.
  bool reshape() {
    const Dims from = allowing_empty(facts(0).shape.value_or(Dims()));
    const auto& listed = facts(1).contents;
    const Dims target = allowing_empty(listed ? *listed : Dims(1));
    bool is_plain = true;
    for (size_t axis = 0; axis < target.size(); ++axis)
      is_plain = is_plain && (differ(target[axis], 0) || (axis < from.size() && target[axis] == from[axis]));
    if (is_plain) return take_attribute(draft_.change(node_), "allowzero").has_value();
    const auto& shape = draft_.facts(result_of(node_)).shape;
    if (const auto fixed = shape ? reshape_target(from, allowing_empty(*shape)) : std::nullopt)
      return write_.finish({write_("Reshape", {name(0), write_.integers(*fixed)})});
    if (to_ < 8) refuse_at_opset(node_, to_, "a target size that may be 0");
    const auto rank = shape ? std::optional(shape->size()) : std::nullopt;
    // The Reshape nodes that this adds do without `allowzero`, and the others are alike at every opset.
    return write_.finish({NodeWriter(draft_, node_, 13).reshape_exactly(name(0), name(1), rank)});
  }

  /// Slice takes bounds that are computed, from opset 10 on.
  bool split() {
    const std::int64_t axis = integer_of(node_, "axis");
    const Dim size = facts(0).shape ? (*facts(0).shape)[from_start(axis, facts(0).shape->size())] : Dim();
    const std::int64_t count = std::ssize(node_.outputs);
    const bool has_sizes = input_of(node_, 1) != nullptr;
    const bool needs_slices = has_sizes ? is("Split", 13) && !draft_.integers(node_.inputs[1])
                                        : !size.integer() && !exact_div(size, count);
    if (!needs_slices || to_ < 10) return false;
    std::string each;
    if (!has_sizes) {
      const std::string whole = write_.gather(write_("Shape", {name(0)}), write_.integers({axis}));
      each = write_("Div", {write_("Add", {whole, write_.integers({count - 1})}), write_.integers({count})});
    }
    Names parts;
    std::string start = write_.integers({0});
    for (std::int64_t at = 0; at < count; ++at) {
      std::string end =
          write_("Add", {start, has_sizes ? write_.gather(name(1), write_.integers({at})) : each});
      parts.push_back(write_("Slice", {name(0), start, end, write_.integers({axis})}));
      start = std::move(end);
    }
    return write_.finish(parts);
  }

  bool strided_slice() {
    const auto cuttings = cuttings_of(draft_, node_);
    const auto& to = draft_.facts(result_of(node_)).shape;
    if (!cuttings || !to || std::ranges::count(*cuttings, 1, &Cutting::step) == std::ssize(*cuttings))
      return false;
    const auto can_list = [&](const Cutting& cut) {
      return cut.step == 1 ||
             ((*facts(0).shape)[cut.axis].integer() && at_most((*to)[cut.axis], longest_list));
    };
    if (!std::ranges::all_of(*cuttings, can_list)) return false;
    std::string x = name(0);
    for (const Cutting& cut : *cuttings) {
      if (cut.step == 1) {
        x = write_.slice(x, {cut.start}, {cut.end}, {cut.axis});
        continue;
      }
      const std::int64_t size = (*facts(0).shape)[cut.axis].integer().value_or(0);
      const std::int64_t first =
          std::max<std::int64_t>(std::min(cut.start < 0 ? cut.start + size : cut.start, size - 1), 0);
      Integers indices;
      for (std::int64_t at = 0; at < (*to)[cut.axis].integer(); ++at)
        indices.push_back(first + (at * cut.step));
      x = write_.gather(x, write_.integers(indices), cut.axis);
    }
    return write_.finish({x});
  }

  bool trilu() {
    if (dtype_ == 0 || dtype_ == TensorProto::STRING) return false;
    const Dims shape = facts(0).shape.value_or(Dims(2));
    const auto positions = [&](std::int64_t from_end) {
      const std::int64_t axis = facts(0).shape ? std::ssize(shape) - from_end : -from_end;
      const std::string size = write_.size_of(name(0), axis, shape[shape.size() - from_end]);
      return write_("Range", {write_.integer(0), size, write_.integer(1)});
    };
    std::string diagonal = write_.unsqueeze(positions(2), {1});
    if (input_of(node_, 1) != nullptr) diagonal = write_("Add", {diagonal, name(1)});
    const std::string is_dropped =
        write_(integer_of(node_, "upper") != 0 ? "Less" : "Greater", {positions(1), diagonal});
    return write_.finish({dtype_ == TensorProto::BOOL
                              ? write_("And", {write_("Not", {is_dropped}), name(0)})
                              : write_("Where", {is_dropped, write_.number(0, dtype_), name(0)})});
  }

  /// The two modes differ only in the order of the channels.
  bool depth_to_space() {
    const auto channels = facts(0).shape ? (*facts(0).shape)[1].integer() : std::nullopt;
    const std::int64_t side = integer_of(node_, "blocksize");
    if (!channels || *channels > longest_list || side > longest_list) return false;
    const std::int64_t depth = *channels / (side * side);
    Integers order;
    for (std::int64_t at = 0; at < *channels; ++at)
      order.push_back((at % depth * side * side) + (at / depth));
    take_attribute(draft_.change(node_), "mode");
    return change_input(0, write_.gather(name(0), write_.integers(order), 1));
  }

  /// The dtype of the result was that of the zero point.
  bool quantize() {
    const auto dtype = static_cast<int>(integer_of(node_, "output_dtype"));
    if (input_of(node_, 2) == nullptr) {
      const auto shape = facts(1).shape ? as_integers(*facts(1).shape) : std::nullopt;
      if (!shape || shape->size() > 1 || bit_width(dtype) != CHAR_BIT ||
          (!shape->empty() && shape->front() > longest_list))
        return false;
      change_input(2, shape->empty() ? write_.number(0, dtype)
                                     : write_.numbers(std::vector<double>(shape->front()), dtype));
    }
    return take_attribute(draft_.change(node_), "output_dtype").has_value();
  }

  Draft& draft_;
  const Node& node_;
  const int to_;
  NodeWriter write_;
  const int dtype_;
};

}  // namespace

bool substitute_older(Draft& draft, const Node& node, int opset) {
  return opset < draft.opset() && Substitute(draft, node, opset).run();
}

}  // namespace onnx_lsp
