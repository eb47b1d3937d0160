#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/opsets.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/display/display_literals.h"

namespace onnx_lsp {
namespace {

/// The length of the word `graph`, which starts a graph.
constexpr TextOffset graph_word_size = 5;

/// The operator that stands for the nodes which a dump leaves out.
constexpr std::string_view left_out_nodes = "NodesLeftOut";

/// The pieces of a graph or a function, found by kind so that one that is cut short has them too.
struct DisplayDefinition {
  Syntax name;
  bool is_function = false;
  Syntax inputs;
  Syntax outputs;
  Syntax locals;
  Syntax parameters;
  Syntax body;
  /// The labels, the nodes and the `return` line of the body.
  std::vector<Syntax> lines;
  TextRange range;

  void take(const std::vector<Syntax>& pieces) {
    std::string_view section;
    for (const Syntax& piece : pieces) {
      const auto kind = piece.kind();
      if (kind == "def") is_function = true;
      if (!name && kind == (is_function ? "operator" : "graph_name")) name = piece;
      if (!piece.is_named() && kind.size() > 1) section = kind;
      if (kind == "values") (section == "inputs" ? inputs : section == "outputs" ? outputs : locals) = piece;
      if (kind == "parameters") parameters = piece;
      if (kind == "label" || kind == "node" || (kind == "return" && piece.is_named())) lines.push_back(piece);
      if (kind == "body") take(salvage(body = piece));
    }
  }
};

DisplayDefinition display_definition_of(const Syntax& syntax) {
  DisplayDefinition definition{.range = syntax.range()};
  definition.take(salvage(syntax));
  return definition;
}

struct OperatorName {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
};

/// Splits an operator that is spelt `domain::name:overload`.
OperatorName split_display_operator(std::string_view text) {
  using Pair = std::pair<std::string_view, std::string_view>;
  const Pair outer = absl::StrSplit(text, absl::MaxSplits("::", 1));
  const size_t colon = outer.second.rfind(':');
  if (colon == std::string_view::npos || outer.second.substr(0, colon).ends_with(':'))
    return {outer.first, outer.second};
  return {outer.first, outer.second.substr(0, colon), outer.second.substr(colon + 1)};
}

class DisplayLowering {
 public:
  DisplayLowering(Lowered& lowered, Lines& lines)
      : out_(lowered), lines_(lines), model_(lowered.model.proto()) {}

  void document(const Syntax& document) {
    out_.model.is_fragment = true;
    std::vector<Syntax> loose;
    const auto flush = [&] {
      if (loose.empty()) return;
      DisplayDefinition definition{.range = {loose.front().range().begin, loose.back().range().end}};
      definition.take(std::exchange(loose, {}));
      if (definition.inputs) return top_level(definition, {});
      outside_.insert(outside_.end(), definition.lines.begin(), definition.lines.end());
    };
    for (const Syntax& piece : salvage(document)) {
      const auto kind = piece.is_named() ? piece.kind() : "";
      if (kind != "header" && kind != "graph" && kind != "function") {
        if (kind != "log") loose.push_back(piece);
        continue;
      }
      flush();
      kind == "header" ? void(header_ = piece) : top_level(display_definition_of(piece), piece);
    }
    flush();
    loose_lines();
    if (header_ && out_.errors.empty())
      out_.fail(header_, "expected a graph or a function after this header");
  }

 private:
  /// Node lines outside any graph are the document if there is no graph, and else part of the log around it.
  void loose_lines() {
    const auto is_node = [](const Syntax& line) { return line.kind() == "node"; };
    if (model_.has_graph() || std::ranges::none_of(outside_, is_node)) return;
    out_.model.is_open = true;
    lines({.lines = outside_}, *model_.mutable_graph());
  }

  /// `whole` is null for a definition that has been put together from loose pieces.
  void top_level(const DisplayDefinition& definition, const Syntax& whole) {
    const Syntax header = std::exchange(header_, {});
    if (definition.is_function) {
      return lines_.add({model_, absl::HashOf(Format::Display)}, header ? header : whole, whole, [&] {
        auto& added = *model_.add_functions();
        out_.mark(&added, Role::Header, header);
        opsets(header, *added.mutable_opset_import());
        function(definition, added);
      });
    }
    if (model_.has_graph()) {
      out_.later_dumps.push_back(header ? header.range().begin : definition.range.begin);
      out_.errors.push_back(
          syntax_error({definition.range.begin, definition.range.begin + graph_word_size},
                       "a second graph starts here; a file holds one, so only the first is read"));
      return;
    }
    out_.model.is_fragment = !header || header.has_error();
    out_.mark(&model_, Role::Header, header);
    opsets(header, *model_.mutable_opset_import());
    model_header(header);
    graph(definition, *model_.mutable_graph());
  }

  void model_header(const Syntax& header) {
    const auto text = [&](std::string_view key, auto field) {
      if (const Syntax value = find_argument(header, key); value.kind() == "string")
        *(model_.*field)() = python_string(value);
    };
    text("producer_name", &onnx::ModelProto::mutable_producer_name);
    text("producer_version", &onnx::ModelProto::mutable_producer_version);
    text("domain", &onnx::ModelProto::mutable_domain);
    std::int64_t number = 0;
    if (absl::SimpleAtoi(find_argument(header, "ir_version").text(), &number)) model_.set_ir_version(number);
    if (absl::SimpleAtoi(find_argument(header, "model_version").text(), &number))
      model_.set_model_version(number);
  }

  void opsets(const Syntax& header, Opsets& to) {
    const Syntax imports = find_argument(header, "opset_imports");
    out_.mark(&to, Role::OpsetList, imports);
    for (const Syntax& pair : imports.items()) {
      std::int64_t version = 0;
      if (!absl::SimpleAtoi(pair["value"].text(), &version))
        out_.fail(pair, "expected a domain and its version, as '': 21");
      auto* opset = to.Add();
      opset->set_domain(python_string(pair["key"]));
      opset->set_version(version);
      out_.mark(opset, Role::Opset, pair);
    }
    opsets_ = &to;
    opsets_text_ = imports.text();
  }

  void declare(const Syntax& value, onnx::ValueInfoProto& info) {
    info.set_name(value_name(value["name"]));
    lower_annotation(value["type"], *info.mutable_type(), out_);
    if (info.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) info.clear_type();
    out_.mark(&info, Role::Type, value["type"]);
  }

  /// Hashes all that the meaning of a definition's lines depends on.
  [[nodiscard]] size_t context_of(const DisplayDefinition& definition) const {
    return absl::HashOf(opsets_text_, definition.outputs.text(), depth_);
  }

  static bool has_type(const Syntax& value) { return value["type"] && value["type"].text() != "<?,?>"; }

  void graph(const DisplayDefinition& definition, GraphProto& graph) {
    graph.set_name(std::string(definition.name.text()));
    out_.mark_definition(definition, &graph);
    for (const Syntax& value : definition.inputs.items()) {
      out_.mark(&graph, Role::Input, value["name"], graph.input_size());
      declare(value, *graph.add_input());
      out_.mark(&*graph.input().rbegin(), Role::Whole, value);
    }
    for (const Syntax& value : definition.outputs.items()) {
      out_.mark(&graph, Role::Output, value["name"], graph.output_size());
      declare(value, *graph.add_output());
      out_.mark(&*graph.output().rbegin(), Role::Whole, value);
    }
    const LineOwner line_owner(graph, context_of(definition));
    for (const Syntax& value : definition.locals.items()) {
      lines_.add(line_owner, value, value, [&] {
        auto& tensor = *graph.add_initializer();
        const auto repr = value["constant"].items();
        lower_tensor_repr(repr.empty() ? Syntax() : repr[0], value["type"], tensor, out_);
        tensor.set_name(value_name(value["name"]));
        out_.mark(&tensor, Role::Whole, value);
        out_.mark(&tensor, Role::Name, value["name"]);
        out_.mark(&tensor, Role::Type, value["type"]);
        out_.mark(&tensor, Role::Data, value["constant"]);
      });
    }
    lines(definition, graph);
  }

  void parameters(const Syntax& list, FunctionProto& function) {
    for (const Syntax& parameter : list.items()) {
      AttributeType type = AttributeProto::UNDEFINED;
      // An empty string is printed as nothing after the sign.
      const bool has_default =
          parameter["value"] || (parameter["type"].text() == "STRING" && parameter.text().ends_with('='));
      if (has_default && AttributeProto::AttributeType_Parse(std::string(parameter["type"].text()), &type)) {
        AttributeProto& added = *function.add_attribute_proto();
        attribute(parameter, added, type);
        // onnx_ir puts no comma after the last attribute, so one that is there belongs to its string.
        const auto rest = list.text().substr(parameter.range().end - list.range().begin);
        const auto is_bare = !parameter["value"] || parameter["value"].kind() == "bare_string";
        const auto after = absl::StripLeadingAsciiWhitespace(rest);
        if (is_bare && after.starts_with(',') && absl::StripLeadingAsciiWhitespace(after.substr(1)) == "}")
          *added.mutable_s() += ',';
      } else {
        function.add_attribute(std::string(parameter["name"].text()));
      }
    }
  }

  void function(const DisplayDefinition& definition, FunctionProto& function) {
    const OperatorName name = split_display_operator(definition.name.text());
    function.set_domain(std::string(name.domain));
    function.set_name(std::string(name.name));
    if (!name.overload.empty()) function.set_overload(std::string(name.overload));
    out_.mark_definition(definition, &function);
    for (const Syntax& value : definition.inputs.items()) {
      out_.mark(&function, Role::Input, value["name"], function.input_size());
      function.add_input(value_name(value["name"]));
      if (has_type(value)) declare(value, *function.add_value_info());
    }
    for (const Syntax& value : definition.outputs.items()) {
      out_.mark(&function, Role::Output, value["name"], function.output_size());
      out_.mark(&function, Role::Type, value["type"], -1);
      function.add_output(value_name(value["name"]));
    }
    parameters(definition.parameters, function);
    lines(definition, function);
  }

  template <class Owner>
  void lines(const DisplayDefinition& definition, Owner& owner) {
    // A graph's output has its type twice, and one declaration does for both.
    absl::flat_hash_set<std::string_view> declared;
    if constexpr (std::is_same_v<Owner, GraphProto>) {
      for (const Syntax& value : definition.outputs.items()) declared.insert(value.text());
    }
    const LineOwner line_owner(owner, context_of(definition));
    Syntax label;
    for (const Syntax& line : definition.lines) {
      if (line.kind() == "label") {
        label = line;
      } else if (line.kind() == "node") {
        lines_.add(line_owner, label ? label : line, line, [&] {
          auto& added = *owner.add_node();
          name_node(label, line, added);
          for (const Syntax& value : line["outputs"].items()) {
            out_.mark(&added, Role::Output, value["name"], added.output_size());
            out_.mark(&added, Role::Type, value["type"], added.output_size());
            added.add_output(value_name(value["name"]));
            const bool is_named = !added.output().rbegin()->empty();
            if (is_named && has_type(value) && !declared.contains(value.text()))
              declare(value, *owner.add_value_info());
          }
          node(line, added);
        });
        label = {};
      } else {
        returned(line, definition.outputs.items(), &owner);
      }
    }
  }

  void returned(const Syntax& line, const Syntax::List& outputs, const void* owner) {
    const auto values = line.items();
    for (size_t position = 0; position < values.size() && position < outputs.size(); ++position) {
      const Syntax name = values[position]["name"];
      const Syntax listed = outputs[position]["name"];
      if (name.text() == listed.text()) {
        out_.mark(owner, Role::Returned, name, static_cast<int>(position));
        out_.mark(owner, Role::Type, values[position]["type"], static_cast<int>(position));
      } else if (!line.has_error()) {
        out_.fail(name, fmt::format("expected {}, as in the list of outputs", quote(value_name(listed))));
      }
    }
  }

  void name_node(const Syntax& label, const Syntax& syntax, NodeProto& node) {
    out_.marks.push_back({{&node}, {(label ? label : syntax).range().begin, syntax.range().end}});
    const auto parts = label.items();
    if (parts.size() < 2) return;
    const auto name = absl::StripLeadingAsciiWhitespace(parts[1].text().substr(1));
    const TextOffset end = parts[1].range().end;
    out_.marks.push_back({{&node, Role::Name}, {static_cast<TextOffset>(end - name.size()), end}});
    if (!name.empty() && !name.starts_with(":anonymous_node:")) node.set_name(std::string(name));
  }

  void node(const Syntax& syntax, NodeProto& node) {
    out_.mark(&node, Role::InputList, syntax["inputs"]);
    out_.mark(&node, Role::AttributeList, syntax["attributes"]);
    for (const Syntax& input : syntax["inputs"].items()) {
      const bool is_omitted = input.kind() == "none";
      out_.mark(&node, Role::Input, is_omitted ? input : input["name"], node.input_size());
      node.add_input(is_omitted ? "" : value_name(input["name"]));
    }
    const onnx::OpSchema* schema = nullptr;
    if (!is_damaged(syntax)) {
      const OperatorName name = split_display_operator(syntax["operator"].text());
      if (!name.domain.empty()) node.set_domain(std::string(name.domain));
      node.set_op_type(std::string(name.name));
      if (!name.overload.empty()) node.set_overload(std::string(name.overload));
      out_.mark(&node, Role::Operator, syntax["operator"]);
      if (syntax["attributes"])
        schema = Registry::built_in()
                     ->find(name.domain, node.op_type(),
                            imported_version(*opsets_, name.domain).value_or(INT64_MAX))
                     .schema;
    }
    for (const Syntax& argument : syntax["attributes"].items()) {
      if (is_damaged(argument)) continue;
      AttributeType expected = AttributeProto::UNDEFINED;
      if (schema != nullptr) {
        const auto known = schema->attributes().find(std::string(argument["name"].text()));
        if (known != schema->attributes().end()) expected = known->second.type;
      }
      domain_ = node.domain();
      attribute(argument, *node.add_attribute(), expected);
    }
  }

  /// The nodes that a graph's repr leaves out become one node of an unknown operator, which reads all that
  /// the graph is given and produces its outputs. Its attribute lacks data, so no binary is made of the
  /// graph.
  void outline(const Syntax& syntax, GraphProto& to) {
    DisplayDefinition definition = display_definition_of(syntax);
    definition.name = syntax["name"];
    graph(definition, to);
    to.set_name(python_string(definition.name));
    if (syntax["length"].text() == "0") return;
    NodeProto& node = *to.add_node();
    out_.mark(&node, Role::Whole, syntax["length"]);
    node.set_domain(domain_);
    node.set_op_type(std::string(left_out_nodes));
    absl::flat_hash_set<std::string_view> defined;
    const auto add = [&](const auto& values, Repeated<std::string>& names) {
      for (const auto& value : values) {
        if (defined.insert(value.name()).second) *names.Add() = value.name();
      }
    };
    add(to.input(), *node.mutable_input());
    add(to.initializer(), *node.mutable_input());
    add(to.output(), *node.mutable_output());
    AttributeProto& missing = *node.add_attribute();
    missing.set_name("nodes");
    missing.set_type(AttributeProto::TENSOR);
    omit_data(*missing.mutable_t());
    out_.model.unparsed_words.emplace(left_out_nodes);
  }

  /// The number that an element stands for, where Python spells it otherwise. Releases of onnx_ir that keep
  /// an attribute as it was given print `True`, `np.int64(3)`, and `FLOAT` for a dtype.
  static std::optional<std::string> spelt_number(const Syntax& element, AttributeType expected) {
    if (element.text() == "True" || element.text() == "False") return element.text() == "True" ? "1" : "0";
    if (element.kind() == "identifier" && expected == AttributeProto::INT) {
      if (const auto dtype = parse_dtype(element.text())) return std::to_string(*dtype);
    }
    if (element.kind() != "call" || !element["class"].text().starts_with("np.")) return std::nullopt;
    const Syntax last = element.items().back();
    return last.kind() == "number" ? std::optional(std::string(last.text())) : std::nullopt;
  }

  /// Gives the type of the attribute that has this element as its one value.
  static AttributeType type_of(const Syntax& element, AttributeType expected) {
    const auto kind = element.kind();
    if (kind == "graph" || kind == "outline") return AttributeProto::GRAPH;
    if (kind == "number" || kind == "numbers") {
      return std::ranges::all_of(split_numbers(element.text()), is_integer_literal) ? AttributeProto::INT
                                                                                    : AttributeProto::FLOAT;
    }
    if (kind == "bare_string") return AttributeProto::STRING;
    if (const auto number = spelt_number(element, expected))
      return is_integer_literal(*number) ? AttributeProto::INT : AttributeProto::FLOAT;
    if (kind != "call") return AttributeProto::STRING;
    const auto name = element["class"].text();
    if (name == "TypeAndShape") return AttributeProto::TYPE_PROTO;
    return name == "SparseTensor" ? AttributeProto::SPARSE_TENSOR : AttributeProto::TENSOR;
  }

  void add_element(const Syntax& element, AttributeProto& attribute) {
    const AttributeSlot to(attribute);
    switch (element_of(attribute.type())) {
      case AttributeProto::STRING: return to.add_string(python_string(element));
      case AttributeProto::GRAPH:
        return element.kind() == "outline" ? outline(element, to.add_graph())
                                           : graph(display_definition_of(element), to.add_graph());
      case AttributeProto::TENSOR: return lower_tensor_repr(element, {}, to.add_tensor(), out_);
      case AttributeProto::SPARSE_TENSOR: return omit_sparse_data(attribute);
      case AttributeProto::TYPE_PROTO: {
        const auto shape =
            absl::StripSuffix(absl::StripPrefix(find_argument(element, "shape").text(), "Shape("), ")");
        if (!lower_display_type(find_argument(element, "type").text(), shape, to.add_type()))
          out_.fail(element, "expected a type");
        return;
      }
      default:
        const auto spelt = spelt_number(element, attribute.type());
        for (const auto number : split_numbers(spelt ? *spelt : element.text())) {
          if (!to.add_number(number))
            return out_.fail(element, fmt::format("{} does not fit in 64 bits", quote(number)));
        }
    }
  }

  /// A repr does not say its type where it is empty or a reference, so `expected` does.
  void attribute(const Syntax& syntax, AttributeProto& attribute, AttributeType expected) {
    const Syntax value = syntax["value"];
    const Nesting nesting(depth_);
    attribute.set_name(std::string(syntax["name"].text()));
    out_.mark(&attribute, Role::Whole, syntax);
    out_.mark(&attribute, Role::Name, syntax["name"]);
    out_.mark(&attribute, Role::Data, value);
    if (nesting.is_too_deep(syntax, out_)) return;
    if (value.kind() == "reference") {
      if (expected != AttributeProto::UNDEFINED) attribute.set_type(expected);
      return attribute.set_ref_attr_name(std::string(value.text().substr(1)));
    }
    const bool is_list = value.kind() == "list";
    const auto elements = is_list ? value.items() : Syntax::List{value};
    AttributeType type = !elements.empty()                       ? type_of(elements[0], expected)
                         : expected != AttributeProto::UNDEFINED ? element_of(expected)
                                                                 : AttributeProto::INT;
    const auto is_float = [&](const Syntax& each) {
      return type_of(each, expected) == AttributeProto::FLOAT;
    };
    if (type == AttributeProto::INT &&
        (element_of(expected) == AttributeProto::FLOAT || std::ranges::any_of(elements, is_float))) {
      type = AttributeProto::FLOAT;
    }
    attribute.set_type(is_list ? list_of(type) : type);
    for (const Syntax& element : elements) add_element(element, attribute);
  }

  Lowered& out_;
  Lines& lines_;
  onnx::ModelProto& model_;
  const Opsets* opsets_ = &model_.opset_import();
  std::string_view opsets_text_;
  Syntax header_;
  /// The domain of the node whose attribute is being lowered.
  std::string domain_;
  std::vector<Syntax> outside_;
  int depth_ = 0;
};

}  // namespace

void lower_display(const Syntax& document, Lowered& lowered, Lines& lines) {
  DisplayLowering(lowered, lines).document(document);
}

}  // namespace onnx_lsp
