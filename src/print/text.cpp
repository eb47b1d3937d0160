#include "onnx_lsp/print/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Spellings = std::vector<std::string>;

template <class Items, class Spell>
Spellings spell_each(const Items& items, const Spell& spell) {
  Spellings lines;
  for (const auto& item : items) lines.push_back(spell(item));
  return lines;
}

std::string joined(const Spellings& items) { return absl::StrJoin(items, ", "); }

std::string one_a_line(const Spellings& items, const std::string& margin) {
  return "\n" + margin + "  " + absl::StrJoin(items, ",\n" + margin + "  ") + "\n" + margin;
}

std::string attribute_name(const std::string& name) { return is_identifier(name) ? name : text_line(name); }

/// Upstream reads only a plain identifier as the name of a graph or a tensor in an attribute.
bool is_plain(std::string_view name) { return is_identifier(name) && !is_keyword(name); }

std::string graph_text(const GraphProto& graph, const std::string& name, const std::string& margin,
                       NarrowFloats floats);

std::string attribute_value(const AttributeProto& attribute, const std::string& margin, NarrowFloats floats) {
  const auto tensor = [&](const TensorProto& each) {
    return text_tensor(each, is_plain(each.name()) ? each.name() : "", floats);
  };
  const auto sparse = [](const onnx::SparseTensorProto& each) { return text_sparse(each, ""); };
  const auto graph = [&](const GraphProto& each) {
    return graph_text(each, plain_name(each.name()), margin, floats);
  };
  const auto list = [](const auto& items, const auto& spell) {
    return "[" + joined(spell_each(items, spell)) + "]";
  };
  const auto elements = [&](const auto& spell) {
    return "[" + text_elements(list_length(attribute), attribute.type() == AttributeProto::INTS, spell) + "]";
  };
  switch (attribute.type()) {
    case AttributeProto::FLOAT: return exact_float_text(attribute.f());
    case AttributeProto::STRING: return text_string(attribute.s());
    case AttributeProto::TENSOR: return tensor(attribute.t());
    case AttributeProto::SPARSE_TENSOR: return sparse(attribute.sparse_tensor());
    case AttributeProto::GRAPH: return graph(attribute.g());
    case AttributeProto::TYPE_PROTO: return text_type(attribute.tp());
    case AttributeProto::INTS: return elements([&](int at) { return std::to_string(attribute.ints(at)); });
    case AttributeProto::FLOATS:
      return elements([&](int at) { return exact_float_text(attribute.floats(at)); });
    case AttributeProto::STRINGS: return elements([&](int at) { return text_string(attribute.strings(at)); });
    case AttributeProto::TENSORS: return list(attribute.tensors(), tensor);
    case AttributeProto::SPARSE_TENSORS: return list(attribute.sparse_tensors(), sparse);
    case AttributeProto::GRAPHS: return list(attribute.graphs(), graph);
    case AttributeProto::TYPE_PROTOS: return list(attribute.type_protos(), text_type);
    default: return std::to_string(attribute.i());
  }
}

/// Spells what follows the name of a graph or a function.
std::string definition_text(const Spellings& inputs, const Spellings& outputs, const Spellings& locals,
                            const Repeated<NodeProto>& nodes, const std::string& margin,
                            NarrowFloats floats) {
  const bool fits = joined(inputs).size() + joined(outputs).size() <= widest_signature;
  const auto values = [&](const Spellings& items) {
    return fits || items.empty() ? joined(items) : one_a_line(items, margin);
  };
  std::string text = " (" + values(inputs) + ") => (" + values(outputs) + ")";
  if (!locals.empty()) text += " <" + one_a_line(locals, margin) + ">";
  text += " {\n";
  const std::string inner = margin + "  ";
  for (const auto& node : nodes) ((text += inner) += text_node(node, inner, floats)) += '\n';
  return text += margin + "}";
}

std::string graph_text(const GraphProto& graph, const std::string& name, const std::string& margin,
                       NarrowFloats floats) {
  Spellings locals = spell_each(graph.initializer(), [&](const auto& each) {
    return text_tensor(each, text_name(each.name()), floats);
  });
  for (const auto& each : graph.sparse_initializer())
    locals.push_back(text_sparse(each, text_name(each.values().name())));
  for (const auto& each : graph.value_info()) locals.push_back(text_declaration(each));
  return name + definition_text(spell_each(graph.input(), text_declaration),
                                spell_each(graph.output(), text_declaration), locals, graph.node(), margin,
                                floats);
}

/// A header's keys are the names of the message's own fields. The one that is `needed` is written even if it
/// is not set.
template <class Message>
std::string header_text(const Message& message, std::string_view needed,
                        std::initializer_list<std::string_view> keys) {
  Spellings entries;
  const auto* reflection = Message::GetReflection();
  for (const std::string_view key : keys) {
    const auto* field = Message::descriptor()->FindFieldByName(std::string(key));
    const bool is_set = field->is_repeated() ? reflection->FieldSize(message, field) > 0
                                             : reflection->HasField(message, field);
    if (!is_set && key != needed) continue;
    std::string value;
    if (key == "opset_import") {
      value = "[" +
              joined(spell_each(message.opset_import(),
                                [](const auto& opset) {
                                  return fmt::format("{} : {}", text_string(opset.domain()), opset.version());
                                })) +
              "]";
    } else if (key == "metadata_props") {
      value = text_entries(message.metadata_props());
    } else if (field->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_INT64) {
      value = std::to_string(reflection->GetInt64(message, field));
    } else {
      value = text_string(reflection->GetString(message, field));
    }
    entries.push_back(fmt::format("{}: {}", key, value));
  }
  return entries.empty() ? "" : "<" + one_a_line(entries, "") + ">\n";
}

std::string function_text(const FunctionProto& function) {
  Spellings parameters = spell_each(function.attribute(), attribute_name);
  for (const auto& each : function.attribute_proto()) parameters.push_back(text_attribute(each, ""));
  return header_text(function, "domain", {"domain", "overload", "opset_import", "doc_string"}) +
         text_name(function.name()) + (parameters.empty() ? "" : " <" + joined(parameters) + ">") +
         definition_text(spell_each(function.input(), text_name), spell_each(function.output(), text_name),
                         spell_each(function.value_info(), text_declaration), function.node(), "",
                         NarrowFloats::AsBits) +
         "\n";
}

}  // namespace

std::string text_declaration(const onnx::ValueInfoProto& info) {
  return info.type().value_case() == onnx::TypeProto::VALUE_NOT_SET
             ? text_name(info.name())
             : text_type(info.type()) + " " + text_name(info.name());
}

std::string plain_name(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return is_plain(name) ? name : "graph_" + name;
}

std::string text_attribute(const AttributeProto& attribute, const std::string& margin, NarrowFloats floats) {
  const bool is_reference = !attribute.ref_attr_name().empty();
  const auto value =
      is_reference ? "@" + text_name(attribute.ref_attr_name()) : attribute_value(attribute, margin, floats);
  const bool needs_type = (is_reference || value == "[]") && attribute.type() != AttributeProto::UNDEFINED;
  return attribute_name(attribute.name()) + (needs_type ? ": " + attribute_type_name(attribute.type()) : "") +
         " = " + value;
}

std::string text_operator(const NodeProto& node) {
  const std::vector<std::string_view> parts = absl::StrSplit(node.domain(), '.');
  if (is_identifier(node.op_type()) && (node.overload().empty() || is_identifier(node.overload())) &&
      (node.domain().empty() || std::ranges::all_of(parts, is_identifier))) {
    return operator_name(node);
  }
  return text_line(node.domain()) + "." + text_line(node.op_type()) +
         (node.overload().empty() ? "" : ":" + text_line(node.overload()));
}

std::string text_node(const NodeProto& node, const std::string& margin, NarrowFloats floats) {
  std::string text = node.name().empty() ? "" : "[" + text_name(node.name()) + "] ";
  text += joined(spell_each(node.output(), text_name)) + " = " + text_operator(node);
  const auto inputs = " (" + joined(spell_each(node.input(), text_name)) + ")";
  if (node.attribute().empty()) return text + inputs;
  const auto attributes = spell_each(
      node.attribute(), [&](const auto& each) { return text_attribute(each, margin + "  ", floats); });
  const bool is_tall = std::ranges::any_of(node.attribute(), [](const auto& each) {
    return each.has_g() || !each.graphs().empty() || is_long_list(each);
  });
  return is_tall ? text + inputs + " <" + one_a_line(attributes, margin) + ">"
                 : text + " <" + joined(attributes) + ">" + inputs;
}

std::string text_header(const onnx::ModelProto& model, bool is_fragment) {
  return header_text(model, is_fragment ? "" : "ir_version",
                     {"ir_version", "opset_import", "producer_name", "producer_version", "domain",
                      "model_version", "doc_string", "metadata_props"});
}

std::string print_text(const Model& model) {
  std::string base_line;
  if (const auto& base = model.made_from) {
    const auto entry = [](std::string_view key, const std::string& value) {
      return value.empty() ? "" : fmt::format(", \"{}\": {}", key, text_line(value));
    };
    base_line =
        fmt::format("{} [\"location\": {}{}{}{}{}]\n", base_mark, text_line(base->location),
                    entry(checksum_key, base->checksum), entry("version", base->version),
                    entry("optional", base->is_optional ? "true" : ""), entry("editor", base->editor));
  }
  const onnx::ModelProto& proto = model.proto();
  std::string text = base_line + text_header(proto, model.is_fragment);
  if (proto.has_graph())
    text += graph_text(proto.graph(), text_name(proto.graph().name()), "", NarrowFloats::AsBits) + "\n";
  for (const auto& function : proto.functions()) text += (text.empty() ? "" : "\n") + function_text(function);
  return text;
}

}  // namespace onnx_lsp
