// ONNX Runtime's own operators on a batch whose padding is removed, so that all its tokens lie along one
// axis.

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

void remove_padding(NodeFacts& node) {
  enum : std::uint8_t { Tokens, Offsets, Starts, Longest };
  const Dims x = node.shape(0, 3, 3);
  node.set_shape(Tokens, {node.new_symbol("num_tokens"), x[2]});
  node.set_shape(Offsets, {x[0], x[1]});
  node.set_shape(Starts, {x[0] + 1});
  node.set_shape(Longest, {1});
}

void restore_padding(NodeFacts& node) {
  node.set_shape(0, node.shape(1, 2, 2) + Dims{node.shape(0, 2, 2)[1]});
}

void packed_multi_head_attention(NodeFacts& node) {
  enum : std::uint8_t { Query, Key, Values };
  // A query of rank 4 has the keys and the values packed in it.
  const Dims q = node.shape(Query, 2, 4);
  node.set_shape(0, {q[0], q.size() == 4 ? q[1] * q[3] : node.dim(Values, 1)});
}

}  // namespace

Operators runtime_packed_operators() {
  using enum Family;
  return {
      {.names = "RemovePadding",
       .domain = microsoft,
       .family = Movement,
       .signature =
           from_runtime("Drops a batch's padding, and lays the tokens that are left along one axis."),
       .shape = remove_padding},
      {.names = "RestorePadding",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Undoes RemovePadding."),
       .shape = restore_padding},
      {.names = "PackedMultiHeadAttention",
       .domain = microsoft,
       .family = Attention,
       .signature = from_runtime("MultiHeadAttention on tokens whose padding is removed."),
       .shape = packed_multi_head_attention,
       .macs = uncounted_macs},
  };
}

}  // namespace onnx_lsp
