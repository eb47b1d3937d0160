// Follows a batch through the operators that compute.

#include "onnx_lsp/rewrite/sizes/batch_rules.h"

namespace onnx_lsp {
namespace {

/// How many entries an input has along its first axis, in an operator that treats each sample alone.
enum class Samples : std::uint8_t { None, Each, EachOrOne };

/// The inputs after the first that have samples, by their names in the operator's schema.
struct SampleInputs {
  std::string_view op;
  std::string_view each;
  std::string_view each_or_one;
};
constexpr auto sample_inputs = std::to_array<SampleInputs>({
    {"Attention", "K V past_key past_value nonpad_kv_seqlen mask_index", "attn_mask attention_bias"},
    {"EmbedLayerNormalization", "segment_ids mask", "position_ids"},
    {"FusedConv", "Z", ""},
    {"GridSample", "grid", ""},
    {"MultiHeadAttention", "key value key_padding_mask past_key past_value", "attention_bias"},
});

Samples samples_in(const Draft& draft, const Node& node, int input) {
  const auto own = std::ranges::find(sample_inputs, node.proto->op_type(), &SampleInputs::op);
  if (own == sample_inputs.end()) return Samples::None;
  const std::string& name = node.schema->inputs().at(input).GetName();
  // A mask is broadcast from the right, so one of a lower rank starts with the heads or the queries.
  constexpr size_t mask_rank = 4;
  const auto& shape = draft.facts(node.inputs[input]).shape;
  if (name == "attn_mask" && shape && shape->size() < mask_rank) return Samples::None;
  if (is_among(name, own->each)) return Samples::Each;
  return is_among(name, own->each_or_one) ? Samples::EachOrOne : Samples::None;
}

}  // namespace

void BatchRules::broadcast(size_t count) const {
  if (count > 1 && !is_among(op_, "Clip Dropout")) return give(broadcast_place(count));
  only_first();
  give(first());
}

void BatchRules::apart_from_last(const BatchPlace& at, std::int64_t count) const {
  if (at.axis >= std::ssize(result()) - count) mixes(0);
  give(at);
}

void BatchRules::per_sample() const {
  // The indices of a MaxPool count through the whole batch, and a state has its rows elsewhere. Before opset
  // 14, a BatchNormalization trains if it has more than one result.
  if (std::ranges::any_of(node_.outputs | std::views::drop(1), is_used) ||
      integer_of(node_, "training_mode") != 0 || (op_ == "BatchNormalization" && node_.outputs.size() > 1))
    unknown();
  if (!place(0) || first().axis != 0) mixes(0);
  for (int input = 1; input < std::ssize(node_.inputs); ++input) {
    if (node_.inputs[input] == nullptr) continue;
    const Samples samples = samples_in(draft_, node_, input);
    if (place(input)) {
      if (samples == Samples::None || place(input) != place(0) || shape(input)[0] != shape(0)[0])
        mixes(input);
    } else if (samples != Samples::None) {
      if (rank(input) == 0) is_baked();
      if (samples == Samples::Each || shape(input)[0] != 1)
        spread(input, first(), shape(0)[0], samples == Samples::EachOrOne);
    }
  }
  give(first());
}

void BatchRules::matmul() const {
  only_first(2);
  const Dims to = result();
  if (rank(0) == 1) mixes(0);
  if (rank(1) == 1 && !place(1)) return first().axis == rank(0) - 1 ? mixes(0) : give(first());
  std::optional<BatchPlace> found;
  for (const int input : {0, 1}) {
    auto own = place(input);
    if (!own) continue;
    const std::int64_t from_end = rank(input) - own->axis;
    // The rows of the first matrix stay apart, and so do the columns of the second, if the other is the
    // same for all.
    if (rank(input) == 1 || from_end == input + 1 || (from_end <= 2 && place(1 - input))) mixes(input);
    if (shape(input)[own->axis] != to[to.size() - from_end]) mixes(input);
    own->axis = std::ssize(to) - from_end;
    if (found && found != own)
      throw RowsMix{nullptr, "its inputs have the rows of a batch in different places"};
    found = own;
  }
  for (const int input : {0, 1}) {
    if (!place(input) && need(found).axis < std::ssize(to) - 2) broadcast_beside(input, need(found), to);
  }
  give(need(found));
}

void BatchRules::gemm() const {
  if (place(1) || !place(0) || first().axis != integer_of(node_, "transA")) mixes(place(1) ? 1 : 0);
  const BatchPlace to{0, first().outer};
  if (place(2) && (place(2) != to || shape(2) != result())) mixes(2);
  if (!place(2) && input_of(node_, 2) != nullptr) broadcast_beside(2, to, result());
  give(to);
}

void BatchRules::recurrent() const {
  enum : std::uint8_t { X, Lengths = 4, Hidden, Cell };
  const std::int64_t along = integer_of(node_, "layout") == 0 ? 1 : 0;
  if (!place(X) || first().axis != along) mixes(X);
  for (int input = 1; input < std::ssize(node_.inputs); ++input) {
    const bool has_rows = input >= Lengths && input <= Cell;
    const BatchPlace own{input == Lengths ? 0 : along, first().outer};
    if (place(input) && (!has_rows || place(input) != own)) mixes(input);
    if (!place(input) && has_rows && node_.inputs[input] != nullptr)
      spread(input, own, shape(X)[along], false);
  }
  give(first());
  if (const Value* all_steps = result_of(node_)) step_.places[all_steps].axis = 2 * along;
}

void BatchRules::reduce() const {
  const Integers axes = op_.starts_with("Arg") ? Integers{axis(0)} : need(list_of(draft_, node_, "axes", 1));
  if (axes.empty() && integer_of(node_, "noop_with_empty_axes") == 0) mixes(0);
  BatchPlace to = first();
  for (const std::int64_t each : axes) {
    if (from_start(each, rank(0)) == first().axis) mixes(0);
    if (from_start(each, rank(0)) < first().axis && integer_of(node_, "keepdims") == 0) --to.axis;
  }
  give(to);
}

void BatchRules::along_other_axes() const {
  const std::int64_t own = first().axis;
  constexpr int first_with_one_axis = 13;
  const bool flattens =
      is_among(op_, "Hardmax LogSoftmax Softmax") && node_.schema->SinceVersion() < first_with_one_axis;
  bool is_safe = true;
  if (flattens || is_among(op_, "LayerNormalization RMSNormalization SimplifiedLayerNormalization")) {
    is_safe = own < axis(-1);
    for (size_t input = 1; input < node_.inputs.size(); ++input) {
      if (node_.inputs[input] != nullptr && rank(input) >= rank(0) - own)
        is_safe = is_safe && shape(input)[own - (rank(0) - rank(input))] == 1;
    }
  } else if (is_among(op_, "Hardmax LogSoftmax LpNormalization Softmax Split TopK")) {
    is_safe = own != axis(-1);
  } else if (is_among(op_, "DequantizeLinear QuantizeLinear")) {
    is_safe = rank(1) <= 1 && (product(shape(1)) == 1 || own != axis(1));
  } else if (op_ == "CumSum") {
    is_safe = own != from_start(need(draft_.integers(input_of(node_, 1))).at(0), rank(0));
  } else if (is_among(op_, "MatMulNBits Trilu")) {
    is_safe = own < rank(0) - (op_ == "Trilu" ? 2 : 1);
  } else if (op_ == "Pad") {
    const Integers stated = integers_of(node_, "pads");
    const auto& listed = draft_.facts(input_of(node_, 1)).contents;
    const Dims pads = listed ? *listed : Dims(stated.begin(), stated.end());
    const Integers axes = need(list_of(draft_, node_, "axes", 3));
    const auto at = axes.empty() ? own : std::ranges::find(axes, own, [&](std::int64_t each) {
                                           return from_start(each, rank(0));
                                         }) - axes.begin();
    const std::int64_t count = axes.empty() ? rank(0) : std::ssize(axes);
    is_safe = std::ssize(pads) == 2 * count && (at == count || (pads[at] == 0 && pads[at + count] == 0));
  } else if (op_ == "Tile") {
    is_safe = result()[own] == shape(0)[own];
  } else if (op_ != "CastLike") {
    unknown();
  }
  if (!is_safe) mixes(0);
  give(first());
}

}  // namespace onnx_lsp
