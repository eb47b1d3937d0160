#pragma once

// Reads and edits single nodes, for the passes.

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/editing/draft.h"

namespace onnx_lsp {

/// Gives an integer attribute, or else the default of the node's schema, or else `otherwise`.
std::int64_t integer_of(const Node& node, const std::string& name, std::int64_t otherwise = 0);
/// Gives a float attribute, or else the default of the node's schema, or else 0.
double real_of(const Node& node, const std::string& name);
/// Gives a string attribute, or else the default of the node's schema, or else an empty string.
std::string text_of(const Node& node, const std::string& name);
/// Gives the integers of an attribute, of which there are none if the node lacks it.
Integers integers_of(const Node& node, std::string_view name);
/// Gives the elements of a small tensor of floats, if they are all known.
std::optional<std::vector<double>> reals_of(const Facts& facts);
/// Gives a list that a node has as an attribute or as an input, by its opset. It is empty if the node has
/// neither, and there is none if it is not known.
std::optional<Integers> list_of(const Draft& draft, const Node& node, std::string_view attribute,
                                size_t position);
/// Gives the permutation of a Transpose, if it is known.
std::optional<Integers> permutation_of(const Draft& draft, const Node& node);

/// Whether a tensor with `raw_data` is the same all along an axis.
bool repeats_along(const TensorProto& tensor, size_t axis);

/// The part of one axis that a Slice takes.
struct Cutting {
  std::int64_t axis = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t step = 1;
};
/// Gives what a Slice takes of each axis that it names, if all of it is known.
std::optional<std::vector<Cutting>> cuttings_of(const Draft& draft, const Node& node);

void set_attribute(NodeProto& node, AttributeProto attribute);
/// Removes an attribute, and gives it if the node had it.
std::optional<AttributeProto> take_attribute(NodeProto& node, std::string_view name);
/// Sets an input, with omitted ones before it if need be. Omitted inputs at the end are dropped.
void set_input(NodeProto& node, int position, const std::string& name);
/// Gives a Squeeze, an Unsqueeze or a Split its list: as an attribute, or from opset 13 on as its second
/// input.
void set_list(Draft& draft, NodeProto& node, const std::string& attribute, const Integers& list);

/// Gives sizes whose symbols may be 0, as they are for an empty input.
Dims allowing_empty(Dims sizes);
/// Finds a constant with which a Reshape gives the shape `to` from the shape `from`, using 0 and -1.
std::optional<Integers> reshape_target(const Dims& from, const Dims& to);

}  // namespace onnx_lsp
