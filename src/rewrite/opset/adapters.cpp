// Writes one node as another opset has it. libonnx's adapters convert only whole models, without their
// metadata and the references to their weights, and some of them change what a node computes.

#include <onnx/defs/schema.h>
#include <numeric>

#include "onnx_lsp/rewrite/opset/opset_steps.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using onnx::MakeAttribute;

/// An attribute that became an input at some opset.
struct Moved {
  std::string_view operators;
  int opset;
  std::string_view name;
  int position;
  AttributeProto::AttributeType type = AttributeProto::INTS;
};

constexpr auto moved_attributes = std::to_array<Moved>({
    {"Upsample", 9, "scales", 1, AttributeProto::FLOATS},
    {"Slice", 10, "starts", 1},
    {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},
    {"TopK", 10, "k", 1, AttributeProto::INT},
    {"Clip", 11, "min", 1, AttributeProto::FLOAT},
    {"Clip", 11, "max", 2, AttributeProto::FLOAT},
    {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2, AttributeProto::FLOAT},
    {"Dropout", 12, "ratio", 1, AttributeProto::FLOAT},
    {"ReduceSum Squeeze Unsqueeze", 13, "axes", 1},
    {"Split", 13, "split", 1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, "axes", 1},
    {"DFT", 20, "axis", 2, AttributeProto::INT},
});

/// A word that a string attribute may be only from some opset on.
struct NewWord {
  std::string_view attribute;
  std::string_view words;
  int opset;
};
constexpr auto new_words =
    std::to_array<NewWord>({{"reduction", "max min", 18},
                            {"mode", "wrap", 19},
                            {"coordinate_transformation_mode", "half_pixel_symmetric", 19}});

class Adapter {
 public:
  Adapter(Draft& draft, const Node& node, const onnx::OpSchema* target, int opset)
      : draft_(draft),
        node_(node),
        op_(node.proto->op_type()),
        from_(static_cast<int>(draft.opset())),
        to_(opset),
        target_(target),
        made_(*node.proto),
        write_(draft, node, opset) {}

  void run() {
    if (from_ < to_) move_to_inputs();
    if (is_among(op_, "Hardmax LogSoftmax Softmax") && crosses(13) && softmax()) return;
    if (is_among(op_, "Resize Upsample")) {
      adapt_resize(draft_, node_, to_, made_);
      rename(std::string(made_.op_type()));
    }
    if (op_ == "Split") split();
    if (op_ == "Scan" && crosses(9)) refuse(from_ < to_ ? "a Scan over a batch" : "a Scan without a batch");
    // The mask has floats before opset 10. Outside training, ONNX Runtime fills it with ones only from 12 on.
    if (op_ == "Dropout" && (crosses(10) || crosses(12)) && node_.outputs.size() > 1 &&
        is_used(node_.outputs[1]))
      refuse("this mask");
    from_ < to_ ? raise() : lower();
    if (from_ > to_) move_to_attributes();
    fit_schema();
    if (made_.SerializeAsString() != node_.proto->SerializeAsString())
      draft_.change(node_) = std::move(made_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const { refuse_at_opset(node_, to_, what); }

  [[nodiscard]] bool rises_to(int opset) const { return from_ < opset && opset <= to_; }
  [[nodiscard]] bool falls_below(int opset) const { return to_ < opset && opset <= from_; }
  [[nodiscard]] bool crosses(int opset) const { return rises_to(opset) || falls_below(opset); }
  [[nodiscard]] const Facts& input(size_t position) const { return draft_.facts(input_of(node_, position)); }
  [[nodiscard]] std::string text(std::string_view name, const std::string& otherwise) const {
    const auto* given = find_attribute(made_.attribute(), name);
    return given != nullptr ? given->s() : otherwise;
  }
  void set(const std::string& name, const auto& value) { set_attribute(made_, MakeAttribute(name, value)); }

  void rename(const std::string& op) {
    made_.set_op_type(op);
    target_ = Registry::built_in()->find("", op, to_).schema;
  }

  void move_to_inputs() {
    if (op_ == "DFT" && rises_to(20) && find_attribute(made_.attribute(), "axis") == nullptr)
      set("axis", std::int64_t{1});
    for (const Moved& moved : moved_attributes) {
      const auto given = rises_to(moved.opset) && is_among(op_, moved.operators)
                             ? take_attribute(made_, moved.name)
                             : std::nullopt;
      if (!given) continue;
      const int dtype = op_ == "Dropout" ? TensorProto::FLOAT : input(0).dtype;
      if (moved.type == AttributeProto::FLOAT && dtype == 0) refuse("a number of a dtype that is not known");
      set_input(made_, moved.position,
                moved.type == AttributeProto::FLOAT ? draft_.add_number(given->f(), dtype)
                : moved.type == AttributeProto::FLOATS
                    ? write_.numbers({given->floats().begin(), given->floats().end()}, TensorProto::FLOAT)
                : moved.type == AttributeProto::INT
                    ? draft_.add_integers({given->i()}, op_ == "DFT")
                    : draft_.add_integers({given->ints().begin(), given->ints().end()}));
    }
  }

  void move_to_attributes() {
    if (op_ == "DFT" && falls_below(20) && input_of(node_, 2) == nullptr) set("axis", std::int64_t{-2});
    for (const Moved& moved : moved_attributes | std::views::reverse) {
      const Value* value = falls_below(moved.opset) && is_among(op_, moved.operators)
                               ? input_of(node_, moved.position)
                               : nullptr;
      if (value == nullptr || moved.position >= made_.input_size() || moved.type == AttributeProto::FLOATS)
        continue;
      const std::string name(moved.name);
      const auto numbers = draft_.integers(value);
      const auto number = moved.type == AttributeProto::FLOAT ? draft_.uniform(value) : std::nullopt;
      if (number ? static_cast<float>(*number) != *number : !numbers || moved.type == AttributeProto::FLOAT)
        refuse(fmt::format("'{}' that is no fixed number", name));
      if (number) set(name, static_cast<float>(*number));
      if (numbers && !number && !numbers->empty())
        moved.type == AttributeProto::INT ? set(name, numbers->front()) : set(name, *numbers);
      set_input(made_, moved.position, "");
    }
    if (falls_below(11)) count_axes_from_start();
  }

  /// Before opset 11, an axis does not count from the end.
  void count_axes_from_start() {
    const auto& shape = op_ == "Unsqueeze" ? draft_.facts(result_of(node_)).shape : input(0).shape;
    const auto counted = [&](std::int64_t axis) {
      if (axis < 0 && !shape) refuse("an axis from the end, of a tensor whose rank is not known");
      return axis < 0 ? axis + std::ssize(*shape) : axis;
    };
    for (AttributeProto& each : *made_.mutable_attribute()) {
      if (each.name() == "axis" && op_ != "OneHot") each.set_i(counted(each.i()));
      if (each.name() == "axes") std::ranges::transform(each.ints(), each.mutable_ints()->begin(), counted);
    }
  }

  /// Before opset 13, these operators work on all the axes from theirs on, and their axis is 1 unless it is
  /// given. Returns whether it takes several nodes to do the same.
  bool softmax() {
    const auto& shape = input(0).shape;
    const std::int64_t given = integer_of(node_, "axis");
    set("axis", given);
    const std::int64_t axis = shape ? from_start(given, shape->size()) : given;
    if (given == -1 || (shape && product(shape->data() + axis + 1, shape->data() + shape->size()) == 1))
      return false;
    const std::string x = node_.proto->input(0);
    if (from_ < to_) {
      const std::string rows = write_("Flatten", {x}, {MakeAttribute("axis", given)});
      const std::string flat = write_(op_, {rows}, {MakeAttribute("axis", std::int64_t{-1})});
      if (!shape) return write_.finish({write_.reshape_exactly(flat, write_("Shape", {x}), std::nullopt)});
      const Dims sizes = allowing_empty(*shape);
      const auto target = reshape_target({product(sizes.data(), sizes.data() + axis)}, sizes);
      return write_.finish({target ? write_("Reshape", {flat, write_.integers(*target)})
                                   : write_.reshape_exactly(flat, write_("Shape", {x}), sizes.size())});
    }
    if (!shape) refuse("an inner axis of a tensor whose rank is not known");
    Integers order(shape->size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order.back());
    const std::string turned = write_(op_, {write_.transpose(x, order)},
                                      {MakeAttribute("axis", std::int64_t{std::ssize(order)} - 1)});
    return write_.finish({write_.transpose(turned, order)});
  }

  void become(const std::string& op, const Names& inputs) {
    rename(op);
    made_.clear_attribute();
    made_.mutable_input()->Assign(inputs.begin(), inputs.end());
  }

  void split() {
    const std::int64_t count = std::ssize(node_.outputs);
    if (rises_to(18) && made_.input_size() < 2) set("num_outputs", count);
    if (!falls_below(18) || !take_attribute(made_, "num_outputs")) return;
    const auto& shape = input(0).shape;
    const Dim size = shape ? (*shape)[from_start(integer_of(node_, "axis"), shape->size())] : Dim();
    if (exact_div(size, count)) return;
    const auto whole = size.integer();
    if (!whole) refuse("a last part that may be shorter than the rest");
    Integers sizes(count, (*whole + count - 1) / count);
    sizes.back() = *whole - (sizes.front() * (count - 1));
    to_ < 13 ? set("split", sizes) : set_input(made_, 1, draft_.add_integers(sizes));
  }

  void raise() {
    if (op_ == "Scatter" && rises_to(11)) rename("ScatterElements");
    if (op_ == "MeanVarianceNormalization" && rises_to(9) && integer_of(node_, "across_channels") != 0) {
      take_attribute(made_, "across_channels");
      set("axes", Integers{0, 1, 2, 3});
    }
    if (op_ == "DynamicSlice") rename("Slice");
    if (op_ == "GroupNormalization" && rises_to(21)) scale_each_channel();
    if (op_ == "BatchNormalization" && rises_to(14) && node_.outputs.size() > 1)
      refuse("the old results of training");
    if (op_ == "RoiAlign" && rises_to(16))
      set("coordinate_transformation_mode", std::string("output_half_pixel"));
    if (op_ == "GridSample" && rises_to(20) && text("mode", "").starts_with("bi"))
      set("mode", text("mode", "").substr(2));
  }

  /// Before opset 21, the scale and the bias have an entry for each group.
  void scale_each_channel() {
    const std::string channels = write_.size_of(made_.input(0), 1, input(0).shape.value_or(Dims(2))[1]);
    const std::string group = write_("Div", {channels, write_.integer(integer_of(node_, "num_groups"))});
    const std::string groups =
        write_("Div", {write_("Range", {write_.integer(0), channels, write_.integer(1)}), group});
    for (const int position : {1, 2}) made_.set_input(position, write_.gather(made_.input(position), groups));
  }

  /// Before opset 11, the branches of an If give results of one shape.
  void require_like_branches() const {
    for (size_t at = 0; at < node_.outputs.size(); ++at) {
      const auto& one = draft_.facts(node_.bodies.front()->outputs[at]).shape;
      const auto& other = draft_.facts(node_.bodies.back()->outputs[at]).shape;
      const auto is_alike = [](const Dim& a, const Dim& b) {
        return a == b || (!a.is_known() && !b.is_known());
      };
      if (one.has_value() != other.has_value() || (one && !std::ranges::equal(*one, *other, is_alike)))
        refuse("branches whose results may differ in shape");
    }
  }

  void lower() {
    enum : std::uint8_t { Bias = 2, Steps = 4 };
    if (op_ == "ScatterElements" && falls_below(11)) rename("Scatter");
    if (op_ == "Constant" && falls_below(12)) lower_constant();
    if (op_ == "If" && falls_below(11)) require_like_branches();
    if (op_ == "Shape" && falls_below(15)) lower_shape();
    if (is_among(op_, "Max Mean Min Sum") && falls_below(8)) {
      for (size_t position = 1; position < node_.inputs.size(); ++position) {
        if (!have_one_shape(input(0), input(position))) refuse("inputs that may differ in shape");
      }
    }
    if (op_ == "Gemm" && falls_below(11) && input_of(node_, Bias) == nullptr && input(0).dtype != 0)
      set_input(made_, Bias, draft_.add_number(0, input(0).dtype));
    if (op_ == "Slice" && falls_below(10) && draft_.uniform(input_of(node_, Steps)) == 1)
      set_input(made_, Steps, "");
    // Outside training, the ratio and the seed do nothing.
    if (op_ == "Dropout" && falls_below(12) &&
        (input_of(node_, 2) == nullptr || draft_.uniform(node_.inputs[2]) == 0)) {
      set_input(made_, 2, "");
      if (!draft_.uniform(input_of(node_, 1))) set_input(made_, 1, "");
      take_attribute(made_, "seed");
    }
    if (is_among(op_, "DequantizeLinear QuantizeLinear") && falls_below(13)) {
      if (product(input(1).shape.value_or(Dims(1))) != 1) refuse("a scale for each entry of an axis");
      take_attribute(made_, "axis");
    }
    if (op_ == "RoiAlign" && falls_below(16)) {
      if (text("coordinate_transformation_mode", "") != "output_half_pixel")
        refuse("a shift by half a pixel");
      take_attribute(made_, "coordinate_transformation_mode");
    }
    if (op_ == "GridSample" && falls_below(20)) {
      if (input(0).shape.value_or(Dims()).size() != 4) refuse("a grid that is not flat");
      if (is_among(text("mode", ""), "cubic linear")) set("mode", "bi" + text("mode", ""));
    }
    if (op_.starts_with("Reduce") &&
        find_attribute(node_.proto->attribute(), "noop_with_empty_axes") != nullptr &&
        !list_of(draft_, node_, "axes", 1).value_or(Integers()).empty())
      take_attribute(made_, "noop_with_empty_axes");
    for (const NewWord& each : new_words) {
      if (falls_below(each.opset) && is_among(text(each.attribute, ""), each.words) && !op_.ends_with("Loss"))
        refuse(quote(text(each.attribute, "")));
    }
  }

  void lower_constant() {
    const AttributeProto given = made_.attribute(0);
    if (!given.name().starts_with("value_") || given.name().starts_with("value_string")) return;
    TensorProto tensor;
    tensor.set_data_type(given.name().starts_with("value_int") ? TensorProto::INT64 : TensorProto::FLOAT);
    *tensor.mutable_int64_data() = given.ints();
    *tensor.mutable_float_data() = given.floats();
    if (given.name().ends_with('s')) tensor.add_dims(given.ints_size() + given.floats_size());
    if (given.type() == AttributeProto::INT) tensor.add_int64_data(given.i());
    if (given.type() == AttributeProto::FLOAT) tensor.add_float_data(given.f());
    made_.clear_attribute();
    set("value", tensor);
  }

  void lower_shape() {
    if (made_.attribute().empty()) return;
    const Integers start{integer_of(node_, "start")};
    const Integers end{integer_of(node_, "end", INT64_MAX)};
    const std::string whole = draft_.insert(node_, "Shape", {node_.proto->input(0)});
    become("Slice",
           to_ < 10 ? Names{whole} : Names{whole, draft_.add_integers(start), draft_.add_integers(end)});
    if (to_ >= 10) return;
    set("starts", start);
    set("ends", end);
  }

  /// Drops the attributes that the target lacks, if they say only what holds without them.
  void fit_schema() {
    if (target_ == nullptr || target_->Deprecated()) refuse("this operator");
    for (const AttributeProto& given : node_.proto->attribute()) {
      if (target_->attributes().contains(given.name()) ||
          find_attribute(made_.attribute(), given.name()) == nullptr)
        continue;
      // These two matter only for the 8-bit floats, which an opset without them refuses by their dtype.
      if (!is_at_default(node_, given) && !is_among(given.name(), "round_mode saturate"))
        refuse(fmt::format("its attribute {}", quote(given.name())));
      take_attribute(made_, given.name());
    }
    while (!made_.input().empty() && made_.input().rbegin()->empty() &&
           made_.input_size() > target_->max_input())
      made_.mutable_input()->RemoveLast();
    if (made_.input_size() > target_->max_input() &&
        std::cmp_less_equal(made_.input_size(), node_.schema->inputs().size()))
      refuse(fmt::format("its input {}", quote(node_.schema->inputs().at(made_.input_size() - 1).GetName())));
  }

  Draft& draft_;
  const Node& node_;
  const std::string& op_;
  const int from_;
  const int to_;
  const onnx::OpSchema* target_;
  NodeProto made_;
  NodeWriter write_;
};

}  // namespace

void refuse_at_opset(const Node& node, int opset, std::string_view what) {
  throw Refusal(node, fmt::format("opset {} has no way to say {}", opset, what));
}

void adapt_node(Draft& draft, const Node& node, const onnx::OpSchema* target, int opset) {
  Adapter(draft, node, target, opset).run();
}

}  // namespace onnx_lsp
