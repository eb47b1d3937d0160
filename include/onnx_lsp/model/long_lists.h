#pragma once

// Describes the long list attributes in which tree ensembles and vocabularies keep their bulk. Views, briefs
// and costs treat such a list as they do a weight.

#include <string>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

/// A signature that is wider than this has one value a line.
constexpr size_t widest_signature = 100;
/// A list with more elements than this is long.
constexpr int longest_short_list = 100;
/// In ONNX text, each further line of a long list starts with this many spaces, however deep its graph is.
constexpr int wrapped_list_margin = 6;

/// Counts the numbers or strings in a list attribute. Any other attribute has none.
int list_length(const AttributeProto& attribute);
inline bool is_long_list(const AttributeProto& attribute) {
  return list_length(attribute) > longest_short_list;
}
/// Gives the dtype of a tensor that would hold the elements of a list attribute.
int list_dtype(const AttributeProto& attribute);
/// Counts the bytes of a list's elements, as a tensor would hold them.
std::int64_t list_bytes(const AttributeProto& attribute);
/// Spells a list's statistics, as in `min=0, max=9, mean=4.5`. For strings, it counts the distinct ones.
std::string list_statistics(const AttributeProto& attribute);
/// Makes a tensor that has only a list's dtype, length and checksum.
TensorProto omitted_list(const AttributeProto& attribute);
/// Replaces each long list in a model with the tensor that `omitted_list` makes of it.
void replace_long_lists(onnx::ModelProto& model);

}  // namespace onnx_lsp
