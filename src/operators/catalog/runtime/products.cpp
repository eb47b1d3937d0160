// ONNX Runtime's own matrix products.

#include <algorithm>
#include <bit>

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

void matmul_by_packed(NodeFacts& node) {
  copy_dtype(node, 0);
  const bool is_transposed = node.integer("transB", 1) != 0;
  node.agree(node.dim(0, -1), attribute_dim(node, is_transposed ? "K" : "N"), 0, 0, "the last size");
  node.set_shape(0, with_last(node.shape(0, 1), attribute_dim(node, is_transposed ? "N" : "K")));
}

/// Requires an input to have `each` elements for each of `rows` rows, as a matrix or as a flat list.
void require_rows(const NodeFacts& node, int input, const Dim& rows, const Dim& each, std::string_view why) {
  const auto fits = [&](const Dims& shape) {
    return !shapes_conflict(node.input(input), Facts::tensor(0, shape));
  };
  if (fits({rows, each}) || fits({rows * each})) return;
  node.fail({input}, "{} does not fit; {} needs {} or {} there, for {}", node.mention(input), node.op(),
            dims_text({rows, each}), dims_text({rows * each}), why);
}

void check_matmul_n_bits(NodeFacts& node) {
  enum : std::uint8_t { A, Weight, Scales, ZeroPoints, Groups, Bias };
  constexpr int least_block_size = 16;
  const std::int64_t k = node.positive("K");
  const std::int64_t n = node.positive("N");
  const std::int64_t bits = node.integer("bits");
  const std::int64_t block_size = node.positive("block_size");
  if (bits != 2 && bits != 4 && bits != 8) node.reject("bits", "'bits' must be 2, 4 or 8");
  if (block_size < least_block_size || !std::has_single_bit(static_cast<std::uint64_t>(block_size)))
    node.reject("block_size", "'block_size' must be a power of 2, and at least {}", least_block_size);
  if (differ(node.dim(A, -1), k))
    node.fail({A}, "'K' is {}, and must be the last size of {}", k, node.mention(A));

  const Dim blocks = ceil_div(k, block_size);
  const std::string why =
      fmt::format("K = {}, N = {}, block_size = {} and bits = {}", k, n, block_size, bits);
  // The runtime does not look at the shape of a constant weight, so any that has enough bytes works.
  const Dims packed{n, blocks, block_size * bits / 8};
  if (node.input(Weight).shape && below(product(node.shape(Weight)), product(packed)))
    node.fail({Weight}, "{} is too small; {} needs {} there, for {}", node.mention(Weight), node.op(),
              dims_text(packed), why);
  require_rows(node, Scales, n, blocks, why);
  if (const int dtype = node.input(ZeroPoints).dtype; dtype != 0)
    require_rows(node, ZeroPoints, n, dtype == TensorProto::UINT8 ? ceil_div(blocks * bits, 8) : blocks, why);
  require_shape(node, Groups, {differ(node.dim(Groups, 0), blocks * block_size) ? k : Dim()});
  require_shape(node, Bias, {n});
}

void fused_matmul(NodeFacts& node) {
  copy_dtype(node, 0);
  const auto operand = [&](int input, std::string_view transposes, std::string_view transposes_batch) {
    Dims shape = node.shape(input, 1);
    if (shape.size() > 2 && node.integer(transposes_batch) != 0)
      std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (shape.size() > 1 && node.integer(transposes) != 0) std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  node.set_shape(
      0, matmul_shape(node, operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB"), 0, 1));
}

void plain_matmul(NodeFacts& node) {
  node.set_shape(0, matmul_shape(node, node.shape(0, 1), node.shape(1, 1), 0, 1));
}

void gemm(NodeFacts& node) {
  if (node.op() == "FusedGemm") copy_dtype(node, 0);
  if (node.op() == "QGemm") node.set_dtype(0, node.has(8) ? node.input(8).dtype : TensorProto::FLOAT);
  node.set_shape(0, node.op() == "QGemm" ? gemm_shape(node, 0, 3, 6) : gemm_shape(node, 0, 1, 2));
}

void matmul_integer_16(NodeFacts& node) {
  // The runtime infers this dtype even where both inputs are unsigned.
  node.set_dtype(0, TensorProto::INT32);
  plain_matmul(node);
}

/// The weight is a list of bytes, and input 2 holds the shape that it stands for.
void matmul_by_blob(NodeFacts& node) {
  const Dims weight = node.contents(2);
  if (weight.size() == 2) node.set_shape(0, matmul_shape(node, node.shape(0, 1), weight, 0, 2));
}

/// This rule leaves any addend unchecked.
void gemm_of_first_two(NodeFacts& node) { node.set_shape(0, gemm_shape(node, 0, 1, INT_MAX)); }

void distances(NodeFacts& node) {
  const Dims a = node.shape(0, 2, 2);
  const Dims b = node.shape(1, 2, 2);
  node.set_shape(0, {a[0], b[0]});
  node.agree(a[1], b[1], 0, 1, "the number of coordinates");
}

}  // namespace

Operators runtime_products_operators() {
  using enum Family;
  return {
      {.names = "MoE",
       .domain = microsoft,
       .family = Layer,
       .signature =
           from_runtime("A mixture of experts: each token goes to its k best feed-forward networks."),
       .shape = like_input,
       .macs = uncounted_macs},
      {.names = "QMoE",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MoE with quantised weights."),
       .shape = like_input,
       .macs = uncounted_macs},
      {.names = "MatMulNBits",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul by a [K, N] weight quantised in blocks to a few bits."),
       .check = check_matmul_n_bits,
       .shape = matmul_by_packed,
       .macs = matmul_macs},
      {.names = "MatMulBnb4",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul by a weight quantised to 4-bit floats."),
       .shape = matmul_by_packed,
       .macs = matmul_macs},
      {.names = "FusedMatMul",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul of inputs that may be transposed, times alpha."),
       .shape = fused_matmul,
       .macs = matmul_macs},
      {.names = "TransposeMatMul",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul of inputs that may be transposed, times alpha."),
       .shape = fused_matmul,
       .macs = matmul_macs},
      {.names = "GemmFastGelu",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul, a bias and FastGelu."),
       .shape = fused_matmul,
       .macs = matmul_macs},
      {.names = "DynamicQuantizeMatMul",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Quantises A, multiplies it by a quantised B, and gives floats."),
       .shape = plain_matmul,
       .macs = matmul_macs},
      {.names = "MatMulIntegerToFloat",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul of quantised inputs that gives floats."),
       .shape = plain_matmul,
       .macs = matmul_macs},
      {.names = "FusedGemm",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Gemm and an activation."),
       .shape = gemm,
       .macs = matmul_macs},
      {.names = "QGemm",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Gemm on quantised inputs."),
       .shape = gemm,
       .macs = matmul_macs},
      {.names = "DynamicQuantizeLSTM",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("LSTM with quantised weights."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 0);
             recurrent(node, {});
           },
       .macs = uncounted_macs},
      {.names = "AttnLSTM",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("LSTM that attends to a memory at each step."),
       .shape = [](NodeFacts& node) { recurrent(node, {}); },
       .macs = uncounted_macs},
      {.names = "FusedMatMulActivation",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("FusedMatMul and an activation."),
       .shape = fused_matmul,
       .macs = matmul_macs},
      {.names = "MatMulInteger16",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul of 16-bit integers that gives 32-bit ones."),
       .shape = matmul_integer_16,
       .macs = matmul_macs},
      {.names = "MatMulFpQ4",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul by a weight that is packed in blocks of 4-bit integers."),
       .shape = matmul_by_blob,
       .macs = matmul_macs},
      {.names = "QOrderedMatMul",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("MatMul of 8-bit values in cuBLASLt's orders."),
       .shape =
           [](NodeFacts& node) {
             node.set_shape(0, matmul_shape(node, node.shape(0, 1), node.shape(2, 1), 0, 2));
           },
       .macs = matmul_macs},
      {.names = "GemmFloat8",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Gemm on inputs that may be 8-bit floats, with a scale for each."),
       .shape =
           [](NodeFacts& node) {
             node.set_dtype(0, static_cast<int>(node.integer("dtype")));
             gemm_of_first_two(node);
           },
       .macs = matmul_macs},
      {.names = "SparseToDenseMatMul",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Multiplies a sparse matrix by a dense one."),
       .shape = gemm_of_first_two,
       .macs = uncounted_macs},
      {.names = "CDist",
       .domain = microsoft,
       .signature = from_runtime("Gives the distance from each row of one matrix to each row of another."),
       .shape = distances,
       .macs = matmul_macs},
      {.names = "Inverse",
       .domain = microsoft,
       .signature = from_runtime("Inverts each square matrix in the last two axes."),
       .shape = same_shape,
       .macs = uncounted_macs},
  };
}

}  // namespace onnx_lsp
