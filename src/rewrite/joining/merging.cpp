#include "onnx_lsp/rewrite/joining/merging.h"

#include <absl/strings/strip.h>

#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using NameSet = absl::flat_hash_set<std::string>;

std::string name_of_function(const FunctionProto& function) {
  return operator_name(function.domain(), function.name(), function.overload());
}

/// Whether each node of a domain is the same operator at two versions of it. A call is at any.
bool means_the_same(onnx::ModelProto& model, const std::string& domain, std::int64_t from, std::int64_t to) {
  bool is_same = true;
  for_each_of<NodeProto>(model, [&](const NodeProto& node) {
    const auto schema_at = [&](std::int64_t version) {
      return Registry::built_in()->find(domain, node.op_type(), version).schema;
    };
    if (from != to && canonical_domain(node.domain()) == domain &&
        std::ranges::count(model.functions(), operator_name(node), name_of_function) == 0)
      is_same = is_same && schema_at(from) != nullptr && schema_at(from) == schema_at(to);
  });
  return is_same;
}

void merge_imports(onnx::ModelProto& whole, JoinPart& part) {
  for (const auto& own : part.model.proto().opset_import()) {
    const std::string domain(canonical_domain(own.domain()));
    const auto other = std::ranges::find(*whole.mutable_opset_import(), domain,
                                         [](const auto& each) { return canonical_domain(each.domain()); });
    if (other == whole.mutable_opset_import()->end()) {
      *whole.add_opset_import() = own;
    } else if (means_the_same(whole, domain, other->version(), own.version()) &&
               own.version() > other->version()) {
      other->set_version(own.version());
    } else if (!means_the_same(part.model.proto(), domain, own.version(), other->version())) {
      throw Refusal(fmt::format("{} needs version {} of the domain {}, and an earlier part needs version {}",
                                part.name, own.version(), quote(domain), other->version()));
    }
  }
}

/// A node's module is in its name, or in the `namespace` of its metadata if it has that.
void put_in_module(GraphProto& graph, const std::string& module) {
  NameSet taken;
  for (NodeProto& node : *graph.mutable_node()) {
    const std::string stem = fmt::format(
        "/{}/{}", module, node.name().empty() ? node.op_type() : absl::StripPrefix(node.name(), "/"));
    node.set_name(stem);
    for (size_t count = taken.size(); !taken.insert(node.name()).second; ++count)
      node.set_name(fmt::format("{}_{}", stem, count));
    for (auto& entry : *node.mutable_metadata_props()) {
      if (entry.key() != "namespace") continue;
      const std::string& old = entry.value();
      entry.set_value(module + (old.starts_with(": ")                       ? old
                                : old.starts_with("_empty_nn_module_stack") ? "/" + node.op_type()
                                                                            : "/" + old));
    }
  }
}

void merge_header(onnx::ModelProto& whole, const JoinPart& part) {
  const onnx::ModelProto& own = part.model.proto();
  if (whole.doc_string().empty() && own.has_doc_string()) whole.set_doc_string(own.doc_string());
  for (const auto& entry : own.metadata_props()) {
    const auto other =
        std::ranges::find(whole.metadata_props(), entry.key(), &onnx::StringStringEntryProto::key);
    const bool is_taken = other != whole.metadata_props().end();
    if (is_taken && other->value() == entry.value()) continue;
    (*whole.add_metadata_props() = entry).set_key(is_taken ? part.name + "/" + entry.key() : entry.key());
  }
  whole.mutable_functions()->MergeFrom(own.functions());
  whole.mutable_configuration()->MergeFrom(own.configuration());
}

}  // namespace

void pin_weights(Model& model, const ShouldStop& should_stop) {
  load_new_weights(model);
  const Model source = model.copy();
  WeightReader weights(source);
  change_tensors(model, [&](TensorProto& tensor, const std::string&) {
    auto reference = find_reference(tensor);
    if (!reference) return;
    if (byte_size(tensor).value_or(UINT64_MAX) <= largest_inline_tensor)
      return void(tensor = weights.load(tensor));
    const std::string checksum = weights.checksum(tensor, should_stop);
    const fs::path file = fs::absolute(weights.place(*reference).file).lexically_normal();
    weights.open(*reference, tensor);
    tensor.clear_external_data();
    if (reference->storage == Storage::External) tensor.clear_data_location();
    refer_to_embedded(tensor, file.generic_string(), reference->offset, reference->length.value(),
                      reference->field);
    set_entry(tensor, checksum_key, checksum);
  });
  static_cast<Provenance&>(model) = {.folder = source.folder};
}

void tell_functions_apart(std::vector<JoinPart>& parts) {
  NameSet taken;
  for (JoinPart& part : parts) {
    NameSet own;
    for (const FunctionProto& each : part.model.proto().functions()) own.insert(name_of_function(each));
    for_each_of<NodeProto>(part.model.proto(), [&](const NodeProto& node) {
      if (!node.domain().empty() && !own.contains(operator_name(node))) taken.insert(operator_name(node));
    });
  }
  for (JoinPart& part : parts) {
    NewNames names;
    for (FunctionProto& each : *part.model.proto().mutable_functions()) {
      const std::string old = name_of_function(each);
      const std::string stem = each.name();
      for (int count = 2; !taken.insert(name_of_function(each)).second; ++count)
        each.set_name(names[old] = fmt::format("{}_{}", stem, count));
    }
    if (names.empty()) continue;
    for_each_of<NodeProto>(part.model.proto(), [&](NodeProto& node) {
      if (const auto found = names.find(operator_name(node)); found != names.end())
        node.set_op_type(found->second);
    });
  }
}

NewNames merge_part(onnx::ModelProto& whole, JoinPart& part, const NewNames& fed) {
  onnx::ModelProto& own = part.model.proto();
  merge_imports(whole, part);
  const std::int64_t version = std::max(whole.ir_version(), own.ir_version());
  set_ir_version(whole, version);
  set_ir_version(own, version);
  GraphProto& graph = *own.mutable_graph();
  const auto is_fed = [&](const auto& each) { return fed.contains(each.name()); };
  drop_if(*graph.mutable_input(), is_fed);
  drop_if(*graph.mutable_initializer(), is_fed);
  drop_if(*graph.mutable_value_info(), is_fed);

  NameSet earlier;
  for_each_value_name(*whole.mutable_graph(), [&](const std::string& name) { earlier.insert(name); });
  NameSet taken = earlier;
  for_each_value_name(graph, [&](const std::string& name) { taken.insert(name); });
  const auto fresh = [&](const std::string& old) {
    std::string name = part.name + "/" + std::string(absl::StripPrefix(old, "/"));
    while (!taken.insert(name).second) name += "_";
    return name;
  };
  NewNames names = fed;
  for_each_value_name(graph, [&](const std::string& name) {
    if (earlier.contains(name) && !names.contains(name)) names[name] = fresh(name);
  });
  // An input that the part only passes on needs a value of its own, to be an output by its own name.
  NewNames passed;
  for (const auto& output : graph.output()) {
    if (is_fed(output)) passed.try_emplace(output.name(), fresh(output.name()));
  }
  const Repeated<onnx::ValueInfoProto> outputs = graph.output();
  rename_values(graph, names);
  for (int at = 0; at < outputs.size(); ++at) {
    const auto copy = passed.find(outputs[at].name());
    if (copy == passed.end()) continue;
    graph.mutable_output(at)->set_name(copy->second);
    if (std::exchange(names[copy->first], copy->second) == copy->second) continue;
    NodeProto& node = *graph.add_node();
    node.set_op_type("Identity");
    node.add_input(fed.at(copy->first));
    node.add_output(copy->second);
  }
  put_in_module(graph, part.name);

  merge_header(whole, part);
  graph.mutable_output()->MergeFrom(whole.graph().output());
  whole.mutable_graph()->clear_output();
  graph.clear_name();
  whole.mutable_graph()->MergeFrom(graph);
  return names;
}

}  // namespace onnx_lsp
