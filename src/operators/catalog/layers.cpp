// Normalisation, recurrent and attention layers, and the optimisers.

#include <array>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

void along_axis(NodeFacts& node) {
  same_shape(node);
  // Before opset 11 the axis only says where the input is folded into a matrix.
  if (node.version() >= 11 || node.op() == "LpNormalization")
    std::ignore = node.axis(node.integer("axis", -1), node.rank(0));
}

void per_channel(NodeFacts& node) {
  same_shape(node);
  if (node.integer("spatial", 1) == 0) return;
  Dim channels = node.input(0).shape && node.rank(0) == 1 ? 1 : node.dim(0, 1);
  for (int input = 1; input < node.input_count(); ++input)
    channels = node.agree(channels, node.shape(input, 1, 1)[0], 0, input, "the number of channels");
  for (int output = 1; output < node.output_count(); ++output) node.set_shape(output, {channels});
}

void layer_normalization(NodeFacts& node) {
  // Only the standard's LayerNormalization gives the dtype of its input. The others give that of their scale.
  const bool is_like_input = node.op() == "LayerNormalization" && !is_runtime_schema(node.schema);
  node.set_dtype(0, node.input(is_like_input ? 0 : 1).dtype);
  for (const int output : {1, 2})
    node.set_dtype(output, static_cast<int>(node.integer("stash_type", TensorProto::FLOAT)));
  same_shape(node);
  const int axis = node.axis(node.integer("axis", -1), node.rank(0));
  for (const int output : {1, 2})
    node.set_shape(output, slice_dims(node.shape(0), 0, axis) + Dims(node.rank(0) - axis, 1));
  for (const int input : {1, 2}) {
    // Older runtimes ask only that the scale has as many elements as the axes that are normalised.
    if (!node.has(input) || (input == 2 && node.is_empty(input)) ||
        !differ(product(node.shape(input)), product(slice_dims(node.shape(0), axis))))
      continue;
    if (shapes_conflict(node.input(0),
                        Facts::tensor(0, node.broadcast(node.shape(0), node.shape(input), 0, input))))
      node.fail({0, input}, "cannot broadcast {} to {}", node.mention(input), node.mention(0));
  }
}

void dynamic_quantize(NodeFacts& node) {
  same_shape(node);
  node.set_shape(1, {});
  node.set_shape(2, {});
}

/// Gives an input's shape as [batch, heads, sequence, head size]. The input has that layout, or [batch,
/// sequence, heads * head size].
Dims by_heads(const NodeFacts& node, int input, std::string_view heads_attribute) {
  Dims shape = node.shape(input, 3, 4);
  if (shape.size() == 4) return shape;
  if (node.attribute(heads_attribute) == nullptr)
    throw Fault(codes::missing_attribute,
                fmt::format("{} needs '{}' for inputs of rank 3", node.op(), heads_attribute));
  const std::int64_t heads = node.positive(heads_attribute);
  return {shape[0], heads, shape[1], floor_div(shape[2], heads)};
}

void attention(NodeFacts& node) {
  const Dims q = by_heads(node, 0, "q_num_heads");
  const Dims k = by_heads(node, 1, "kv_num_heads");
  const Dims v = by_heads(node, 2, "kv_num_heads");
  node.agree(q[3], k[3], 0, 1, "the head size");
  const Dim total = k[2] + (node.has(4) ? node.dim(4, 2) : 0);
  node.set_shape(0, node.rank(0) == 4 ? Dims{q[0], q[1], q[2], v[3]} : Dims{q[0], q[2], q[1] * v[3]});
  node.set_shape(1, {k[0], k[1], total, k[3]});
  node.set_shape(2, {v[0], v[1], total, v[3]});
  node.set_shape(3, {q[0], q[1], q[2], total});
}

void flex_attention(NodeFacts& node) {
  const Dims q = node.shape(0, 4, 4);
  node.set_shape(0, slice_dims(q, 0, 3) + Dims{node.shape(2, 4, 4)[3]});
  const std::array scores{Facts::tensor(0, slice_dims(q, 0, 3) + Dims{node.shape(1, 4, 4)[2]})};
  for (const Scope* body : node.node.bodies) {
    if (body->inputs.size() != 1 || body->outputs.size() != 1)
      throw Fault(codes::subgraph_signature,
                  fmt::format("{} needs one input and one output", quote(body->attribute->name())));
    node.evaluator.run(*body, scores, Pass::Possible);
  }
}

void linear_attention(NodeFacts& node) {
  const Dims q = node.shape(0, 3, 3);
  const Dim heads = node.positive("q_num_heads");
  const Dim shared_heads = node.positive("kv_num_heads");
  const Dim value_size = floor_div(node.shape(2, 3, 3)[2], shared_heads);
  node.set_shape(0, {q[0], q[1], heads * value_size});
  node.set_shape(1, {q[0], shared_heads, floor_div(q[2], heads), value_size});
}

void causal_conv(NodeFacts& node) {
  const Dims x = node.shape(0, 3, 3);
  node.set_shape(0, x);
  node.set_shape(1, {x[0], x[1], node.shape(1, 3, 3)[2] - 1});
}

/// After the rate and the step come the tensors, their gradients, and each kind of state for them.
void optimizer(NodeFacts& node) {
  const int count = node.input_count() - 2 - node.output_count();
  for (int output = 0; output < node.output_count() && count > 0; ++output) {
    node.set(output, node.input(2 + output + (output < count ? 0 : count)).without_contents());
  }
}

void gradient(NodeFacts& node) {
  for (int output = 0; output < node.output_count(); ++output)
    node.set(output, node.input(output).without_contents());
}

/// The number of gates of a recurrent layer, each of which has its own rows of the weights.
struct Gates {
  std::int64_t count;
};

void check_recurrent_layer(NodeFacts& node, Gates gates) {
  enum : std::uint8_t { X, Weight, Recurrence, Bias, Lengths, Hidden, Cell, Peepholes };
  constexpr int peephole_gates = 3;
  require_attribute(node, "layout", 0, 1);
  require_rank(node, X, 3, 3);
  const bool is_batch_first = node.integer("layout") != 0;
  const Dim batch = node.dim(X, is_batch_first ? 0 : 1);
  const Dim directions = node.text("direction") == "bidirectional" ? 2 : 1;
  const Dim hidden =
      node.attribute("hidden_size") != nullptr ? node.positive("hidden_size") : node.dim(Recurrence, 2);
  require_shape(node, Weight, {directions, gates.count * hidden, Dim()});
  require_shape(node, Recurrence, {directions, gates.count * hidden, hidden});
  require_shape(node, Bias, {directions, 2 * gates.count * hidden});
  require_shape(node, Lengths, {batch});
  require_elements(node, Lengths, 0, node.dim(X, is_batch_first ? 1 : 0));
  for (const int state : {Hidden, Cell})
    require_shape(node, state,
                  is_batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden});
  require_shape(node, Peepholes, {directions, peephole_gates * hidden});
}

void check_attention(NodeFacts& node) {
  enum : std::uint8_t { Query, Key, Values, Mask, PastKey, PastValues };
  constexpr int last_output_mode = 3;
  // ONNX Runtime takes -1 for no output.
  require_attribute(node, "qk_matmul_output_mode", -1, last_output_mode);
  if (node.has(PastKey) != node.has(PastValues))
    throw Fault(codes::input_count, "Attention takes 'past_key' and 'past_value' together, or neither");
  if (!node.input(Query).shape) return;
  require_rank(node, Query, 3, 4);
  const Dim batch = node.dim(Query, 0);
  if (node.rank(Query) == 3) {
    require_shape(node, Key, {batch, Dim(), Dim()});
    require_shape(node, Values, {batch, node.dim(Key, 1), Dim()});
  } else {
    require_shape(node, Key, {batch, Dim(), Dim(), Dim()});
    require_shape(node, Values, {batch, node.dim(Key, 1), node.dim(Key, 2), Dim()});
  }
  require_shape(node, PastKey, {batch, Dim(), Dim(), Dim()});
  require_shape(node, PastValues, {batch, node.dim(PastKey, 1), node.dim(PastKey, 2), Dim()});
}

void check_rotary_embedding(NodeFacts& node) {
  enum : std::uint8_t { X, Cosines, Sines, Positions };
  require_attribute(node, "num_heads", 0, INT_MAX);
  require_attribute(node, "rotary_embedding_dim", 0, INT_MAX);
  require_rank(node, X, 3, 4);
  require_rank(node, Positions, 2, 2);
  const int cache_rank = node.has(Positions) ? 2 : 3;
  require_rank(node, Cosines, cache_rank, cache_rank);
  require_same_shape(node, Sines, Cosines);
  require_elements(node, Positions, 0, node.dim(Cosines, 0) - 1);
  require_indices_below(node, Positions, node.dim(Cosines, 0));
  if (!node.input(X).shape || !node.input(Cosines).shape) return;
  const Dim head_size =
      node.rank(X) == 4 ? node.dim(X, 3) : floor_div(node.dim(X, 2), node.integer("num_heads"));
  const std::int64_t rotated = node.integer("rotary_embedding_dim");
  // ONNX Runtime takes a cache for the whole head where only a part of it is rotated.
  if (!differ(node.dim(Cosines, -1), floor_div(head_size, 2))) return;
  if (differ(node.dim(Cosines, -1), rotated > 0 ? Dim(rotated / 2) : floor_div(head_size, 2)))
    node.fail({X, Cosines}, "the last size of {} must be half of what is rotated in each head of {}",
              node.mention(Cosines), node.mention(X));
}

void check_group_normalization(NodeFacts& node) {
  constexpr int per_channel_since = 21;
  require_rank(node, 0, 2, INT_MAX);
  const std::int64_t groups = node.positive("num_groups");
  const Dim channels = node.dim(0, 1);
  if (channels.integer() && !exact_div(channels, groups))
    node.fail({0}, "the {} channels of {} do not make {} equal groups", channels.text(), node.mention(0),
              groups);
  for (const int input : {1, 2}) {
    // ONNX Runtime broadcasts a scale or a bias of one element.
    if (node.version() >= per_channel_since && node.input(input).shape &&
        differ(product(node.shape(input)), 1))
      node.agree(channels, product(node.shape(input)), 0, input, "the number of channels");
  }
}

Dim recurrent_macs(const NodeShapes& shapes) {
  return size_on(shapes.input(0), 0) * size_on(shapes.input(0), 1) *
         (elements(shapes.input(1)) + elements(shapes.input(2)));
}

/// In attention, each query meets each key, and each score meets a value.
Dim attention_macs(const NodeShapes& shapes) {
  enum : std::uint8_t { Query, Key, PastKey = 4 };
  const Dim keys =
      size_on(shapes.input(Key), -2) + (shapes.input(PastKey) ? size_on(shapes.input(PastKey), 2) : 0);
  return (elements(shapes.input(Query)) + elements(shapes.output())) * keys;
}

template <int Gates>
Operator recurrent_layer(std::string_view name) {
  return {.names = name,
          .family = Family::Layer,
          .check = [](NodeFacts& node) { check_recurrent_layer(node, {.count = Gates}); },
          .shape =
              [](NodeFacts& node) {
                recurrent(node, node.dim(2, 2));
                node.agree(node.dim(0, 2), node.shape(1, 3, 3)[2], 0, 1, "the input size");
              },
          .macs = recurrent_macs,
          .choices = {{"direction", "forward reverse bidirectional"}}};
}

}  // namespace

void recurrent(NodeFacts& node, Dim hidden) {
  const Dims x = node.shape(0, 3, 3);
  const Dim directions = node.text("direction") == "bidirectional" ? 2 : 1;
  if (node.attribute("hidden_size") != nullptr) hidden = node.positive("hidden_size");
  const bool is_batch_first = node.integer("layout") != 0;
  node.set_shape(
      0, is_batch_first ? Dims{x[0], x[1], directions, hidden} : Dims{x[0], directions, x[1], hidden});
  for (const int output : {1, 2})
    node.set_shape(output, is_batch_first ? Dims{x[0], directions, hidden} : Dims{directions, x[1], hidden});
}

Operators layers_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Softmax", .family = Activation, .traits = {Bounded}, .shape = along_axis},
      {.names = "LogSoftmax", .family = Activation, .traits = {Accumulating}, .shape = along_axis},
      {.names = "Hardmax", .family = Activation, .traits = {Magnifying, Bounded}, .shape = along_axis},
      {.names = "LpNormalization",
       .family = Normalization,
       .traits = {Accumulating},
       .check = [](NodeFacts& node) { require_attribute(node, "p", 1, 2); },
       .shape = along_axis},
      {.names = "BatchNormalization", .family = Normalization, .traits = {PerSample}, .shape = per_channel},
      {.names = "InstanceNormalization",
       .family = Normalization,
       .traits = {PerSample, Accumulating},
       .shape = per_channel},
      {.names = "LayerNormalization",
       .family = Normalization,
       .traits = {Accumulating},
       .signature = from_runtime("Normalises the last axes."),
       .shape = layer_normalization},
      {.names = "RMSNormalization",
       .family = Normalization,
       .traits = {Accumulating},
       .shape = layer_normalization},
      {.names = "SimplifiedLayerNormalization",
       .family = Normalization,
       .signature = from_runtime("Divides by the root mean square of the last axes."),
       .shape = layer_normalization},
      {.names = "GroupNormalization",
       .family = Normalization,
       .traits = {PerSample, Accumulating},
       .check = check_group_normalization,
       .shape = same_shape,
       .successor = "opset 21"},
      {.names = "LRN",
       .family = Normalization,
       .traits = {PerSample, Accumulating},
       .check = [](NodeFacts& node) { require_rank(node, 0, 2, INT_MAX); },
       .shape = same_shape},
      {.names = "RotaryEmbedding", .family = Attention, .check = check_rotary_embedding, .shape = same_shape},
      {.names = "DynamicQuantizeLinear",
       .family = Quantization,
       .traits = {Magnifying},
       .shape = dynamic_quantize},
      recurrent_layer<1>("RNN"),
      recurrent_layer<3>("GRU"),
      recurrent_layer<4>("LSTM"),
      {.names = "Attention",
       .family = Attention,
       .traits = {PerSample},
       .check = check_attention,
       .shape = attention,
       .macs = attention_macs},
      {.names = "FlexAttention",
       .domain = "ai.onnx.preview",
       .family = Attention,
       .shape = flex_attention,
       .macs = uncounted_macs},
      {.names = "LinearAttention", .family = Attention, .shape = linear_attention, .macs = uncounted_macs},
      {.names = "CausalConvWithState", .family = Layer, .shape = causal_conv, .macs = uncounted_macs},
      {.names = "Adagrad Adam Momentum", .domain = "ai.onnx.preview.training", .shape = optimizer},
      {.names = "Gradient", .domain = "ai.onnx.preview.training", .shape = gradient},
  };
}

}  // namespace onnx_lsp
