#include "onnx_lsp/transform/renaming.h"

#include "onnx_lsp/model/references.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {
namespace {

using NameVisit = std::function<void(std::string&)>;

void visit_node_names(Repeated<NodeProto>& nodes, const NameVisit& visit) {
  for (NodeProto& node : nodes) {
    for (auto* list : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *list) {
        if (!name.empty()) visit(name);
      }
    }
    for_each_graph(node, [&](GraphProto& graph) {
      absl::flat_hash_set<std::string> sealed;
      for (const auto* list : {&graph.input(), &graph.output()}) {
        for (int at = 0; at < list->size() && has_sealed_graphs(node); ++at)
          sealed.insert(list->Get(at).name());
      }
      for_each_value_name(graph, [&](std::string& name) {
        if (!sealed.contains(name)) visit(name);
      });
    });
  }
}

}  // namespace

void for_each_message(google::protobuf::Message& root,
                      absl::FunctionRef<void(google::protobuf::Message&)> visit) {
  visit(root);
  const auto& reflection = *root.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(root, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) for_each_message(*reflection.MutableMessage(&root, field), visit);
    for (int at = 0; field->is_repeated() && at < reflection.FieldSize(root, field); ++at)
      for_each_message(*reflection.MutableRepeatedMessage(&root, field, at), visit);
  }
}

void for_each_value_name(GraphProto& graph, const NameVisit& visit) {
  for (auto* list : {graph.mutable_input(), graph.mutable_output()}) {
    for (auto& each : *list) visit(*each.mutable_name());
  }
  for (auto& each : *graph.mutable_initializer()) visit(*each.mutable_name());
  for (auto& each : *graph.mutable_sparse_initializer()) visit(*each.mutable_values()->mutable_name());
  visit_node_names(*graph.mutable_node(), visit);
  for (auto& each : *graph.mutable_value_info()) visit(*each.mutable_name());
  for (auto& each : *graph.mutable_quantization_annotation()) {
    visit(*each.mutable_tensor_name());
    for (auto& entry : *each.mutable_quant_parameter_tensor_names()) visit(*entry.mutable_value());
  }
}

void for_each_value_name(FunctionProto& function, const NameVisit& visit) {
  for (auto* list : {function.mutable_input(), function.mutable_output()})
    std::ranges::for_each(*list, visit);
  visit_node_names(*function.mutable_node(), visit);
  for (auto& each : *function.mutable_value_info()) visit(*each.mutable_name());
}

void rename_values(GraphProto& graph, const NewNames& names) {
  for_each_value_name(graph, [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  });
}

void declare(Dimension& dimension, const Dim& size) {
  if (const auto number = size.integer()) return dimension.set_dim_value(*number);
  size.is_known() ? dimension.set_dim_param(size.text()) : dimension.clear_value();
}

std::vector<std::string> dimension_names(GraphProto& graph) {
  std::vector<std::string> names;
  absl::flat_hash_set<std::string> seen{""};
  for_each_of<Dimension>(graph, [&](const Dimension& each) {
    if (seen.insert(each.dim_param()).second) names.push_back(each.dim_param());
  });
  return names;
}

void replace_dimensions(GraphProto& graph, const NewSizes& sizes) {
  for_each_of<Dimension>(graph, [&](Dimension& each) {
    if (each.dim_param().empty()) return;
    if (const auto whole = sizes.find(each.dim_param()); whole != sizes.end())
      return declare(each, whole->second);
    bool is_mentioned = false;
    const Dim formula = parse_dim(each.dim_param(), [&](std::string_view word) {
      const auto found = sizes.find(word);
      is_mentioned |= found != sizes.end();
      return found != sizes.end() ? found->second : Dim::symbol(std::string(word), 0);
    });
    if (is_mentioned) declare(each, formula);
  });
}

int drop_annotations(onnx::ModelProto& model) {
  int count = 0;
  for_each_message(model, [&](google::protobuf::Message& message) {
    // Loaders leave the entries, with the model's folder, on a tensor whose data they have read in.
    if (auto* tensor = dynamic_cast<TensorProto*>(&message)) {
      const bool is_reference = find_reference(*tensor).has_value();
      drop_if(*tensor->mutable_external_data(),
              [&](const auto& each) { return !is_reference || each.key() == "basepath"; });
    }
    const auto& reflection = *message.GetReflection();
    for (const char* name : {"doc_string", "metadata_props"}) {
      const auto* field = message.GetDescriptor()->FindFieldByName(name);
      if (field == nullptr) continue;
      count += field->is_repeated() ? reflection.FieldSize(message, field)
                                    : static_cast<int>(reflection.HasField(message, field));
      reflection.ClearField(&message, field);
    }
  });
  return count;
}

}  // namespace onnx_lsp
