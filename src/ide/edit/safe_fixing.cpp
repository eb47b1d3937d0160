#include "onnx_lsp/ide/edit/safe_fixing.h"

#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/transform/convert.h"

namespace onnx_lsp {
namespace {

/// A fix may bring out a fault that another fix mends, but not many times over.
constexpr int most_rounds = 10;

std::unique_ptr<const Snapshot> analyse_like(const Snapshot& original, std::string text) {
  Source source = parse_source(std::make_shared<Text>(std::move(text)), Format::Text);
  if (!original.is_view()) {
    source.model.folder = original.model().folder;
    source.model.path = original.model().path;
    source.model.base = original.model().base;
  }
  return std::make_unique<Snapshot>(
      std::move(source),
      AnalysisOptions{.bindings = original.bindings(), .registry = original.shared_registry()});
}

/// A binary is fixed as an editor would fix it: as a text that refers to its weights, saved over it.
std::string text_of(const Snapshot& snapshot, Notes& notes) {
  if (!snapshot.is_view()) return snapshot.text().str();
  std::string text;
  convert(
      snapshot.model().copy(), {.to = Format::Text, .window = "check"},
      [&](std::string_view piece) { text += piece; }, notes);
  return text;
}

}  // namespace

bool has_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults) {
  // Any other view would lose, as a text, the fields that only a base can hold.
  const bool has_base = snapshot.source().format == Format::Binary && snapshot.model().made_from;
  return !snapshot.literals() && !snapshot.has_syntax_errors() && (!snapshot.is_view() || has_base) &&
         std::ranges::any_of(find_faults(snapshot),
                             [&](const Diagnostic& each) { return has_safe_fix(snapshot, each); });
}

std::unique_ptr<const Snapshot> with_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults,
                                                std::vector<std::string>& titles, Notes& notes) {
  auto fixed = analyse_like(snapshot, text_of(snapshot, notes));
  for (int round = 0; round < most_rounds; ++round) {
    const std::vector<Diagnostic> faults = find_faults(*fixed);
    const std::vector<Action> actions = safe_fixes(*fixed, faults);
    if (actions.empty()) break;
    Edits edits;
    for (const Action& each : actions) edits.insert(edits.end(), each.edits.begin(), each.edits.end());
    std::ranges::stable_sort(edits, {}, &TextEdit::range);
    auto next = analyse_like(snapshot, with_edits(fixed->text().str(), edits));
    if (next->has_syntax_errors() || next->text().str() == fixed->text().str()) break;
    std::ranges::transform(actions, std::back_inserter(titles), &Action::title);
    fixed = std::move(next);
  }
  return fixed;
}

}  // namespace onnx_lsp
