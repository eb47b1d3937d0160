#include "onnx_lsp/model/index_builder.h"

#include "onnx_lsp/model/names.h"

namespace onnx_lsp {
namespace {

/// A node in a subgraph sees what is ready outside it, unless its own graph has already defined the name.
Value* resolve(const Scope& scope, std::string_view name, const Node* user) {
  Value* too_late = nullptr;
  for (const Scope* in = &scope; in != nullptr; in = in->parent()) {
    const auto found = in->names.find(name);
    if (found == in->names.end()) continue;
    if (user == nullptr || is_ready(*found->second, *user)) return found->second;
    if (too_late == nullptr) too_late = found->second;
  }
  return too_late;
}

}  // namespace

Index::Builder::Builder(Index& index, const OperatorFinder* operators)
    : index_(index), operators_(operators) {
  for (int root = 1; root <= index_.model_.proto().functions_size(); ++root) {
    const FunctionProto& function = *index_.scopes_[root].function;
    functions_.try_emplace({canonical_domain(function.domain()), function.name(), function.overload()},
                           &index_.scopes_[root]);
  }
}

Scope& Index::Builder::add_scope(Index& index, Scope&& fields) {
  Scope& scope = index.scopes_.emplace_back(std::move(fields));
  scope.id = index.scopes_.size() - 1;
  index.scope_by_proto_[scope.proto()] = &scope;
  return scope;
}

void Index::Builder::build() {
  for (int root = 0; root <= index_.model_.proto().functions_size(); ++root)
    index_scope(index_.scopes_[root]);
  // This comes last, since another thread may still be loading the schemas.
  for (Node* node : connected_) {
    bind_operator(*node);
  }
}

Value& Index::Builder::make_value(const Scope& scope, std::string_view name, Origin origin) {
  Value& value = index_.value_store_.emplace_back();
  value.row = index_.value_store_.size() - 1;
  value.name = name;
  value.scope = &scope;
  value.origin = origin;
  return value;
}

Value* Index::Builder::define(Scope& scope, const std::string& name, Origin origin, int position) {
  if (name.empty()) return nullptr;
  Value& value = make_value(scope, name, origin);
  value.id = value.row;
  value.position = position;
  index_.values_.push_back(&value);
  scope.values.push_back(&value);
  if (const auto [first, is_new] = scope.names.try_emplace(name, &value); !is_new) {
    value.redefines = first->second;
  } else if (scope.owner != nullptr && origin == Origin::Result) {
    // Upstream's checker lets a subgraph's inputs and initializers hide outer values, but not its results.
    const Value* outer = resolve(*scope.parent(), name, scope.owner);
    if (outer != nullptr && is_ready(*outer, *scope.owner)) value.redefines = outer;
  }
  if (value.redefines != nullptr) index_.redefinitions_.push_back(&value);
  return &value;
}

Value* Index::Builder::define_initializer(Scope& scope, const TensorProto& named) {
  const auto found = scope.names.find(named.name());
  Value* value = found != scope.names.end() ? found->second : nullptr;
  if (value == nullptr || value->initializer != nullptr || value->sparse_initializer != nullptr) {
    value = define(scope, named.name(), Origin::Initializer);
  }
  index_.value_by_declaration_[&named] = value;
  return value;
}

void Index::Builder::declare(const Scope& scope, Value* value, const onnx::ValueInfoProto& declaration) {
  if (value == nullptr) return;
  if (value->scope == &scope) value->declarations.push_back(&declaration);
  index_.value_by_declaration_[&declaration] = value;
}

void Index::Builder::define_inputs(Scope& scope) {
  const auto add_input = [&](const std::string& name) {
    Value* value = define(scope, name, Origin::Input, static_cast<int>(scope.inputs.size()));
    scope.inputs.push_back(value);
    return value;
  };
  if (scope.function != nullptr) {
    for (const auto& name : scope.function->input()) add_input(name);
    return;
  }
  for (const auto& input : scope.graph->input()) declare(scope, add_input(input.name()), input);
  for (const auto& tensor : scope.graph->initializer()) {
    if (Value* value = define_initializer(scope, tensor)) value->initializer = &tensor;
  }
  for (const auto& sparse : scope.graph->sparse_initializer()) {
    if (Value* value = define_initializer(scope, sparse.values())) value->sparse_initializer = &sparse;
  }
}

void Index::Builder::add_node(Scope& scope, const NodeProto& proto) {
  Node& node = index_.node_store_.emplace_back(Node{.id = index_.nodes_.size(),
                                                    .proto = &proto,
                                                    .scope = &scope,
                                                    .position = static_cast<int>(scope.nodes.size())});
  index_.nodes_.push_back(&node);
  scope.nodes.push_back(&node);

  for (const auto& name : proto.output()) {
    Value* value = define(scope, name, Origin::Result, static_cast<int>(node.outputs.size()));
    if (value != nullptr) value->producer = &node;
    node.outputs.push_back(value);
  }
}

const Index::Builder::Meaning& Index::Builder::meaning_of(const Node& node) {
  const NodeProto& proto = *node.proto;
  const Opsets* opsets = node.scope->opsets;
  const auto [known, is_new] = meanings_.try_emplace({opsets, proto.domain(), proto.op_type()});
  if (!is_new) return known->second;
  if (listed_imports_.insert(opsets).second) {
    for (const auto& opset : *opsets) imports_[{opsets, canonical_domain(opset.domain())}] = opset.version();
  }
  const auto import = imports_.find({opsets, canonical_domain(proto.domain())});
  if (import == imports_.end()) return known->second;
  known->second.opset = import->second;
  if (operators_ != nullptr)
    known->second.version = operators_->find(proto.domain(), proto.op_type(), import->second);
  return known->second;
}

void Index::Builder::bind_operator(Node& node) {
  const NodeProto& proto = *node.proto;
  auto [opset, version] = meaning_of(node);
  node.opset = opset;
  if (const auto callee = functions_.empty() ? functions_.end()
                                             : functions_.find({canonical_domain(proto.domain()),
                                                                proto.op_type(), proto.overload()});
      callee != functions_.end()) {
    node.callee = callee->second;
    callee->second->callers.push_back(&node);
    return;
  }
  if (operators_ != nullptr && index_.model_.is_fragment && node.scope->opsets->empty())
    version = operators_->guess(proto);
  node.schema = version.schema;
  node.record = version.record;
}

void Index::Builder::connect_inputs(Node& node) {
  for (const auto& name : node.proto->input()) {
    const Use use{&node, static_cast<int>(node.inputs.size())};
    Value* value = name.empty() ? nullptr : resolve(*node.scope, name, &node);
    if (value == nullptr && index_.model_.is_open && &node.scope->root() == &index_.main()) {
      value = define(index_.scopes_.front(), name, Origin::Outside);
    }
    if (value != nullptr) value->uses.push_back(use);
    if (value == nullptr && !name.empty()) index_.undefined_uses_[name].push_back(use);
    node.inputs.push_back(value);
  }
}

void Index::Builder::connect_output(Scope& scope, int position, Value& value) {
  scope.outputs[position] = &value;
  value.is_output |= value.scope == &scope;
  value.returns.emplace_back(&scope, position);
  if (scope.graph != nullptr) declare(scope, &value, scope.graph->output(position));
}

void Index::Builder::connect_outputs(Scope& scope) {
  const int count = scope.graph != nullptr ? scope.graph->output_size() : scope.function->output_size();
  scope.outputs.resize(count);
  for (int position = 0; position < count; ++position) {
    if (Value* value = resolve(scope, scope.output_name(position), nullptr))
      connect_output(scope, position, *value);
  }
  for (const auto& info : scope.value_info()) {
    Value* value = resolve(scope, info.name(), nullptr);
    declare(scope, value, info);
    if (value == nullptr || value->scope != &scope)
      index_.loose_declarations_[info.name()].push_back({&scope, &info});
  }
}

void Index::Builder::index_scope(Scope& scope) {
  const auto& protos = scope.node_protos();
  const size_t values =
      protos.size() +
      (scope.graph != nullptr ? scope.graph->input_size() + scope.graph->initializer_size() : 0);
  scope.names.reserve(values + (values / 16));
  scope.values.reserve(values + (values / 16));
  scope.nodes.reserve(protos.size());
  define_inputs(scope);
  for (const auto& proto : protos) add_node(scope, proto);
  for (const Node* each : scope.nodes) {
    Node& node = *index_.nodes_[each->id];
    connect_inputs(*connected_.emplace_back(&node));
    for_each_body(*node.proto, [&](const GraphProto& graph, const AttributeProto& attribute) {
      Scope& body = add_scope(
          index_, {.graph = &graph, .owner = &node, .attribute = &attribute, .opsets = scope.opsets});
      node.bodies.push_back(&body);
      index_scope(body);
    });
  }
  connect_outputs(scope);
}

}  // namespace onnx_lsp
