#include "onnx_lsp/deploy/questions.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/shapes/endless_shapes.h"

namespace onnx_lsp {
namespace {

/// A larger weight stands in a model as an input, since the runtime would fill it with zeros for nothing.
constexpr std::uint64_t largest_stand_in = std::uint64_t{64} << 20;

const Facts& facts_in(const Application& applied, const Value* value) {
  static const Facts nothing;
  return value != nullptr ? applied.facts[value->row] : nothing;
}

Facts stated(const Facts& facts, Detail detail) {
  Facts kept{.kind = facts.kind, .dtype = facts.dtype};
  if (facts.element) kept.element = std::make_shared<Facts>(stated(*facts.element, detail));
  if (!facts.shape || detail == Detail::Types) return kept;
  kept.shape.emplace();
  for (const Dim& size : *facts.shape) kept.shape->push_back(size.integer() ? size : Dim());
  return kept;
}

void declare_for_question(onnx::ValueInfoProto& value, const std::string& name, const Facts& facts,
                          Detail detail) {
  value.set_name(name);
  write_type(facts.has_type() ? stated(facts, detail) : Facts::tensor(TensorProto::FLOAT),
             *value.mutable_type());
}

bool holds_little(const TensorProto& tensor) {
  return tensor.data_location() != TensorProto::EXTERNAL &&
         byte_size(tensor).value_or(UINT64_MAX) <= largest_inline_tensor;
}

/// Gives the tensor that stands in the model for an input, or null if it stays an input.
const TensorProto* constant_in_question(const Application& applied, size_t position, Detail detail) {
  const Value* value = applied.node.inputs[position];
  const auto* tensor = value != nullptr && value->origin != Origin::Input ? stored_tensor(*value) : nullptr;
  if (tensor == nullptr) return nullptr;
  if (detail == Detail::Constants)
    return byte_size(*tensor).value_or(UINT64_MAX) <= largest_stand_in ? tensor : nullptr;
  // A kernel that resizes checks its scales when it is made.
  return position > 0 && holds_little(*tensor) && is_resizing(*value) ? tensor : nullptr;
}

/// Whether the elements of a constant may matter to the runtime, as axes do and a bias does not.
bool question_keeps_elements(const Value& value, const TensorProto& tensor) {
  return holds_little(tensor) && (tensor.data_type() == TensorProto::INT64 || is_resizing(value));
}

/// Makes a subgraph with the types of a real one, which returns inputs that it adds to `outer`.
void write_stub(const Application& applied, const Scope& body, GraphProto& stub, GraphProto& outer) {
  stub.set_name("body");
  for (const Value* input : body.inputs)
    declare_for_question(*stub.add_input(), fmt::format("given{}", stub.input_size()),
                         facts_in(applied, input), Detail::Types);
  for (const Value* output : body.outputs) {
    NodeProto& copy = *stub.add_node();
    copy.set_op_type("Identity");
    copy.add_input(fmt::format("outer{}", outer.input_size()));
    copy.add_output(copy.input(0) + "_copy");
    declare_for_question(*outer.add_input(), copy.input(0), facts_in(applied, output), Detail::Types);
    declare_for_question(*stub.add_output(), copy.output(0), facts_in(applied, output), Detail::Types);
  }
}

/// No reference to data may reach the runtime, which would open the file that it names.
bool add_attributes(const Application& applied, NodeProto& node, GraphProto& graph, WeightReader& weights) {
  for (const auto& [name, given] : *applied.attributes) {
    if (given->has_sparse_tensor() ||
        given->tensors_size() + given->sparse_tensors_size() + given->graphs_size() > 0)
      return false;
    AttributeProto& attribute = *node.add_attribute();
    if (given->has_g()) {
      const auto body = std::ranges::find(applied.node.bodies, given, &Scope::attribute);
      if (body == applied.node.bodies.end()) return false;
      attribute.set_type(given->type());
      write_stub(applied, **body, *attribute.mutable_g(), graph);
    } else {
      attribute = *given;
    }
    attribute.set_name(std::string(name));
    try {
      if (given->has_t()) *attribute.mutable_t() = weights.load(given->t());
    } catch (const Error&) {
      return false;
    }
  }
  return true;
}

void add_type(std::string& text, const Facts& facts, Detail detail) {
  text += {static_cast<char>(facts.kind), static_cast<char>(facts.dtype)};
  if (facts.element) add_type(text, *facts.element, detail);
  if (facts.shape && detail != Detail::Types) {
    for (const Dim& size : *facts.shape) text += fmt::format("{},", size.integer().value_or(-1));
  }
  text += ';';
}

}  // namespace

onnx::ModelProto header_model(std::int64_t ir_version, const std::string& domain, std::int64_t opset) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.add_opset_import()->set_domain(domain);
  model.mutable_opset_import(0)->set_version(opset);
  GraphProto& graph = *model.mutable_graph();
  graph.set_name("header");
  declare_for_question(*graph.add_input(), "x", {}, Detail::Types);
  *graph.add_output() = graph.input(0);
  return model;
}

std::string likeness_of(const Application& applied, Detail detail) {
  const Node& node = applied.node;
  std::string text = fmt::format("{} {} {} {} ", node.proto->domain(), node.proto->op_type(),
                                 node.opset.value_or(0), node.inputs.size());
  for (size_t position = 0; position < applied.inputs.size(); ++position) {
    if (applied.inputs[position] == nullptr) {
      text += "none";
      continue;
    }
    add_type(text, *applied.inputs[position], detail);
    if (const auto* tensor = constant_in_question(applied, position, detail))
      text += "=" + (question_keeps_elements(*node.inputs[position], *tensor) ? raw_bytes(*tensor) : "");
  }
  for (const Value* output : node.outputs)
    add_type(text += output != nullptr ? "out" : "none", facts_in(applied, output), detail);
  for (const Scope* body : node.bodies) {
    for (const Value* input : body->inputs) add_type(text, facts_in(applied, input), Detail::Types);
  }
  for (const auto& [name, attribute] : *applied.attributes) {
    text += name;
    if (!attribute->has_g()) std::ignore = attribute->AppendToString(&text);
  }
  return text;
}

std::optional<onnx::ModelProto> node_model(const Application& applied, Detail detail, WeightReader& weights) {
  const Node& original = applied.node;
  onnx::ModelProto model;
  GraphProto& graph = *model.mutable_graph();
  graph.set_name("node");
  NodeProto& node = *graph.add_node();
  node.set_domain(std::string(canonical_domain(original.proto->domain())));
  node.set_op_type(original.proto->op_type());
  for (size_t position = 0; position < applied.inputs.size(); ++position) {
    const std::string name = applied.inputs[position] != nullptr ? fmt::format("input{}", position) : "";
    node.add_input(name);
    if (name.empty()) continue;
    const auto* tensor = constant_in_question(applied, position, detail);
    if (tensor == nullptr) {
      const Facts& facts = *applied.inputs[position];
      declare_for_question(*graph.add_input(), name, facts,
                           is_endless_shape(original, position, facts) ? Detail::Types : detail);
      continue;
    }
    TensorProto& constant = *graph.add_initializer();
    constant.set_name(name);
    constant.set_data_type(tensor->data_type());
    *constant.mutable_dims() = tensor->dims();
    if (question_keeps_elements(*original.inputs[position], *tensor))
      constant.set_raw_data(raw_bytes(*tensor));
  }
  for (const Value* output : original.outputs) {
    const std::string name = output != nullptr ? fmt::format("output{}", node.output_size()) : "";
    node.add_output(name);
    if (output == nullptr) continue;
    onnx::ValueInfoProto& declared = *graph.add_output();
    declared.set_name(name);
    if (facts_in(applied, output).has_type())
      declare_for_question(declared, name, facts_in(applied, output), Detail::Types);
  }
  return add_attributes(applied, node, graph, weights) ? std::optional(std::move(model)) : std::nullopt;
}

onnx::ModelProto cast_model(onnx::ModelProto model, int from, int to) {
  GraphProto& graph = *model.mutable_graph();
  graph.Clear();
  graph.set_name("cast");
  declare_for_question(*graph.add_input(), "x", Facts::tensor(from), Detail::Types);
  declare_for_question(*graph.add_output(), "y", Facts::tensor(to), Detail::Types);
  *graph.add_node() = cast_node("x", "y", to);
  return model;
}

void replace_dtype(onnx::ModelProto& model, int from, int to) {
  for (auto* values : {model.mutable_graph()->mutable_input(), model.mutable_graph()->mutable_output()}) {
    for (onnx::ValueInfoProto& value : *values) {
      if (value.type().tensor_type().elem_type() == from)
        value.mutable_type()->mutable_tensor_type()->set_elem_type(to);
    }
  }
}

}  // namespace onnx_lsp
