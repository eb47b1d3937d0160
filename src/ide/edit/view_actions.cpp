#include "onnx_lsp/ide/edit/view_actions.h"

#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/print/text.h"

namespace onnx_lsp {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Finds the message of `copy` that is where `wanted` is in `original`. Returns null if there is none.
const Message* counterpart(const void* wanted, const Message& original, const Message& copy) {
  if (&original == wanted) return &copy;
  const auto& fields = *original.GetReflection();
  std::vector<const FieldDescriptor*> present;
  fields.ListFields(original, &present);
  for (const FieldDescriptor* field : present) {
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    const int count =
        field->is_repeated() ? std::min(fields.FieldSize(original, field), fields.FieldSize(copy, field)) : 1;
    for (int at = 0; at < count; ++at) {
      const auto child = [&](const Message& parent) -> const Message& {
        return field->is_repeated() ? fields.GetRepeatedMessage(parent, field, at)
                                    : fields.GetMessage(parent, field);
      };
      if (const Message* found = counterpart(wanted, child(original), child(copy))) return found;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<TextAction> actions_in_text(const Snapshot& view, TextRange range,
                                        std::span<const Diagnostic> others, const ShouldStop& should_stop) {
  if (!view.is_view() || !view.model().proto().has_graph()) return {};
  // This text has no checksums, so no weight is read. Its lines are those of the text that an editor gets.
  Source source = parse_source(std::make_shared<Text>(print_text(view.model())), Format::Text, {should_stop});
  static_cast<Provenance&>(source.model) = view.model();
  const Snapshot text(
      std::move(source),
      {.bindings = view.bindings(), .should_stop = should_stop, .registry = view.shared_registry()});
  const auto in_text = [&](Part part) {
    part.owner = counterpart(part.owner, view.model().proto(), text.model().proto());
    return part;
  };
  std::vector<TextAction> found;
  const auto add = [&](const std::vector<Action>& actions, TextOffset place) {
    for (const Action& each : actions) {
      if (std::ranges::find(found, each.title, &TextAction::title) == found.end())
        found.push_back({each.title, each.diagnostic != nullptr, text.text().position(place)});
    }
  };
  constexpr size_t most_faults = 20;
  size_t count = 0;
  for (Diagnostic fault : std::array{std::span(view.diagnostics()), others} | std::views::join |
                              std::views::filter([&](const Diagnostic& each) {
                                const TextRange place = view.locate(each);
                                return place.begin <= range.end && range.begin <= place.end;
                              })) {
    if (++count > most_faults) break;
    fault.part = in_text(fault.part);
    if (fault.part.owner == nullptr) continue;
    // The text finds its own faults again, but not those of the target.
    const bool is_own = std::ranges::any_of(text.diagnostics(),
                                            [&](const Diagnostic& each) { return each.code == fault.code; });
    const TextOffset place = text.locate(fault.part).begin;
    add(quick_fixes(text, {place, place}, std::span(&fault, is_own ? 0 : 1)), place);
  }
  const Mark* token = view.map().token_at(range.begin);
  const Node* node = view.node_at(range.begin);
  const Part part = in_text(token != nullptr && token->part.role != Role::Returned ? token->part
                            : node != nullptr ? Part{node->proto, Role::Operator}
                                              : Part());
  if (part.owner != nullptr) add(refactorings(text, text.locate(part).begin), text.locate(part).begin);
  return found;
}

}  // namespace onnx_lsp
