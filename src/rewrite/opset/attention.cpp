// Spells out an Attention. ONNX Runtime's kernel differs from the standard's definition in two ways, and the
// nodes follow the kernel. It masks with the lowest float, so a row that is masked whole is averaged and is
// no NaN. And it lets a lone query see every key, even if the attention is causal.

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/opset/opset_steps.h"

namespace onnx_lsp {
namespace {

enum AttentionInput : std::uint8_t { Query, Key, ValueInput, Mask, PastKey, PastValues, Lengths };
enum Result : std::uint8_t { Y, PresentKey, PresentValues, Scores };
enum Axis : std::uint8_t { Batch, Heads, Positions, Features };
/// What `qk_matmul_output_mode` asks for. Versions of the standard differ on what comes between the first and
/// the third.
enum ScoreStage : std::uint8_t { Product, Disputed, Biased, Weights };

double lowest_of(int dtype) {
  constexpr double lowest_half = -65504;
  constexpr double lowest_brain_float = -0x1.FEp127;
  return dtype == TensorProto::FLOAT16    ? lowest_half
         : dtype == TensorProto::BFLOAT16 ? lowest_brain_float
         : dtype == TensorProto::FLOAT    ? std::numeric_limits<float>::lowest()
                                          : std::numeric_limits<double>::lowest();
}

class AttentionWriter {
 public:
  AttentionWriter(Draft& draft, const Node& node)
      : draft_(draft),
        node_(node),
        write_(draft, node),
        dtype_(facts(Query).dtype),
        is_flat_(facts(Query).shape ? facts(Query).shape->size() == 3 : integer_of(node, "q_num_heads") > 0) {
  }

  bool run() {
    const Tensor query = by_heads(Query, "q_num_heads");
    const Tensor new_key = by_heads(Key, "kv_num_heads");
    const Tensor key = after_past(new_key, PastKey);
    const Tensor values = after_past(by_heads(ValueInput, "kv_num_heads"), PastValues);
    std::array<std::string, Weights + 1> stages;
    stages[Product] = write_("MatMul", {write_("Mul", {query.name, scale(query)}),
                                        write_.transpose(for_each_head(key, query), {0, 1, 3, 2})});
    stages[Disputed] = stages[Product];
    stages[Biased] = masked(capped(stages[Product]), query, new_key, key);
    stages[Weights] = softmax(stages[Biased]);
    std::string y = write_("MatMul", {stages[Weights], for_each_head(values, query)});
    if (is_flat_) {
      const Dim width = query.shape[Heads] * values.shape[Features];
      y = write_("Reshape",
                 {write_.transpose(y, {0, 2, 1, 3}), write_.integers({0, 0, width.integer().value_or(-1)})});
    }
    const auto stage = std::clamp<std::int64_t>(integer_of(node_, "qk_matmul_output_mode"), Product, Weights);
    Names results{y, key.name, values.name, stages.at(stage)};
    for (size_t at = PresentKey; at < results.size(); ++at) {
      if (at >= node_.outputs.size() || !is_used(node_.outputs[at])) results[at].clear();
    }
    return write_.finish(results);
  }

 private:
  /// A value of rank 4, with the axes that `Axis` names.
  struct Tensor {
    std::string name;
    Dims shape;
  };

  [[nodiscard]] bool has(AttentionInput input) const { return input_of(node_, input) != nullptr; }
  [[nodiscard]] const Facts& facts(AttentionInput input) const {
    return draft_.facts(input_of(node_, input));
  }
  [[nodiscard]] Dims shape_of(AttentionInput input, size_t rank) const {
    const auto& shape = facts(input).shape;
    return shape && shape->size() == rank ? *shape : Dims(rank);
  }
  std::string size_of(const Tensor& tensor, Axis axis) {
    return write_.size_of(tensor.name, axis, tensor.shape[axis]);
  }
  std::string range(const std::string& start, const std::string& end) {
    return write_("Range", {start, end, write_.integer(1)});
  }

  Tensor by_heads(AttentionInput input, const std::string& attribute) {
    const std::string& name = node_.proto->input(input);
    if (!is_flat_) return {name, shape_of(input, 4)};
    const Dims flat = shape_of(input, 3);
    const std::int64_t heads = integer_of(node_, attribute);
    const Dim features = floor_div(flat[2], heads);
    const std::string target = write_.integers({0, 0, heads, features.integer().value_or(-1)});
    return {write_.transpose(write_("Reshape", {name, target}), {0, 2, 1, 3}),
            {flat[0], heads, flat[1], features}};
  }

  Tensor after_past(Tensor tensor, AttentionInput past) {
    if (!has(past)) return tensor;
    tensor.name = write_.concat({node_.proto->input(past), tensor.name}, Positions);
    tensor.shape[Positions] = shape_of(past, 4)[Positions] + tensor.shape[Positions];
    return tensor;
  }

  /// Repeats each head of the keys or the values for the heads of the queries that share it.
  std::string for_each_head(const Tensor& shared, const Tensor& query) {
    if (shared.shape[Heads] == query.shape[Heads] || shared.shape[Heads] == 1) return shared.name;
    const std::string count = size_of(query, Heads);
    const std::string group = write_("Div", {count, size_of(shared, Heads)});
    return write_.gather(shared.name, write_("Div", {range(write_.integer(0), count), group}), Heads);
  }

  std::string scale(const Tensor& query) {
    if (real_of(node_, "scale") != 0) return write_.number(real_of(node_, "scale"), dtype_);
    if (const auto features = query.shape[Features].integer())
      return write_.number(1 / std::sqrt(static_cast<double>(*features)), dtype_);
    const std::string root = write_("Sqrt", {write_.cast(size_of(query, Features), TensorProto::FLOAT)});
    return write_.cast(write_("Reciprocal", {root}), dtype_);
  }

  std::string capped(const std::string& scores) {
    if (real_of(node_, "softcap") <= 0) return scores;
    const std::string cap = write_.number(real_of(node_, "softcap"), dtype_);
    return write_("Mul", {write_("Tanh", {write_("Div", {scores, cap})}), cap});
  }

  /// A mask that is shorter than the keys hides the rest of them.
  std::string padded_mask(const Tensor& key) {
    const std::string& mask = node_.proto->input(Mask);
    const Dims shape = facts(Mask).shape.value_or(Dims());
    if (shape.empty() || !below(shape.back(), key.shape[Positions]) || node_.schema->SinceVersion() < 24)
      return mask;
    const bool is_boolean = facts(Mask).dtype == TensorProto::BOOL;
    const std::string missing =
        write_("Sub", {size_of(key, Positions), write_.size_of(mask, -1, shape.back())});
    const std::string padded =
        write_("Pad", {is_boolean ? write_.cast(mask, dtype_) : mask,
                       write_.concat({write_.integers(Integers((2 * shape.size()) - 1, 0)),
                                      write_.unsqueeze(missing, {0})}),
                       is_boolean ? write_.number(0, dtype_)
                                  : write_.number(lowest_of(facts(Mask).dtype), facts(Mask).dtype)});
    return is_boolean ? write_.cast(padded, TensorProto::BOOL) : padded;
  }

  std::string masked(std::string scores, const Tensor& query, const Tensor& new_key, const Tensor& key) {
    const std::string lowest = write_.number(lowest_of(dtype_), dtype_);
    if (has(Mask)) {
      const std::string mask = padded_mask(key);
      const int dtype = facts(Mask).dtype;
      scores = dtype == TensorProto::BOOL
                   ? write_("Where", {mask, scores, lowest})
                   : write_("Add", {scores, dtype == dtype_ ? mask : write_.cast(mask, dtype_)});
    }
    const bool is_causal = integer_of(node_, "is_causal") != 0 && query.shape[Positions] != 1;
    if (!is_causal && !has(Lengths)) return scores;
    const std::string keys = range(write_.integer(0), size_of(key, Positions));
    if (is_causal) {
      const std::string count = size_of(query, Positions);
      std::string queries = write_.unsqueeze(range(write_.integer(0), count), {1});
      if (has(PastKey))
        queries =
            write_("Add", {queries, size_of({node_.proto->input(PastKey), shape_of(PastKey, 4)}, Positions)});
      std::string is_later = write_("Less", {queries, keys});
      if (query.shape[Positions] != new_key.shape[Positions] && !at_most(2, query.shape[Positions]))
        is_later = write_("And", {is_later, write_("Greater", {count, write_.integer(1)})});
      scores = write_("Where", {is_later, lowest, scores});
    }
    if (!has(Lengths)) return scores;
    const std::string lengths = write_.unsqueeze(node_.proto->input(Lengths), {1, 2, 3});
    return write_("Where", {write_("Less", {keys, lengths}), scores, lowest});
  }

  std::string softmax(const std::string& scores) {
    const auto wanted = static_cast<int>(integer_of(node_, "softmax_precision"));
    const Attributes last{onnx::MakeAttribute("axis", std::int64_t{Features})};
    if (bit_width(wanted) <= bit_width(dtype_)) return write_("Softmax", {scores}, last);
    return write_.cast(write_("Softmax", {write_.cast(scores, wanted)}, last), dtype_);
  }

  Draft& draft_;
  const Node& node_;
  NodeWriter write_;
  const int dtype_;
  const bool is_flat_;
};

}  // namespace

bool expand_attention(Draft& draft, const Node& node, int opset) {
  if (!is_op(&node, "Attention") || opset >= (input_of(node, Lengths) != nullptr ? 24 : 23)) return false;
  const auto refuse = [&](std::string_view reason) {
    throw Refusal(node, fmt::format("opset {} has no such operator, and {}", opset, reason));
  };
  const bool is_masked = input_of(node, Mask) != nullptr || input_of(node, Lengths) != nullptr ||
                         integer_of(node, "is_causal") != 0;
  const bool is_capped = real_of(node, "softcap") != 0;
  if (is_masked && is_capped) refuse("runtimes differ on how 'softcap' meets a mask");
  if (node.outputs.size() > Scores && is_used(node.outputs[Scores]) && (is_masked || is_capped) &&
      integer_of(node, "qk_matmul_output_mode") == Disputed)
    refuse("runtimes differ on which scores 'qk_matmul_output_mode' 1 gives");
  const int dtype = draft.facts(node.inputs[Query]).dtype;
  if (dtype == 0 || dtype != draft.facts(node.inputs[ValueInput]).dtype)
    refuse("its queries and values are not known to have one dtype");
  return AttentionWriter(draft, node).run();
}

}  // namespace onnx_lsp
