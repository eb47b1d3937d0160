#include "onnx_lsp/ide/inlay_hints.h"

#include <absl/strings/match.h>
#include <onnx/defs/schema.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/report/short_symbols.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::optional<InlayHint> type_hint(const Snapshot& snapshot, const ShortSymbols& symbols, const Node& node,
                                   const Mark& token) {
  const Value* value = node.outputs[token.part.index];
  if (value == nullptr || snapshot.facts(*value).kind == Kind::Unknown) return std::nullopt;
  const Facts& facts = snapshot.facts(*value);
  const auto annotation = snapshot.map().find({node.proto, Role::Type, token.part.index});
  // A `value_info` of ONNX text is far from its node, so it does not count as saying so here.
  const bool is_said = snapshot.inference().is_as_declared[value->row] && (annotation || value->is_output) &&
                       value->scope->root().callers.empty();
  if (is_said || (annotation && snapshot.text().slice(*annotation) == "<" + display_type(facts) + ">"))
    return std::nullopt;
  return InlayHint{annotation.value_or(token.range).end, ": " + describe(symbols.renamed(facts)), true,
                   fmt::to_string(fmt::join(symbols.definitions(facts.without_contents()), ", "))};
}

/// An operator's first input is the one it works on, and a name such as `B` says nothing.
std::optional<InlayHint> name_hint(const Node& node, const Mark& token) {
  const auto position = static_cast<size_t>(token.part.index);
  std::string_view name;
  if (node.callee != nullptr && position < node.callee->inputs.size())
    name = node.callee->function->input(token.part.index);
  if (node.schema != nullptr && position < node.schema->inputs().size() &&
      node.schema->inputs()[position].GetOption() != onnx::OpSchema::Variadic) {
    name = node.schema->inputs()[position].GetName();
  }
  const bool is_operand =
      name.size() == 1 && node.schema != nullptr && node.schema->inputs().size() == 2 && name != "K";
  if (name.empty() || position == 0 || is_operand ||
      absl::EqualsIgnoreCase(node.proto->input(token.part.index), name))
    return std::nullopt;
  return InlayHint{token.range.begin, printable(name) + ":", false};
}

/// The tensors whose data ONNX text has after a token, which names an initializer or an attribute.
std::vector<const TensorProto*> tensors_after(const Index& index, const Mark& token) {
  if (const Value* value = index.value_of(token.part)) {
    if (value->definition() != token.part) return {};
    if (value->sparse_initializer != nullptr) return {&value->sparse_initializer->values()};
    return value->initializer != nullptr ? std::vector{value->initializer}
                                         : std::vector<const TensorProto*>();
  }
  const auto is_default_of = [&](const FunctionProto& function) {
    return std::ranges::any_of(function.attribute_proto(),
                               [&](const auto& each) { return &each == token.part.owner; });
  };
  if (token.part.role != Role::Name ||
      (index.node_of_attribute(token.part.owner) == nullptr &&
       std::ranges::none_of(index.model().proto().functions(), is_default_of)))
    return {};
  const auto& attribute = *static_cast<const AttributeProto*>(token.part.owner);
  std::vector<const TensorProto*> tensors;
  if (attribute.has_t()) tensors.push_back(&attribute.t());
  if (attribute.has_sparse_tensor()) tensors.push_back(&attribute.sparse_tensor().values());
  for (const auto& each : attribute.tensors()) tensors.push_back(&each);
  return tensors;
}

/// ONNX text spells a narrow float by its bits, and packs the integers of under a byte. The hint has the
/// numbers that are stored, unless the text has just those.
std::optional<InlayHint> elements_hint(const Snapshot& snapshot, const TensorProto& tensor) {
  constexpr std::int64_t most_shown = 8;
  const int dtype = tensor.data_type();
  if (tensor.int32_data().empty() || (!is_narrow_float(dtype) && bit_width(dtype) >= CHAR_BIT))
    return std::nullopt;
  const auto place = snapshot.map().find({&tensor, Role::Data});
  const std::string raw = raw_bytes(tensor);
  if (!place || raw.size() != byte_size(tensor)) return std::nullopt;
  const std::int64_t count = element_count(tensor).value_or(0);
  std::vector<std::string> numbers;
  numbers.reserve(most_shown);
  for (std::int64_t at = 0; at < std::min(count, most_shown); ++at) {
    numbers.push_back(is_float(dtype) ? float_text(static_cast<float>(real_at(raw, dtype, at)))
                                      : std::to_string(integer_at(raw, dtype, at)));
  }
  const std::string list = fmt::format("{}{}", fmt::join(numbers, ", "), count > most_shown ? ", …" : "");
  if (snapshot.text().slice(*place) == "{" + list + "}") return std::nullopt;
  return InlayHint{place->end, " = " + list, true};
}

}  // namespace

std::vector<InlayHint> inlay_hints(const Snapshot& snapshot, TextRange range) {
  std::vector<InlayHint> hints;
  if (snapshot.is_compact()) return hints;
  const ShortSymbols symbols(snapshot);
  for (const Mark& token : snapshot.map().tokens_in(range)) {
    const Node* node = snapshot.index().node_of(token.part.owner);
    if (node == nullptr && snapshot.dialect() == Format::Text) {
      for (const auto* tensor : tensors_after(snapshot.index(), token)) {
        if (auto hint = elements_hint(snapshot, *tensor)) hints.push_back(std::move(*hint));
      }
    }
    if (node == nullptr) continue;
    auto hint = token.part.role == Role::Output  ? type_hint(snapshot, symbols, *node, token)
                : token.part.role == Role::Input ? name_hint(*node, token)
                                                 : std::nullopt;
    if (hint) hints.push_back(std::move(*hint));
  }
  return hints;
}

}  // namespace onnx_lsp
