#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/onnx_text/text_literals.h"

namespace onnx_lsp {
namespace {

/// The pieces of a graph or a function, found by kind so that one that is cut short has them too.
struct TextDefinition {
  Syntax name;
  Syntax parameters;
  Syntax inputs;
  Syntax outputs;
  Syntax locals;
  Syntax body;
  std::vector<Syntax> nodes;
  TextRange range;

  void take(const std::vector<Syntax>& pieces) {
    for (const Syntax& piece : pieces) {
      const auto kind = piece.kind();
      if (kind == "=>") past_arrow_ = true;
      if ((kind == "identifier" || kind == "string") && !inputs && !past_arrow_) name = piece;
      if (kind == "parameters") parameters = piece;
      if (kind == "values" && !outputs) (past_arrow_ || inputs ? outputs : inputs) = piece;
      if (kind == "locals") locals = piece;
      if (kind == "node") nodes.push_back(piece);
      if (kind == "body") take(salvage(body = piece));
    }
  }

 private:
  bool past_arrow_ = false;
};

TextDefinition definition_of(const Syntax& syntax) {
  TextDefinition definition;
  definition.range = syntax.range();
  definition.take(salvage(syntax));
  return definition;
}

bool has_key(const Syntax& header, std::string_view key) {
  return std::ranges::any_of(header.items(), [&](const Syntax& entry) { return entry["key"].text() == key; });
}

class TextLowering {
 public:
  TextLowering(Lowered& lowered, Lines& lines)
      : out_(lowered), lines_(lines), model_(lowered.model.proto()) {}

  void document(const Syntax& document) {
    out_.model.is_fragment = true;
    std::vector<Syntax> loose;
    const auto flush = [&] {
      TextDefinition definition;
      definition.take(loose);
      if (definition.inputs || !definition.nodes.empty()) {
        definition.range = {loose.front().range().begin, loose.back().range().end};
        top_level(definition, {});
      }
      loose.clear();
    };
    for (const Syntax& piece : salvage(document)) {
      const auto kind = piece.kind();
      if (kind == "comment" && piece.text().starts_with(base_mark)) base_line(piece);
      if (kind != "header" && kind != "graph" && kind != "function") {
        loose.push_back(piece);
        continue;
      }
      flush();
      if (kind == "header") {
        if (header_ && !piece.has_error())
          out_.fail(piece, "expected a graph or a function between two headers");
        header_ = piece;
      } else {
        top_level(definition_of(piece), piece);
      }
    }
    flush();
    if (header_ && out_.errors.empty())
      out_.fail(header_, "expected a graph or a function after this header");
  }

 private:
  void base_line(const Syntax& comment) {
    if (out_.model.made_from) return;
    std::vector<std::string> words;
    const std::string_view text = comment.text();
    for (size_t begin = text.find('"'); begin != std::string_view::npos;) {
      size_t end = begin + 1;
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      if (end >= text.size()) break;
      words.push_back(unquote(text.substr(begin, end + 1 - begin)));
      begin = text.find('"', end + 1);
    }
    BaseLine line;
    for (size_t at = 0; at + 1 < words.size(); at += 2) {
      if (words[at] == "location") line.location = words[at + 1];
      if (words[at] == checksum_key) line.checksum = words[at + 1];
      if (words[at] == "version") line.version = words[at + 1];
      if (words[at] == "editor") line.editor = words[at + 1];
      if (words[at] == "optional") line.is_optional = words[at + 1] == "true";
    }
    if (line.location.empty() || line.checksum.empty() || !is_identifier("x" + line.checksum))
      return out_.fail(comment, R"(expected the base's `["location": "model.onnx", "xxh3": "…"]`)");
    out_.model.made_from = std::move(line);
    out_.mark(&model_, Role::Data, comment);
  }

  /// `whole` is null for a definition that has been put together from loose pieces.
  void top_level(const TextDefinition& definition, const Syntax& whole) {
    const Syntax header = std::exchange(header_, {});
    const bool is_model = has_key(header, "ir_version");
    if (is_model && model_.has_graph())
      return out_.fail(header, "a second model starts here; a file holds one");
    if (!is_model && (model_.has_graph() || definition.parameters || has_key(header, "domain"))) {
      return lines_.add({model_, model_.has_graph() ? 1U : 0U}, header ? header : whole, whole, [&] {
        auto& added = *model_.add_functions();
        lower_header(header, added);
        function(definition, added);
      });
    }
    out_.model.is_fragment = !header || header.has_error();
    lower_header(header, model_);
    graph(definition, *model_.mutable_graph());
  }

  /// A header's keys are the names of the message's own fields.
  template <class Message>
  void lower_header(const Syntax& header, Message& message) {
    out_.mark(&message, Role::Header, header);
    for (const Syntax& entry : header.items()) {
      if (entry.has_error()) continue;
      const std::string key = unquote(entry["key"]);
      const Syntax value = entry["value"];
      const auto* field = Message::descriptor()->FindFieldByName(key);
      if (key == "opset_import") {
        opsets(value, *message.mutable_opset_import());
      } else if (key == "metadata_props") {
        lower_entries(value, *message.mutable_metadata_props(), out_);
      } else if (field == nullptr || field->is_repeated() || field->message_type() != nullptr) {
        out_.fail(entry["key"],
                  fmt::format("{} is not a key of a {}'s header", quote(key),
                              std::is_same_v<Message, onnx::ModelProto> ? "model" : "function"));
      } else if (field->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_INT64) {
        message.GetReflection()->SetInt64(&message, field, lower_integer(value, value.text(), out_));
      } else if (value.kind() == "string") {
        message.GetReflection()->SetString(&message, field, unquote(value));
      } else {
        out_.fail(value, "expected a string");
      }
    }
  }

  void opsets(const Syntax& entries, Repeated<onnx::OperatorSetIdProto>& to) {
    if (entries.kind() != "entries") out_.fail(entries, R"(expected a list, as `["" : 21]`)");
    out_.mark(&to, Role::OpsetList, entries);
    for (const Syntax& entry : entries.items()) {
      auto* opset = to.Add();
      opset->set_domain(unquote(entry["key"]));
      opset->set_version(lower_integer(entry["value"], entry["value"].text(), out_));
      out_.mark(opset, Role::Opset, entry);
    }
  }

  void declare(const Syntax& value, onnx::ValueInfoProto& info) {
    info.set_name(unquote(value["name"]));
    out_.mark(&info, Role::Whole, value);
    out_.mark(&info, Role::Type, value["type"]);
    if (value["type"] && !value["type"].has_error()) lower_type(value["type"], *info.mutable_type(), out_);
  }

  const TensorProto* initializer(const Syntax& value, GraphProto& graph) {
    if (value["data"].kind() == "sparse") {
      auto& sparse = *graph.add_sparse_initializer();
      lower_sparse(value, sparse, out_);
      return sparse.mutable_values();
    }
    auto* tensor = graph.add_initializer();
    lower_tensor(value, *tensor, out_);
    return tensor;
  }

  void graph(const TextDefinition& definition, GraphProto& graph) {
    const Nesting nesting(depth_);
    if (definition.name && nesting.is_too_deep(definition.name, out_)) return;
    graph.set_name(unquote(definition.name));
    out_.mark_definition(definition, &graph);
    for (const Syntax& value : definition.inputs.items()) {
      out_.mark(&graph, Role::Input, value["name"], graph.input_size());
      declare(value, *graph.add_input());
      if (value["data"]) initializer(value, graph);
    }
    for (const Syntax& value : definition.outputs.items()) {
      out_.mark(&graph, Role::Output, value["name"], graph.output_size());
      declare(value, *graph.add_output());
      if (value["data"]) out_.fail(value["data"], "an output has no data; make the value an initializer");
    }
    const LineOwner owner(graph, depth_);
    for (const Syntax& value : definition.locals.items()) {
      lines_.add(owner, value, value, [&] {
        if (!value["data"]) return local(value, *graph.add_value_info());
        const auto* tensor = initializer(value, graph);
        out_.mark(tensor, Role::Name, value["name"]);
        out_.mark(tensor, Role::Whole, value);
        out_.mark(tensor, Role::Type, value["type"]);
      });
    }
    for (const Syntax& each : definition.nodes)
      lines_.add(owner, each, each, [&] { node(each, *graph.add_node()); });
  }

  void local(const Syntax& value, onnx::ValueInfoProto& info) {
    declare(value, info);
    out_.mark(&info, Role::Name, value["name"]);
  }

  void function(const TextDefinition& definition, FunctionProto& function) {
    function.set_name(unquote(definition.name));
    out_.mark_definition(definition, &function);
    for (const Syntax& parameter : definition.parameters.items()) {
      if (parameter.kind() == "attribute") {
        attribute(parameter, *function.add_attribute_proto());
      } else {
        function.add_attribute(unquote(parameter));
      }
    }
    const auto refuse_data = [&](const Syntax& value) {
      if (value["data"]) out_.fail(value["data"], "a function has no initializers; use a Constant node");
    };
    const auto signature = [&](const Syntax& values, Role role, Repeated<std::string>& names) {
      for (const Syntax& value : values.items()) {
        out_.mark(&function, role, value["name"], names.size());
        names.Add(unquote(value["name"]));
        if (value["type"]) declare(value, *function.add_value_info());
        refuse_data(value);
      }
    };
    signature(definition.inputs, Role::Input, *function.mutable_input());
    signature(definition.outputs, Role::Output, *function.mutable_output());
    const LineOwner owner(function, 0);
    for (const Syntax& value : definition.locals.items()) {
      lines_.add(owner, value, value, [&] {
        local(value, *function.add_value_info());
        refuse_data(value);
      });
    }
    for (const Syntax& each : definition.nodes)
      lines_.add(owner, each, each, [&] { node(each, *function.add_node()); });
  }

  /// A comma with no name before it stands for an omitted value. One at the end adds nothing.
  void slots(const Syntax& list, const NodeProto& node, Role role, Repeated<std::string>& names) {
    out_.mark(&node, role == Role::Input ? Role::InputList : Role::OutputList, list);
    bool is_filled = false;
    for (const Syntax& child : list.children()) {
      const auto kind = child.kind();
      if (kind == "," && !std::exchange(is_filled, false)) names.Add();
      if (kind != "identifier" && kind != "string") continue;
      out_.mark(&node, role, child, names.size());
      names.Add(unquote(child));
      is_filled = true;
    }
  }

  static void set_operator(const Syntax& syntax, NodeProto& node) {
    if (syntax.kind() == "quoted_operator") {
      const auto parts = syntax.items();
      node.set_domain(unquote(parts[0]));
      node.set_op_type(unquote(parts[1]));
      if (parts.size() > 2) node.set_overload(unquote(parts[2]));
      return;
    }
    std::string_view name = syntax.text();
    if (const size_t colon = name.find(':'); colon != std::string_view::npos) {
      node.set_overload(std::string(name.substr(colon + 1)));
      name = name.substr(0, colon);
    }
    const size_t dot = name.rfind('.');
    if (dot != std::string_view::npos) node.set_domain(std::string(name.substr(0, dot)));
    node.set_op_type(std::string(name.substr(dot + 1)));
  }

  void node(const Syntax& syntax, NodeProto& node) {
    out_.mark(&node, Role::Whole, syntax);
    bool is_whole = !is_damaged(syntax);
    Syntax name;
    for (const Syntax& part : syntax.items()) {
      const auto kind = part.kind();
      if (kind == "outputs") {
        slots(part, node, Role::Output, *node.mutable_output());
      } else if (kind == "inputs") {
        slots(part, node, Role::Input, *node.mutable_input());
      } else if (kind == "label") {
        for (const Syntax& label : part.items()) {
          node.set_name(unquote(label));
          out_.mark(&node, Role::Name, label);
        }
      } else if (kind == "attributes") {
        out_.mark(&node, Role::AttributeList, part);
        for (const Syntax& each : part.items()) {
          const size_t errors = out_.errors.size();
          if (!is_damaged(each)) attribute(each, *node.add_attribute());
          is_whole &= out_.errors.size() == errors || each["value"].kind() == "graph";
        }
      } else {
        name = part;
      }
    }
    if (!is_whole) return;
    set_operator(name, node);
    out_.mark(&node, Role::Operator, name);
  }

  /// Gives the type of the attribute that has this element as its one value.
  static AttributeProto::AttributeType type_of(const Syntax& element) {
    const auto kind = element.kind();
    if (kind == "string") return AttributeProto::STRING;
    if (kind == "graph") return AttributeProto::GRAPH;
    if (kind == "tensor")
      return element["data"].kind() == "sparse" ? AttributeProto::SPARSE_TENSOR : AttributeProto::TENSOR;
    if (kind == "tensor_type" || kind == "compound_type") return AttributeProto::TYPE_PROTO;
    return std::ranges::all_of(split_numbers(element.text()), is_integer_literal) ? AttributeProto::INT
                                                                                  : AttributeProto::FLOAT;
  }

  void add_element(const Syntax& element, AttributeProto::AttributeType type, const AttributeSlot& to) {
    switch (type) {
      case AttributeProto::STRING: return to.add_string(unquote(element));
      case AttributeProto::GRAPH: return graph(definition_of(element), to.add_graph());
      case AttributeProto::TENSOR: return lower_tensor(element, to.add_tensor(), out_);
      case AttributeProto::SPARSE_TENSOR: return lower_sparse(element, to.add_sparse_tensor(), out_);
      case AttributeProto::TYPE_PROTO: return lower_type(element, to.add_type(), out_);
      default:
        for (const auto number : split_numbers(element.text())) {
          if (!to.add_number(number))
            return out_.fail(element, fmt::format("{} does not fit in 64 bits", quote(number)));
        }
    }
  }

  void attribute(const Syntax& syntax, AttributeProto& attribute) {
    const Syntax value = syntax["value"];
    attribute.set_name(unquote(syntax["name"]));
    out_.mark(&attribute, Role::Whole, syntax);
    out_.mark(&attribute, Role::Name, syntax["name"]);
    out_.mark(&attribute, Role::Data, value);
    AttributeProto::AttributeType type = AttributeProto::UNDEFINED;
    if (const Syntax given = syntax["type"];
        given && !AttributeProto::AttributeType_Parse(absl::AsciiStrToUpper(given.text()), &type)) {
      return out_.fail(given, fmt::format("{} is not a type of attribute, such as int, floats or tensor",
                                          quote(given.text())));
    }
    if (type != AttributeProto::UNDEFINED) attribute.set_type(type);
    if (value.kind() == "reference")
      return attribute.set_ref_attr_name(value.items().empty() ? "" : unquote(value.items()[0]));
    if (!value) {
      // The upstream printer writes nothing for a sparse tensor.
      if (type == AttributeProto::SPARSE_TENSOR) return omit_sparse_data(attribute);
      return out_.fail(syntax, "expected the attribute's value after '='");
    }

    const bool is_list = value.kind() == "list";
    const auto elements = is_list ? value.items() : Syntax::List{value};
    if (type == AttributeProto::UNDEFINED) {
      if (elements.empty())
        return out_.fail(value, fmt::format("an empty list needs a type, as `{}: ints = []`",
                                            printable(attribute.name())));
      type = type_of(elements[0]);
      if (std::ranges::any_of(elements,
                              [](const Syntax& each) { return type_of(each) == AttributeProto::FLOAT; }))
        type = AttributeProto::FLOAT;
      attribute.set_type(is_list ? list_of(type) : type);
    }
    type = element_of(attribute.type());
    for (const Syntax& element : elements) {
      const auto found = type_of(element);
      if (is_list != (type != attribute.type()) ||
          (found != type && (found != AttributeProto::INT || type != AttributeProto::FLOAT))) {
        return out_.fail(element,
                         fmt::format("expected a value of type {}", attribute_type_name(attribute.type())));
      }
      add_element(element, type, AttributeSlot(attribute));
    }
  }

  Lowered& out_;
  Lines& lines_;
  onnx::ModelProto& model_;
  Syntax header_;
  int depth_ = 0;
};

}  // namespace

void lower_text(const Syntax& document, Lowered& lowered, Lines& lines) {
  TextLowering(lowered, lines).document(document);
}

}  // namespace onnx_lsp
