#include "onnx_lsp/transform/anonymize.h"

#include <set>

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {
namespace {

/// Numbers the names of one kind. No new name is also an old one, so a search for those finds nothing.
class Numbering {
 public:
  absl::flat_hash_set<std::string> old;
  NewNames names;

  const std::string& of(const std::string& name, const std::string& stem) {
    const auto [entry, is_new] = names.try_emplace(name);
    while (is_new && (entry->second.empty() || old.contains(entry->second)))
      entry->second = stem + std::to_string(counts_[stem]++);
    return entry->second;
  }

 private:
  absl::flat_hash_map<std::string, int> counts_;
};

NewNames hide_values(onnx::ModelProto& model) {
  Numbering numbering;
  GraphProto& graph = *model.mutable_graph();
  const auto visit_all = [&](const std::function<void(std::string&)>& visit) {
    for_each_value_name(graph, visit);
    for (FunctionProto& each : *model.mutable_functions()) for_each_value_name(each, visit);
  };
  visit_all([&](const std::string& name) { numbering.old.insert(name); });
  for (const auto& each : graph.input()) numbering.of(each.name(), "in");
  for (const auto& each : graph.output()) numbering.of(each.name(), "out");
  for (const auto& each : graph.initializer()) numbering.of(each.name(), "w");
  visit_all([&](std::string& name) { name = numbering.of(name, "v"); });
  return std::move(numbering.names);
}

/// A formula of the inputs' names, such as `past + 1`, stays that formula of their new names.
void hide_dimensions(onnx::ModelProto& model) {
  Numbering numbering;
  for_each_of<Dimension>(model, [&](const Dimension& each) { numbering.old.insert(each.dim_param()); });
  for_each_of<Dimension>(model, [&](Dimension& each) {
    if (each.dim_param().empty()) return;
    const Dim formula = parse_dim(each.dim_param(), [&](std::string_view word) {
      return numbering.old.contains(word) ? Dim::symbol(numbering.of(std::string(word), "d"), 0) : Dim();
    });
    each.set_dim_param(formula.is_formula() ? formula.text() : numbering.of(each.dim_param(), "d"));
  });
}

/// Returns the operators that are not known and not functions. They keep their names, which a runtime needs.
std::set<std::string> hide_functions(onnx::ModelProto& model) {
  const std::string domain = "local";
  Numbering functions;
  Numbering attributes;
  for (const FunctionProto& each : model.functions()) functions.old.insert(each.name());
  for (FunctionProto& each : *model.mutable_functions()) {
    each.set_name(functions.of(operator_name(each.domain(), each.name(), each.overload()), "f"));
    each.set_domain(domain);
    each.clear_overload();
    for (std::string& name : *each.mutable_attribute()) name = attributes.of(name, "a");
    for (auto& given : *each.mutable_attribute_proto()) given.set_name(attributes.of(given.name(), "a"));
  }
  std::set<std::string> custom;
  absl::flat_hash_set<std::string> domains{""};
  for_each_of<NodeProto>(model, [&](NodeProto& node) {
    const auto callee = functions.names.find(operator_name(node));
    for (AttributeProto& each : *node.mutable_attribute()) {
      if (!each.ref_attr_name().empty()) each.set_ref_attr_name(attributes.of(each.ref_attr_name(), "a"));
      if (callee != functions.names.end()) each.set_name(attributes.of(each.name(), "a"));
    }
    if (callee != functions.names.end()) {
      node.set_op_type(callee->second);
      node.set_domain(domain);
      node.clear_overload();
    } else if (Registry::built_in()->history(canonical_domain(node.domain()), node.op_type()).empty()) {
      custom.insert(quote(operator_name(node)));
    }
    domains.emplace(canonical_domain(node.domain()));
  });
  const auto settle = [&](Opsets& imports) {
    drop_if(imports, [&](const auto& each) { return !domains.contains(canonical_domain(each.domain())); });
    if (model.functions().empty() || imported_version(imports, domain)) return;
    auto& added = *imports.Add();
    added.set_domain(domain);
    added.set_version(imported_version(model.opset_import(), domain).value_or(1));
  };
  settle(*model.mutable_opset_import());
  for (FunctionProto& each : *model.mutable_functions()) settle(*each.mutable_opset_import());
  return custom;
}

/// Drops each field that no runtime needs and that can hold text. A field that we do not know may too.
void drop_descriptions(onnx::ModelProto& model) {
  drop_annotations(model);
  for_each_message(model, [](google::protobuf::Message& message) {
    message.GetReflection()->MutableUnknownFields(&message)->Clear();
    for (const char* name :
         {"producer_name", "producer_version", "model_version", "training_info", "denotation",
          "configuration", "device_configurations", "quantization_annotation"}) {
      if (const auto* field = message.GetDescriptor()->FindFieldByName(name))
        message.GetReflection()->ClearField(&message, field);
    }
    if (auto* node = dynamic_cast<NodeProto*>(&message)) node->clear_name();
    if (auto* graph = dynamic_cast<GraphProto*>(&message)) graph->set_name("g");
    if (auto* attribute = dynamic_cast<AttributeProto*>(&message)) {
      if (attribute->has_t()) attribute->mutable_t()->clear_name();
      for (TensorProto& each : *attribute->mutable_tensors()) each.clear_name();
      if (attribute->has_sparse_tensor()) attribute->mutable_sparse_tensor()->mutable_values()->clear_name();
    }
    if (auto* sparse = dynamic_cast<onnx::SparseTensorProto*>(&message);
        sparse != nullptr && sparse->has_indices())
      sparse->mutable_indices()->clear_name();
  });
  model.clear_domain();
}

}  // namespace

Anonymized anonymize(const Model& model, std::uint64_t seed, const TensorNames& kept) {
  Anonymized result{model.copy()};
  onnx::ModelProto& proto = result.model.proto();
  proto.clear_training_info();
  result.replaced = randomize_weights(result.model, seed, kept);
  drop_descriptions(proto);
  result.names = hide_values(proto);
  hide_dimensions(proto);
  if (const auto custom = hide_functions(proto); !custom.empty())
    result.notes.push_back(
        fmt::format("a custom operator keeps its name, and the names and integers of its attributes: {}",
                    fmt::join(custom, ", ")));
  static_cast<Provenance&>(result.model) = {.new_weights = result.model.new_weights,
                                            .new_weights_folder = result.model.new_weights_folder,
                                            .is_fragment = model.is_fragment};
  return result;
}

}  // namespace onnx_lsp
