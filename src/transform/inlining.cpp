#include "onnx_lsp/transform/inlining.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Nodes = Repeated<NodeProto>;

constexpr size_t most_inlined_nodes = 2'000'000;

class Expansion {
 public:
  Expansion(const NodeProto& call, const FunctionProto& function, FreshNames& names)
      : call_(call),
        function_(function),
        names_(names),
        prefix_((call.name().empty() ? names.take(function.name()) : call.name()) + "/") {}

  Nodes run() {
    renamed_[""];
    for (int at = 0; at < function_.input_size(); ++at)
      renamed_[function_.input(at)] = at < call_.input_size() ? call_.input(at) : "";
    std::vector<int> copied;
    for (int at = 0; at < std::min(function_.output_size(), call_.output_size()); ++at) {
      if (!call_.output(at).empty() && !renamed_.try_emplace(function_.output(at), call_.output(at)).second)
        copied.push_back(at);
    }
    Nodes nodes = function_.node();
    rewrite(nodes);
    // A function may return one of its inputs, or one value twice.
    for (const int at : copied) {
      NodeProto& copy = *nodes.Add();
      copy.set_op_type("Identity");
      copy.add_input(renamed_[function_.output(at)]);
      copy.add_output(call_.output(at));
    }
    return nodes;
  }

 private:
  void rename(std::string& name) {
    const auto [known, is_new] = renamed_.try_emplace(name);
    if (is_new) known->second = names_.take(prefix_ + name);
    name = known->second;
  }

  void rewrite(GraphProto& graph) {
    for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (auto& each : *list) rename(*each.mutable_name());
    }
    for (auto& each : *graph.mutable_initializer()) rename(*each.mutable_name());
    for (auto& each : *graph.mutable_sparse_initializer()) rename(*each.mutable_values()->mutable_name());
    rewrite(*graph.mutable_node());
  }

  void rewrite_sealed(GraphProto& graph) {
    auto outer = renamed_;
    for (const auto* list : {&graph.input(), &graph.output()}) {
      for (const auto& each : *list) renamed_[each.name()] = each.name();
    }
    rewrite(graph);
    renamed_ = std::move(outer);
  }

  void rewrite(Nodes& nodes) {
    for (NodeProto& node : nodes) {
      for (auto* list : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *list) rename(name);
      }
      if (!node.name().empty()) node.set_name(names_.take(prefix_ + node.name()));
      if (node.metadata_props().empty()) *node.mutable_metadata_props() = call_.metadata_props();
      // A graph that the call passes in has the caller's names, so the attributes are bound last.
      for_each_graph(
          node, [&](GraphProto& graph) { has_sealed_graphs(node) ? rewrite_sealed(graph) : rewrite(graph); });
      bind_attributes(node);
    }
  }

  void bind_attributes(NodeProto& node) const {
    for (int at = node.attribute_size() - 1; at >= 0; --at) {
      const std::string reference = node.attribute(at).ref_attr_name();
      if (reference.empty()) continue;
      const auto* given = find_attribute(call_.attribute(), reference);
      if (given == nullptr) given = find_attribute(function_.attribute_proto(), reference);
      if (given == nullptr) {
        node.mutable_attribute()->DeleteSubrange(at, 1);
        continue;
      }
      const std::string name = node.attribute(at).name();
      (*node.mutable_attribute(at) = *given).set_name(name);
    }
  }

  const NodeProto& call_;
  const FunctionProto& function_;
  FreshNames& names_;
  const std::string prefix_;
  absl::flat_hash_map<std::string, std::string> renamed_;
};

class Inliner {
 public:
  explicit Inliner(onnx::ModelProto& model) : model_(model), names_(model) {
    for (const FunctionProto& each : model.functions())
      functions_[operator_name(each.domain(), each.name(), each.overload())] = &each;
    for (const auto& opset : model.opset_import())
      versions_[canonical_domain(opset.domain())] = opset.version();
  }

  int run() {
    inline_into(*model_.mutable_graph());
    if (!keeps_functions_) model_.clear_functions();
    return calls_;
  }

 private:
  void inline_into(GraphProto& graph, int depth = 0) {
    Nodes nodes;
    for (NodeProto& node : *graph.mutable_node()) append(node, nodes, depth);
    *graph.mutable_node() = std::move(nodes);
  }

  void append(NodeProto& node, Nodes& nodes, int depth) {
    if (depth > max_nesting || ++count_ > most_inlined_nodes)
      throw Error("the functions cannot be inlined: their calls nest over {} deep, or make over {} nodes",
                  max_nesting, number_text(most_inlined_nodes));
    const auto found = functions_.find(operator_name(node));
    if (found != functions_.end() && fits_opsets(*found->second, found->second->node())) {
      ++calls_;
      for (const auto& opset : found->second->opset_import()) {
        if (versions_.try_emplace(canonical_domain(opset.domain()), opset.version()).second)
          *model_.add_opset_import() = opset;
      }
      for (NodeProto& inner : expand_call(node, *found->second, names_)) append(inner, nodes, depth + 1);
      return;
    }
    keeps_functions_ |= found != functions_.end();
    for_each_graph(node, [&](GraphProto& graph) { inline_into(graph, depth); });
    *nodes.Add() = std::move(node);
  }

  /// Whether each node of a function is the same version of its operator at the model's opsets as at its own.
  [[nodiscard]] bool fits_opsets(const FunctionProto& function, const Nodes& nodes) const {
    return std::ranges::all_of(nodes, [&](const NodeProto& node) {
      const std::string_view domain = canonical_domain(node.domain());
      const auto own = std::ranges::find(function.opset_import(), domain,
                                         [](const auto& each) { return canonical_domain(each.domain()); });
      const auto outer = versions_.find(domain);
      const auto schema_at = [&](std::int64_t opset) {
        return Registry::built_in()->find(domain, node.op_type(), opset).schema;
      };
      bool fits = own == function.opset_import().end() || outer == versions_.end() ||
                  own->version() == outer->second || functions_.contains(operator_name(node));
      // Nothing says at which versions an unknown operator has changed.
      if (!fits)
        fits = schema_at(own->version()) != nullptr && schema_at(own->version()) == schema_at(outer->second);
      for_each_body(node, [&](const GraphProto& graph, const auto&) {
        fits = fits && fits_opsets(function, graph.node());
      });
      return fits;
    });
  }

  onnx::ModelProto& model_;
  FreshNames names_;
  absl::flat_hash_map<std::string, const FunctionProto*> functions_;
  absl::flat_hash_map<std::string, std::int64_t> versions_;
  size_t count_ = 0;
  int calls_ = 0;
  bool keeps_functions_ = false;
};

}  // namespace

FreshNames::FreshNames(const onnx::ModelProto& model) {
  add(model.graph());
  for (const FunctionProto& function : model.functions()) {
    for (const std::string& name : function.input()) taken_[name];
    add(function.node());
  }
}

void FreshNames::add(const Nodes& nodes) {
  for (const NodeProto& node : nodes) {
    taken_[node.name()];
    for (const std::string& name : node.output()) taken_[name];
    for_each_body(node, [&](const GraphProto& graph, const auto&) { add(graph); });
  }
}

void FreshNames::add(const GraphProto& graph) {
  for (const auto* list : {&graph.input(), &graph.value_info()}) {
    for (const auto& each : *list) taken_[each.name()];
  }
  for (const auto& each : graph.initializer()) taken_[each.name()];
  for (const auto& each : graph.sparse_initializer()) taken_[each.values().name()];
  add(graph.node());
}

std::string FreshNames::take(const std::string& stem) {
  std::string name = stem;
  while (!taken_.try_emplace(name).second) name = fmt::format("{}_{}", stem, ++taken_[stem]);
  return name;
}

Nodes expand_call(const NodeProto& call, const FunctionProto& function, FreshNames& names) {
  return Expansion(call, function, names).run();
}

int inline_functions(onnx::ModelProto& model) { return model.functions().empty() ? 0 : Inliner(model).run(); }

}  // namespace onnx_lsp
