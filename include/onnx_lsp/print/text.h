#pragma once

// Prints a model as ONNX text, the syntax that onnx.parser reads.

#include <functional>
#include <string>
#include <string_view>

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Prints a model as ONNX text. A tensor whose data is elsewhere is written as its reference.
std::string print_text(const Model& model);

// The functions below spell the pieces of ONNX text.

/// How the elements of a float16 tensor, or of a narrower float, are spelt. Upstream's parser reads only
/// bits.
enum class NarrowFloats : std::uint8_t { AsBits, AsNumbers };

/// Spells a string in quotes. A line end in it stays as it is.
std::string text_string(std::string_view content);
/// Spells a string in quotes and on one line, with any line end escaped.
std::string text_line(std::string_view content);
/// Spells a name, in quotes unless it is an identifier that cannot be taken for a type.
std::string text_name(std::string_view name);
/// Spells the header of a whole model, with its line end.
std::string text_header(const onnx::ModelProto& model, bool is_fragment = false);
/// Spells a type, as in `float[batch, 4]`.
std::string text_type(const onnx::TypeProto& type);
/// Spells a value's type, if it has one, and its name.
std::string text_declaration(const onnx::ValueInfoProto& info);
/// Spells a tensor, as in `float[2] name = {1.0, 2.0}`. The name is written as given, and may be empty.
std::string text_tensor(const TensorProto& tensor, const std::string& name,
                        NarrowFloats floats = NarrowFloats::AsBits);
std::string text_sparse(const onnx::SparseTensorProto& sparse, const std::string& name);
/// Joins the elements of a list or a tensor with commas. Those of a long list are wrapped, with a fixed
/// number on each line, so that changing one changes one line.
std::string text_elements(int count, bool are_integers, const std::function<std::string(int index)>& spell);
/// Spells an attribute, as in `axis = 1`. `margin` is the indentation of the lines of any subgraph.
std::string text_attribute(const AttributeProto& attribute, const std::string& margin = "",
                           NarrowFloats floats = NarrowFloats::AsBits);
std::string text_operator(const NodeProto& node);
std::string text_node(const NodeProto& node, const std::string& margin = "",
                      NarrowFloats floats = NarrowFloats::AsBits);
/// Turns the name of a subgraph into a plain identifier, which is all that the upstream parser reads there.
std::string plain_name(std::string name);
/// Spells a list of keys and values, as in `["key": "value"]`.
std::string text_entries(const Repeated<onnx::StringStringEntryProto>& entries);
/// Whether the upstream parser reads the word as a type or a number where an attribute's value starts.
bool is_keyword(std::string_view word);

}  // namespace onnx_lsp
