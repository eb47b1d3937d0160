// ONNX Runtime's own attention.

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

/// Gives the size of the result of an attention that projects its own input, with the weights in input 1.
Dim projected_size(const NodeFacts& node) {
  const Integers sizes = node.integers("qkv_hidden_sizes");
  return sizes.size() == 3 ? sizes[2] : floor_div(node.dim(1, 1), 3);
}

void projecting_attention(NodeFacts& node) {
  const bool is_quantized = node.op() == "QAttention";
  const int past = is_quantized ? 8 : 4;
  copy_dtype(node, is_quantized ? 2 : 0);
  const Dims x = node.shape(0, 3, 3);
  const Dim hidden = projected_size(node);
  const Dim heads = attribute_dim(node, "num_heads");
  node.set_shape(0, {x[0], x[1], hidden});
  const Dim length = node.has(past) && node.integer("past_present_share_buffer") != 0
                         ? node.dim(past, 3)
                         : x[1] + (node.has(past) ? node.dim(past, 3) : 0);
  node.set_shape(1, {2, x[0], heads, length, floor_div(hidden, heads)});
}

void multi_head_attention(NodeFacts& node) {
  enum : std::uint8_t { Query, Key, Values, PastKey = 6, PastLength = 8 };
  enum : std::uint8_t { Result, PresentKey, PresentValues, Scores };
  const Dims q = node.shape(Query, 3, 5);
  const Dim heads = attribute_dim(node, "num_heads");
  // A query of rank 5 has the keys and values packed in it, and a key of rank 5 the values.
  const Dim key_size = q.size() == 5 ? q[4] : floor_div(q[2], heads);
  const Dim value_size = !node.has(Values)        ? key_size
                         : node.rank(Values) == 4 ? node.dim(Values, 3)
                                                  : floor_div(node.dim(Values, 2), heads);
  node.set_shape(
      Result,
      {q[0], q[1], node.has(Values) && node.rank(Values) == 3 ? node.dim(Values, 2) : heads * value_size});
  const Dim added = !node.has(Key) ? q[1] : node.dim(Key, node.rank(Key) == 4 ? 2 : 1);
  // With a past length given, the past is a buffer that is written in place.
  const bool is_in_place = node.has(PastKey) && node.has(PastLength);
  const Dim total =
      is_in_place ? node.dim(PastKey, 2) : added + (node.has(PastKey) ? node.dim(PastKey, 2) : 0);
  node.set_shape(PresentKey, {q[0], heads, total, key_size});
  node.set_shape(PresentValues, {q[0], heads, total, value_size});
  node.set_shape(Scores, {q[0], heads, q[1], is_in_place ? node.scalar(PastLength) + added : total});
}

void group_query_attention(NodeFacts& node) {
  copy_dtype(node, 0);
  const Dims q = node.shape(0, 3, 3);
  const Dim heads = attribute_dim(node, "num_heads");
  const Dim shared_heads = attribute_dim(node, "kv_num_heads");
  const Dim head_size = floor_div(q[2], node.has(1) ? heads : heads + 2 * shared_heads);
  node.set_shape(0, {q[0], q[1], node.has(1) ? q[2] : heads * head_size});
  // The cache is as long as the total length, or as the past if that is a buffer with room to spare.
  const Dim total = node.scalar(6);
  // ONNX Runtime takes several new tokens after a past for one sample only.
  node.require({.zeros = {q[0] - 1, q[1] - 1, total - q[1]}});
  for (const int output : {1, 2}) {
    const int past = output + 2;
    if (node.has(past)) node.set_dtype(output, node.input(past).dtype);
    node.set_shape(output, {q[0], shared_heads, node.has(past) ? max(node.dim(past, 2), total) : total,
                            node.dim(past, 3).is_known() ? node.dim(past, 3) : head_size});
  }
  node.set_shape(3, {q[0], heads, q[1], total});
}

void masked_self_attention(NodeFacts& node) {
  constexpr int past = 4;
  node.copy_shape(1, past);
  node.set_shape(0, with_last(node.shape(0, 3, 3), projected_size(node)));
}

void masked_multi_head_attention(NodeFacts& node) {
  enum : std::uint8_t { Query, Key, Values, PastKey = 5, PastValues, PastLength };
  enum : std::uint8_t { Result, PresentKey, PresentValues, Scores };
  const Dims q = node.shape(Query, 3, 3);
  if (node.integer("past_present_share_buffer") != 0) {
    node.copy_shape(PresentKey, PastKey);
    node.copy_shape(PresentValues, PastValues);
  }
  // Without values of its own, the query has the keys and the values packed in its last axis.
  const Dim hidden = !node.has(Values)        ? floor_div(q[2], 3)
                     : node.rank(Values) == 4 ? node.dim(Values, 1) * node.dim(Values, 3)
                                              : node.dim(Values, 2);
  node.set_shape(Result, with_last(q, hidden));
  const Dim keys = node.has(PastKey)     ? node.scalar(PastLength) + 1
                   : node.rank(Key) == 4 ? node.dim(Key, 2)
                                         : Dim();
  node.set_shape(Scores, {q[0], attribute_dim(node, "num_heads"), q[1], keys});
}

void decoder_attention(NodeFacts& node) {
  const Dims q = node.shape(0, 3, 3);
  const Dim heads = attribute_dim(node, "num_heads");
  node.set_shape(0, q);
  // The length of the new cache depends on three flags that are given at run time.
  for (const int output : {1, 2}) node.set_shape(output, {q[1], heads, Dim(), floor_div(q[2], heads)});
}

/// Gives the shape of the result of an attention whose query heads share key and value heads. Without a key,
/// the query has the keys and the values packed in its last axis.
Dims grouped_result(const NodeFacts& node, const Dims& query) {
  if (node.has(1)) return query;
  const Dim heads = attribute_dim(node, "num_heads");
  return with_last(query, heads * floor_div(query.back(), heads + 2 * attribute_dim(node, "kv_num_heads")));
}

/// Makes the rule of an attention that writes into its caches, which are inputs 3 and 4, in place.
Rule attention_in_place(int query_rank) {
  return [=](NodeFacts& node) {
    node.set_shape(0, grouped_result(node, node.shape(0, query_rank, query_rank)));
    node.copy_shape(1, 3);
    node.copy_shape(2, 4);
  };
}

void runtime_linear_attention(NodeFacts& node) {
  enum : std::uint8_t { Query, Key, Values, PastState };
  const Dims q = node.shape(Query, 3, 3);
  const Dim heads = attribute_dim(node, "q_num_heads");
  const Dim state_heads = attribute_dim(node, "kv_num_heads");
  const Dim value_size = floor_div(node.dim(Values, 2), state_heads);
  node.set_shape(0, with_last(q, max(heads, state_heads) * value_size));
  if (!node.has(PastState)) node.set_dtype(1, node.input(Query).dtype);
  node.set_shape(1, {q[0], state_heads, floor_div(q[2], heads), value_size});
}

void ordered_attention(NodeFacts& node) {
  const Integers sizes = node.integers("qkv_hidden_sizes");
  const Dims x = node.shape(0, 3, 3);
  node.set_shape(0, sizes.size() == 3 ? with_last(x, sizes[2]) : x);
}

void relative_position_bias(NodeFacts& node) {
  node.set_shape(0, {1, node.dim(0, 1), node.scalar(1), node.scalar(2)});
}

void gated_position_bias(NodeFacts& node) {
  // A query whose padding is removed has lost the batch and the sequence, which the offsets still have.
  constexpr int token_offset = 6;
  const int tokens = node.has(token_offset) ? token_offset : 0;
  node.set_shape(
      0, {node.dim(tokens, 0), attribute_dim(node, "num_heads"), node.dim(tokens, 1), node.dim(tokens, 1)});
}

/// This attention first projects its input to queries, keys and values.
Dim projecting_attention_macs(const NodeShapes& shapes) {
  enum : std::uint8_t { X, Weights, Past = 4 };
  const Dim tokens = size_on(shapes.input(X), 0) * size_on(shapes.input(X), 1);
  const Dim keys = size_on(shapes.input(X), 1) + (shapes.input(Past) ? size_on(shapes.input(Past), 3) : 0);
  const Dim queries = floor_div(tokens * size_on(shapes.input(Weights), 1) - elements(shapes.output()), 2);
  return tokens * elements(shapes.input(Weights)) + (queries + elements(shapes.output())) * keys;
}

Dim multi_head_macs(const NodeShapes& shapes) {
  const Dim keys = !shapes.input(1) ? size_on(shapes.input(0), 1)
                                    : size_on(shapes.input(1), shapes.input(1)->size() == 4 ? 2 : 1);
  return (shapes.input(1) ? elements(shapes.input(0)) + elements(shapes.output())
                          : elements(shapes.output()) * 2) *
         (keys + (shapes.input(6) ? size_on(shapes.input(6), 2) : 0));
}

Dim group_query_macs(const NodeShapes& shapes) {
  return elements(shapes.output()) * 2 * size_on(shapes.output(1), 2);
}

}  // namespace

Operators runtime_attention_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Attention",
       .domain = microsoft,
       .family = Attention,
       .traits = {PerSample},
       .signature = from_runtime(
           "Multi-head self-attention, with the projection of its input to queries, keys and values."),
       .shape = projecting_attention,
       .macs = projecting_attention_macs},
      {.names = "QAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Attention on a quantised input and weights."),
       .shape = projecting_attention,
       .macs = uncounted_macs},
      {.names = "MultiHeadAttention",
       .domain = microsoft,
       .family = Attention,
       .traits = {PerSample},
       .signature = from_runtime("Multi-head attention on projected queries, keys and values."),
       .shape = multi_head_attention,
       .macs = multi_head_macs},
      {.names = "GroupQueryAttention",
       .domain = microsoft,
       .family = Attention,
       .signature =
           from_runtime("Attention in which groups of query heads share a key and value head, with a cache."),
       .shape = group_query_attention,
       .macs = group_query_macs},
      {.names = "RotaryEmbedding",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Rotates pairs of channels by an angle that depends on the position."),
       .shape = like_input},
      {.names = "DecoderMaskedSelfAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime(
           "Self-attention for one new token, with its projection and a cache that is written in place."),
       .shape = masked_self_attention,
       .macs = uncounted_macs},
      {.names = "DecoderMaskedMultiHeadAttention",
       .domain = microsoft,
       .family = Attention,
       .signature =
           from_runtime("Multi-head attention for one new token, with a cache that is written in place."),
       .shape = masked_multi_head_attention,
       .macs = uncounted_macs},
      {.names = "DecoderAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime(
           "A decoder's self- or cross-attention, with its projections and with the sequence first."),
       .shape = decoder_attention,
       .macs = uncounted_macs},
      {.names = "SparseAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("GroupQueryAttention that attends only to some blocks of the keys."),
       .shape = attention_in_place(3),
       .macs = uncounted_macs},
      {.names = "PagedAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("GroupQueryAttention on packed tokens, with a cache that is kept in pages."),
       .shape = attention_in_place(2),
       .macs = uncounted_macs},
      {.names = "PackedAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Attention on tokens whose padding is removed."),
       .shape =
           [](NodeFacts& node) { node.set_shape(0, with_last(node.shape(0, 2, 2), projected_size(node))); },
       .macs = uncounted_macs},
      {.names = "LinearAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime(
           "Attention without a softmax, which keeps a state of a fixed size in place of a cache."),
       .shape = runtime_linear_attention,
       .macs = uncounted_macs},
      {.names = "LongformerAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Attention within a sliding window, and to a few global tokens."),
       .shape = same_shape,
       .macs = uncounted_macs},
      {.names = "QOrderedAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Attention on 8-bit values in one of cuBLASLt's orders."),
       .shape = ordered_attention,
       .macs = uncounted_macs},
      {.names = "QOrderedLongformerAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("LongformerAttention on 8-bit values in one of cuBLASLt's orders."),
       .shape = same_shape,
       .macs = uncounted_macs},
      {.names = "RelativePositionBias",
       .domain = microsoft,
       .family = Attention,
       .signature =
           from_runtime("Looks up T5's attention bias for the distance between each query and each key."),
       .shape = relative_position_bias},
      {.names = "GatedRelativePositionBias",
       .domain = microsoft,
       .family = Attention,
       .signature =
           from_runtime("Scales a relative position bias by a gate that is computed from the queries."),
       .shape = gated_position_bias,
       .macs = uncounted_macs},
      {.names = "GemmaRotaryEmbedding",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("Applies the sines and cosines of given angles to queries and keys."),
       .shape =
           [](NodeFacts& node) {
             node.copy_shape(0, 1);
             node.copy_shape(1, 3);
           }},
  };
}

}  // namespace onnx_lsp
