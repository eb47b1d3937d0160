#include "onnx_lsp/model/index.h"

#include <fmt/format.h>

#include "onnx_lsp/model/index_builder.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

template <class Map>
Map::mapped_type lookup(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

const Value* at(const Values& values, int position) {
  return std::cmp_less(position, values.size()) ? values[position] : nullptr;
}

}  // namespace

Index::Index(const Model& model, const OperatorFinder* operators) : model_(model) {
  const onnx::ModelProto& proto = model.proto();
  Builder::add_scope(*this, {.graph = &proto.graph(), .opsets = &proto.opset_import()});
  for (const auto& function : proto.functions())
    Builder::add_scope(*this, {.function = &function, .opsets = &function.opset_import()});
  Builder(*this, operators).build();
}

void Index::list_messages(const Node& node) const {
  node_by_proto_[node.proto] = &node;
  for (const auto& attribute : node.proto->attribute()) node_by_proto_[&attribute] = &node;
}

const Node* Index::node_of(const void* proto) const {
  const Node* node = node_at({proto});
  return node != nullptr && node->proto == proto ? node : nullptr;
}

const Node* Index::node_of_attribute(const void* proto) const {
  const Node* node = node_at({proto});
  return node != nullptr && node->proto != proto ? node : nullptr;
}

const Node* Index::node_at(const Part& part) const {
  std::call_once(has_nodes_by_proto_, [&] {
    node_by_proto_.reserve(2 * nodes_.size());
    for (const Node* node : nodes_) list_messages(*node);
  });
  return lookup(node_by_proto_, part.owner);
}

const Scope* Index::scope_of(const void* proto) const { return lookup(scope_by_proto_, proto); }

const Value* Index::value_of(const Part& part) const {
  if (part.role == Role::Name) return lookup(value_by_declaration_, part.owner);
  if (part.role != Role::Input && part.role != Role::Output && part.role != Role::Returned) return nullptr;
  const bool is_input = part.role == Role::Input;
  if (const Node* node = node_of(part.owner)) return at(is_input ? node->inputs : node->outputs, part.index);
  const Scope* scope = scope_of(part.owner);
  return scope != nullptr ? at(is_input ? scope->inputs : scope->outputs, part.index) : nullptr;
}

Part Value::definition() const {
  switch (origin) {
    case Origin::Input: return {scope->proto(), Role::Input, position};
    case Origin::Result: return {producer->proto, Role::Output, position};
    case Origin::Outside: return {uses.front().node->proto, Role::Input, uses.front().input};
    default: return {initializer != nullptr ? initializer : &sparse_initializer->values(), Role::Name};
  }
}

bool Value::is_constant() const {
  return initializer != nullptr || (producer != nullptr && producer->proto->op_type() == "Constant");
}

std::string Node::label() const {
  return proto->name().empty() ? fmt::format("node {}", position)
                               : fmt::format("node {} {}", position, quote(proto->name()));
}

const std::string& Scope::output_name(int position) const {
  return graph != nullptr ? graph->output(position).name() : function->output(position);
}

std::string Scope::path() const {
  if (function != nullptr) return operator_name(function->domain(), function->name(), function->overload());
  if (owner == nullptr) return "";
  const std::string outer = parent()->path();
  return fmt::format("{}{}{}.{}", outer, outer.empty() ? "" : "/", owner->position, attribute->name());
}

const Value* Scope::find(std::string_view name) const {
  if (const Value* value = lookup(names, name)) return value;
  return owner != nullptr ? parent()->find(name) : nullptr;
}

const Node* ancestor_in(const Scope& scope, const Node* node) {
  while (node != nullptr && node->scope != &scope) node = node->scope->owner;
  return node;
}

bool is_ready(const Value& value, const Node& node) {
  if (value.producer == nullptr) return true;
  const Node* user = ancestor_in(*value.scope, &node);
  return user != nullptr && value.producer->position < user->position;
}

}  // namespace onnx_lsp
