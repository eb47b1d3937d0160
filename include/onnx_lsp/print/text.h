#pragma once

#include <string>
#include <string_view>

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// The model as ONNX text. A tensor whose data is elsewhere is written as its reference.
std::string print_text(const Model& model);

// Its pieces.

std::string text_string(std::string_view content);
/// The same on one line.
std::string text_line(std::string_view content);
/// In quotes unless it is an identifier that cannot be taken for a type.
std::string text_name(std::string_view name);
/// `float[batch, 4]`.
std::string text_type(const onnx::TypeProto& type);
/// `float[2] name = {1.0, 2.0}`. The name is written as given, and may be empty.
std::string text_tensor(const onnx::TensorProto& tensor, const std::string& name);
std::string text_sparse(const onnx::SparseTensorProto& sparse, const std::string& name);
/// `axis = 1`. `margin` is the indentation of the lines of any subgraph.
std::string text_attribute(const onnx::AttributeProto& attribute, const std::string& margin = "");
std::string text_operator(const onnx::NodeProto& node);
std::string text_node(const onnx::NodeProto& node, const std::string& margin = "");
/// What the text makes of the name of a subgraph: upstream reads only a plain identifier there.
std::string plain_name(std::string name);
std::string text_entries(const Repeated<onnx::StringStringEntryProto>& entries);
/// Whether the upstream parser reads the word as a type or a number where an attribute's value starts.
bool is_keyword(std::string_view word);

}  // namespace onnx_lsp
