#include <onnx/defs/schema.h>
#include "onnx_lsp/ide/edit/completion.h"
#include "onnx_lsp/ide/edit/typing.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Described = std::vector<std::pair<std::string, std::string>>;

void add_parameters(Signature& signature, std::string_view brackets, const Described& parameters) {
  (signature.label += ' ') += brackets.front();
  for (const auto& each : parameters) {
    if (&each != parameters.data()) signature.label += ", ";
    const auto begin = static_cast<TextOffset>(signature.label.size());
    signature.label += printable(each.first);
    signature.parameters.push_back({{begin, static_cast<TextOffset>(signature.label.size())}, each.second});
  }
  signature.label += brackets.back();
}

}  // namespace

std::optional<Signature> signature_at(const Snapshot& snapshot, TextOffset cursor) {
  using enum Typing::Place;
  const Typing typing = typing_at(snapshot, cursor);
  if (typing.place != Input && typing.place != AttributeName && typing.place != AttributeValue)
    return std::nullopt;
  Signature signature;
  Described attributes;
  Described inputs;
  if (typing.callee != nullptr) {
    const FunctionProto& function = *typing.callee->function;
    signature.label = printable(typing.callee->path());
    for (const auto& name : function.attribute()) attributes.emplace_back(name, "");
    for (const auto& each : function.attribute_proto()) attributes.emplace_back(each.name() + "?", "");
    for (const auto& name : function.input()) inputs.emplace_back(name, "");
  } else if (typing.schema != nullptr) {
    signature.label = operator_name(typing.schema->domain(), typing.schema->Name(), "");
    for (const auto& [name, each] : typing.schema->attributes())
      attributes.emplace_back(each.required ? name : name + "?",
                              attribute_type_name(each.type) + ": " + each.description);
    std::ranges::sort(attributes);
    for (const auto& name : input_names(*typing.schema))
      inputs.emplace_back(name, typing.schema->inputs()[inputs.size()].GetDescription());
  } else {
    return std::nullopt;
  }
  if (!attributes.empty()) add_parameters(signature, "<>", attributes);
  add_parameters(signature, "()", inputs);
  if (typing.place == Input) {
    const bool repeats = !inputs.empty() && inputs.back().first.ends_with("…");
    signature.active = attributes.size() +
                       (repeats ? std::min(typing.inputs.size(), inputs.size() - 1) : typing.inputs.size());
    return signature;
  }
  const std::string& name =
      typing.place == AttributeValue && !typing.attributes.empty() ? typing.attributes.back() : typing.prefix;
  const auto found =
      std::ranges::find_if(attributes, [&](const auto& each) { return each.first.starts_with(name); });
  signature.active = found == attributes.end() ? signature.parameters.size() : found - attributes.begin();
  return signature;
}

}  // namespace onnx_lsp
