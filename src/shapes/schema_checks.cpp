#include "onnx_lsp/shapes/schema_checks.h"

#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

using onnx::OpSchema;
using Parameters = std::vector<OpSchema::FormalParameter>;

std::string parameter_names(const Parameters& parameters) {
  std::vector<std::string> names;
  for (const auto& each : parameters)
    names.push_back(each.GetName() + (each.GetOption() == OpSchema::Optional   ? "?"
                                      : each.GetOption() == OpSchema::Variadic ? "…"
                                                                               : ""));
  return names.empty() ? "" : fmt::format(" ({})", fmt::join(names, ", "));
}

std::string allowed_count_text(int least, int most, std::string_view noun) {
  if (least == most) return count_of(least, noun);
  return most == INT_MAX ? "at least " + count_of(least, noun)
                         : fmt::format("{} to {}", least, count_of(most, noun));
}

/// What libonnx says against the node. It alone knows which operators take attributes that they do not list.
std::optional<std::string> verify(const NodeProto& node, const OpSchema& schema) {
  try {
    schema.Verify(node);
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

class SignatureCheck {
 public:
  SignatureCheck(const Node& node, const OpSchema& schema, const Registry& registry)
      : node_(*node.proto), schema_(schema), registry_(registry) {}

  std::vector<Diagnostic> run() {
    for (const auto& attribute : node_.attribute()) check_attribute(attribute);
    // An attribute that is misspelt or has become an input explains what is missing.
    if (!is_explained_) {
      check_values(Role::Input, node_.input(), schema_.inputs(), schema_.min_input(), schema_.max_input());
      check_required();
    }
    check_values(Role::Output, node_.output(), schema_.outputs(), schema_.min_output(), schema_.max_output());
    if (found_.empty() && node_.output_size() > 1 &&
        verify(node_, schema_).value_or("").find("output size") != std::string::npos) {
      add(codes::output_count, {&node_, Role::Operator},
          fmt::format("{} cannot have {}", schema_.Name(), count_of(node_.output_size(), "output")));
    }
    return std::move(found_);
  }

 private:
  Diagnostic& add(const Code& code, const Part& part, std::string message) {
    return found_.emplace_back(Diagnostic{.code = code, .message = std::move(message), .part = part});
  }

  void check_values(Role role, const Repeated<std::string>& names, const Parameters& parameters, int least,
                    int most) {
    const std::string_view noun = role == Role::Input ? "input" : "output";
    const Code code = role == Role::Input ? codes::input_count : codes::output_count;
    if (names.size() < least || names.size() > most) {
      add(code, names.size() > most ? Part{&node_, role, most} : Part{&node_, Role::Operator},
          fmt::format("{} {} {}{}, not {}", schema_.Name(), role == Role::Input ? "takes" : "gives",
                      allowed_count_text(least, most, noun), parameter_names(parameters), names.size()));
      return;
    }
    for (int position = 0; position < names.size() && std::cmp_less(position, parameters.size());
         ++position) {
      if (!names[position].empty() || parameters[position].GetOption() != OpSchema::Single) continue;
      add(code, {&node_, role, position},
          fmt::format("the {} '{}' of {} cannot be left out", noun, parameters[position].GetName(),
                      schema_.Name()));
    }
  }

  void check_required() {
    for (const auto& [name, declared] : schema_.attributes()) {
      if (!declared.required || find_attribute(node_.attribute(), name) != nullptr) continue;
      add(codes::missing_attribute, {&node_, Role::Operator},
          fmt::format("{} needs the attribute '{}', of type {}", schema_.Name(), name,
                      attribute_type_name(declared.type)))
          .suggestion = name;
    }
  }

  void check_attribute(const AttributeProto& attribute) {
    const auto declared = schema_.attributes().find(attribute.name());
    if (find_attribute(node_.attribute(), attribute.name()) != &attribute) {
      add(codes::duplicate_attribute, {&attribute, Role::Name},
          fmt::format("the attribute {} is given twice", quote(attribute.name())));
    } else if (declared == schema_.attributes().end()) {
      if (!attribute.name().starts_with("__") && verify(node_, schema_)) unknown_attribute(attribute);
    } else if (attribute.type() != declared->second.type &&
               declared->second.type != AttributeProto::UNDEFINED &&
               !is_omitted_list(attribute.name(), attribute, schema_) &&
               (attribute.has_type() || attribute.ref_attr_name().empty())) {
      add(codes::attribute_type, {&attribute, Role::Data},
          fmt::format("'{}' of {} has type {}, not {}", attribute.name(), schema_.Name(),
                      attribute_type_name(declared->second.type), attribute_type_name(attribute.type())));
    } else if (attribute.ref_attr_name().empty()) {
      check_value(attribute);
    }
  }

  void check_value(const AttributeProto& attribute) {
    const Part part{&attribute, Role::Data};
    if (attribute.type() == AttributeProto::INT && is_dtype_attribute(schema_, attribute.name())) {
      const bool is_dtype =
          attribute.i() >= (attribute.name() == "to" ? 1 : 0) && attribute.i() <= TensorProto::DataType_MAX;
      if (!is_dtype)
        add(codes::attribute_value, part,
            fmt::format("{} is not a dtype; 1 is FLOAT, 7 is INT64", attribute.i()));
    }
    // Converters write an empty string for a default, and runtimes take it so.
    if (attribute.type() != AttributeProto::STRING || attribute.s().empty()) return;
    const auto allowed = registry_.allowed_values(schema_, attribute.name());
    if (allowed.empty() || std::ranges::find(allowed, attribute.s()) != allowed.end()) return;
    Suggestion suggestion(attribute.s());
    for (const auto value : allowed) suggestion.consider(value);
    add(codes::attribute_value, part,
        fmt::format("'{}' cannot be {}; it is one of {}", attribute.name(), quote(attribute.s()),
                    fmt::join(allowed, ", ")))
        .suggestion = suggestion.name();
  }

  void unknown_attribute(const AttributeProto& attribute) {
    const std::string& name = attribute.name();
    const Part part{&attribute, Role::Name};
    const auto history = registry_.history(schema_.domain(), schema_.Name());
    const auto has_it = [&](const OpSchema* version) { return version->attributes().contains(name); };
    const auto last = std::ranges::find_if(history.rbegin(), history.rend(), has_it);
    const auto input = std::ranges::find_if(schema_.inputs(), [&](const auto& each) {
      return each.GetName() == name || (name == "value" && each.GetName() == "constant_value") ||
             (name == "k" && each.GetName() == "K");
    });
    if (last != history.rend() && (*last)->SinceVersion() < schema_.SinceVersion() &&
        input != schema_.inputs().end()) {
      is_explained_ = true;
      add(codes::attribute_is_input, part,
          fmt::format("'{}' is an input of {} since opset {}; pass it as input {}", name, schema_.Name(),
                      (*last.base())->SinceVersion(), input - schema_.inputs().begin() + 1))
          .suggestion = input->GetName();
      return;
    }
    Suggestion suggestion(name);
    for (const auto& entry : schema_.attributes()) suggestion.consider(entry.first);
    is_explained_ |= !suggestion.name().empty();
    std::string advice = suggestion.question();
    if (last != history.rend()) {
      advice = (*last)->SinceVersion() > schema_.SinceVersion()
                   ? fmt::format(" before opset {}", (*std::ranges::find_if(history, has_it))->SinceVersion())
                   : fmt::format(" since opset {}", (*last.base())->SinceVersion());
    }
    add(codes::unknown_attribute, part,
        fmt::format("{} has no attribute {}{}", schema_.Name(), quote(name), advice))
        .suggestion = last == history.rend() ? suggestion.name() : "";
  }

  const NodeProto& node_;
  const OpSchema& schema_;
  const Registry& registry_;
  std::vector<Diagnostic> found_;
  bool is_explained_ = false;
};

}  // namespace

std::vector<Diagnostic> check_signature(const Node& node, const OpSchema& schema, const Registry& registry) {
  return SignatureCheck(node, schema, registry).run();
}

std::vector<Diagnostic> check_call(const Node& node) {
  const NodeProto& call = *node.proto;
  const FunctionProto& function = *node.callee->function;
  const std::vector<Related> definition{{{&function, Role::Name}, "the function is defined here"}};
  const std::string name = quote(operator_name(call));
  std::vector<Diagnostic> found;
  if (call.input_size() > function.input_size()) {
    found.push_back({codes::input_count,
                     fmt::format("{} takes {}, not {}", name, count_of(function.input_size(), "input"),
                                 call.input_size()),
                     {&call, Role::Input, function.input_size()},
                     Severity::Error,
                     definition});
  }
  if (call.output_size() > function.output_size()) {
    found.push_back({codes::output_count,
                     fmt::format("{} gives {}, not {}", name, count_of(function.output_size(), "output"),
                                 call.output_size()),
                     {&call, Role::Output, function.output_size()},
                     Severity::Error,
                     definition});
  }
  return found;
}

bool is_omitted_list(const std::string& name, const AttributeProto& attribute, const OpSchema& schema) {
  if (!attribute.has_t() || find_reference(attribute.t()).value_or(Reference()).storage != Storage::Omitted)
    return false;
  const auto declared = schema.attributes().find(name);
  return declared != schema.attributes().end() && element_of(declared->second.type) != declared->second.type;
}

}  // namespace onnx_lsp
