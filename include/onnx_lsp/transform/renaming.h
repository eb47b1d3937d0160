#pragma once

// Changes the names of a model's values and dimensions, and drops what only describes it.

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "onnx_lsp/model/model.h"
#include "onnx_lsp/operators/formulas/dim.h"

namespace onnx_lsp {

using Dimension = onnx::TensorShapeProto::Dimension;
using NewNames = absl::flat_hash_map<std::string, std::string>;
using NewSizes = absl::flat_hash_map<std::string, Dim>;

/// Calls `visit` on a message, and then on each message in it, at any depth.
void for_each_message(google::protobuf::Message& root,
                      absl::FunctionRef<void(google::protobuf::Message&)> visit);
/// Does the same for the messages of one type.
template <class Wanted>
void for_each_of(google::protobuf::Message& root, absl::FunctionRef<void(Wanted&)> visit) {
  for_each_message(root, [&](google::protobuf::Message& each) {
    if (each.GetDescriptor() == Wanted::descriptor()) visit(static_cast<Wanted&>(each));
  });
}

/// Calls `visit` on each place that names a value, in subgraphs too. It passes over the inputs and outputs of
/// a sealed subgraph, which a runtime finds by name.
void for_each_value_name(GraphProto& graph, const std::function<void(std::string&)>& visit);
void for_each_value_name(FunctionProto& function, const std::function<void(std::string&)>& visit);
/// Renames values all at once, so two may swap their names.
void rename_values(GraphProto& graph, const NewNames& names);

/// Declares a size as a number, as a name, or as unknown.
void declare(Dimension& dimension, const Dim& size);
/// Lists the names that a graph gives to sizes, each once. A formula counts as one name.
std::vector<std::string> dimension_names(GraphProto& graph);
/// Puts other sizes in the place of some names, in formulas too.
void replace_dimensions(GraphProto& graph, const NewSizes& sizes);

/// Drops the doc strings and the metadata of every part of a model, where exporters record stack traces and
/// paths. Returns how many there were.
int drop_annotations(onnx::ModelProto& model);

}  // namespace onnx_lsp
