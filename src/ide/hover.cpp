#include "onnx_lsp/ide/hover.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <ranges>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/ide/navigation.h"
#include "onnx_lsp/ide/run_results.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/rules/builtin.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using onnx::OpSchema;

/// libonnx's documentation keeps the indentation of its source, which Markdown would take for code.
std::string dedented(std::string_view doc) {
  const std::vector<std::string_view> lines = absl::StrSplit(doc, '\n');
  size_t margin = std::string_view::npos;
  for (const auto line : lines | std::views::drop(1)) margin = std::min(margin, line.find_first_not_of(' '));
  const auto text = absl::StrJoin(lines, "\n", [&](std::string* out, std::string_view line) {
    *out += line.substr(std::min({margin, line.find_first_not_of(' '), line.size()}));
  });
  // The documentation's links are to files beside it in the ONNX repository.
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text),
                             {{"](Broadcasting.md)", "](https://onnx.ai/onnx/repo-docs/Broadcasting.html)"}});
}

std::string one_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

std::string parameter_name(const OpSchema::FormalParameter& parameter) {
  return parameter.GetName() + (parameter.GetOption() == OpSchema::Optional   ? "?"
                                : parameter.GetOption() == OpSchema::Variadic ? "…"
                                                                              : "");
}

std::string attribute_summary(const OpSchema::Attribute& attribute) {
  return fmt::format("{}{}{}", attribute_type_name(attribute.type), attribute.required ? ", required" : "",
                     attribute.default_value.has_name()
                         ? ", default " + code_span(attribute_repr(attribute.default_value))
                         : "");
}

template <class Items, class Line>
void add_list(Paragraphs& paragraphs, std::string_view title, const Items& items, const Line& line) {
  if (items.empty()) return;
  std::string& text = paragraphs.emplace_back(fmt::format("**{}**", title));
  for (const auto& item : items) text += "\n- " + line(item);
}

Paragraphs explain_function(const Scope& scope) {
  const FunctionProto& function = *scope.function;
  std::vector<std::string> attributes(function.attribute().begin(), function.attribute().end());
  for (const auto& each : function.attribute_proto())
    attributes.push_back(each.name() + " = " + attribute_repr(each));
  Paragraphs found{
      code_block({fmt::format("{}{} ({}) => ({})", scope.path(),
                              attributes.empty() ? "" : fmt::format(" <{}>", fmt::join(attributes, ", ")),
                              fmt::join(function.input(), ", "), fmt::join(function.output(), ", "))}),
      fmt::format("A function of this model, with {} and {}.", count_of(scope.nodes.size(), "node"),
                  count_of(scope.callers.size(), "call"))};
  if (!function.doc_string().empty()) found.push_back(plain_text(function.doc_string()));
  return found;
}

Paragraphs explain_node(const Snapshot& snapshot, const Node& node, const Links& links) {
  Paragraphs found =
      node.callee != nullptr ? explain_function(*node.callee)
      : node.schema != nullptr
          ? explain_operator(*node.schema)
          : Paragraphs{code_block({operator_name(*node.proto)}),
                       "This operator is not known here, so its results are as the model declares them."};
  Paragraphs own = explain_origin(snapshot, node, links);
  if (snapshot.is_compact()) own.insert(own.begin(), "This is " + link_to_node(snapshot, node, links) + ".");
  if (const std::string held = holdings_of(node); !held.empty()) own.push_back("It holds " + held + ".");
  if (node.schema != nullptr && node.scope->opsets->empty())
    own.emplace_back("The text names no opset; this is the newest version that fits the node.");
  add_list(own, "Captures", captures(node), [&](const Value* value) {
    return code_span(value->name) + " " + code_span(describe(snapshot.facts(*value)));
  });
  found.insert(found.begin() + 2, own.begin(), own.end());
  return found;
}

/// Explains the layer that a token of the compact view names, if it names one.
Paragraphs explain_layer(const Snapshot& snapshot, const Part& token, const Links& links) {
  if (!snapshot.is_compact()) return {};
  for (const Module& each : snapshot.blocks().all()) {
    if (&each != token.owner) continue;
    if (each.layer->is_quantized()) {
      return {fmt::format(
                  "A quantised layer. This line stands for {}, and for the nodes that convert its operands "
                  "and its results between integers and floats.",
                  link_to_node(snapshot, *each.layer->calls.front(), links)),
              "Hover over an operand or a result for its scales, or unfold the line for its nodes."};
    }
    const Definition& definition = *built_in_rules(BuiltIn::Layers).find(each.layer->name);
    return {
        code_block({definition.signature()}), definition.comment,
        fmt::format("This line stands for the {} under it, which end with {}.",
                    count_of(each.node_count, "node"), link_to_node(snapshot, *each.nodes.back(), links))};
  }
  return {};
}

Paragraphs explain_attribute(const Node& node, const AttributeProto& attribute) {
  constexpr size_t longest_value = 200;
  std::string value = element_of(attribute.type()) == AttributeProto::GRAPH ? "graph " + attribute.g().name()
                                                                            : short_attribute_repr(attribute);
  value = shortened(value, longest_value);
  const bool is_dtype =
      node.schema != nullptr && attribute.has_i() && is_dtype_attribute(*node.schema, attribute.name());
  if (is_dtype && attribute.i() > 0 && attribute.i() <= TensorProto::DataType_MAX)
    value += " (" + dtype_name(static_cast<int>(attribute.i())) + ")";
  Paragraphs found{code_block({attribute.name() + " = " + value})};
  if (node.schema == nullptr) return found;
  const auto declared = node.schema->attributes().find(attribute.name());
  if (declared == node.schema->attributes().end()) return found;
  found.push_back(
      fmt::format("Attribute of {}: {}", node.schema->Name(), attribute_summary(declared->second)));
  found.push_back(dedented(declared->second.description));
  return found;
}

}  // namespace

std::vector<std::string> input_names(const OpSchema& schema) {
  std::vector<std::string> names;
  std::ranges::transform(schema.inputs(), std::back_inserter(names), parameter_name);
  return names;
}

std::string signature_text(const OpSchema& schema) {
  return fmt::format("{} ({}) => ({})", operator_name(schema.domain(), schema.Name(), ""),
                     fmt::join(input_names(schema), ", "),
                     fmt::join(schema.outputs() | std::views::transform(parameter_name), ", "));
}

Paragraphs explain_operator(const OpSchema& schema) {
  const std::string doc = schema.doc() != nullptr ? schema.doc() : "";
  const bool is_declared =
      is_runtime_schema(schema) &&
      Registry::built_in()->find(schema.domain(), schema.Name(), schema.SinceVersion()).schema != &schema;
  Paragraphs found{code_block({signature_text(schema)}),
                   is_declared ? "An operator that this project declares."
                   : is_runtime_schema(schema)
                       ? "An operator of ONNX Runtime."
                       : fmt::format("{} opset {}.", schema.Deprecated() ? "**Deprecated** since" : "Since",
                                     schema.SinceVersion()),
                   is_declared ? plain_text(doc) : dedented(doc)};
  const auto parameter = [](const OpSchema::FormalParameter& each) {
    return fmt::format("`{}` ({}): {}", parameter_name(each), each.GetTypeStr(),
                       one_line(each.GetDescription()));
  };
  if (!is_runtime_schema(schema)) {
    add_list(found, "Inputs", schema.inputs(), parameter);
    add_list(found, "Outputs", schema.outputs(), parameter);
  }
  const std::map<std::string, OpSchema::Attribute> attributes(schema.attributes().begin(),
                                                              schema.attributes().end());
  add_list(found, "Attributes", attributes, [](const auto& entry) {
    const auto& description = entry.second.description;
    return fmt::format("`{}` ({}){}", entry.first, attribute_summary(entry.second),
                       description.empty() ? "" : ": " + one_line(description));
  });
  add_list(found, "Type constraints", schema.typeConstraintParams(), [](const auto& constraint) {
    return fmt::format("`{}`: {}", constraint.type_param_str, fmt::join(constraint.allowed_type_strs, ", "));
  });
  return found;
}

std::optional<Hover> hover(const Snapshot& snapshot, TextOffset cursor, const Links& links,
                           const ShouldStop& should_stop, const LastRun* run) {
  const auto result = [](TextRange range, const Paragraphs& paragraphs) {
    return Hover{range, absl::StrJoin(paragraphs, "\n\n")};
  };
  const Index& index = snapshot.index();
  if (const Mark* token = snapshot.map().token_at(cursor)) {
    if (const Value* value = index.value_of(token->part)) {
      Paragraphs found = explain_value(snapshot, *value, links, should_stop);
      const Paragraphs observed = run != nullptr ? explain_observed(*run, *value) : Paragraphs();
      found.insert(found.begin() + 1, observed.begin(), observed.end());
      if (value->producer != nullptr)
        std::ranges::move(explain_origin(snapshot, *value->producer, links), std::back_inserter(found));
      return result(token->range, found);
    }
    const Node* node = index.node_of(token->part.owner);
    if (node != nullptr && (token->part.role == Role::Operator || token->part.role == Role::Name) &&
        !is_broken(*node->proto)) {
      return result(token->range, explain_node(snapshot, *node, links));
    }
    if (const Paragraphs layer = explain_layer(snapshot, token->part, links); !layer.empty())
      return result(token->range, layer);
    if (const Scope* function = function_at(snapshot, cursor))
      return result(token->range, explain_function(*function));
  }
  if (const auto symbol = explain_symbol(snapshot, cursor, links))
    return result(symbol->first, symbol->second);
  for (const Mark* extent : snapshot.map().extents_at(cursor)) {
    if (index.scope_of(extent->part.owner) != nullptr) break;
    const Node* node =
        extent->part.role == Role::Whole ? index.node_of_attribute(extent->part.owner) : nullptr;
    if (node == nullptr) continue;
    const auto& attribute = *static_cast<const AttributeProto*>(extent->part.owner);
    const TextRange range = attribute.has_g() ? snapshot.locate(Part{&attribute, Role::Name}) : extent->range;
    if (range.touches(cursor)) return result(range, explain_attribute(*node, attribute));
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
