#include "cli/checking.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/storage/base.h"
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

Bases find_bases(const Strings& files) {
  Bases bases;
  for (std::filesystem::path file : files) {
    if (format_of_name(file.string()) == Format::Binary) file.replace_extension(".onnxtxt");
    std::error_code ignored;
    if (format_of_name(file.string()) != Format::Text || !std::filesystem::is_regular_file(file, ignored))
      continue;
    try {
      const Model text = read_source(file).model;
      if (!text.made_from || text.made_from->is_optional || text.is_binary) continue;
      for (const auto& base : base_candidates(text, text.made_from->location))
        bases.insert(std::filesystem::weakly_canonical(base));
    } catch (const Error&) {
      // A text that is missing or unreadable has no base to keep.
      continue;
    }
  }
  return bases;
}

Strings fix_file(const std::string& file, const Snapshot& snapshot, const FindFaults& find_faults,
                 const Bases& bases, Notes& notes) {
  const auto is_fixable = [&](const Diagnostic& each) { return has_safe_fix(snapshot, each); };
  const bool is_binary = snapshot.source().format == Format::Binary;
  if (snapshot.literals() || snapshot.has_syntax_errors() || (snapshot.is_view() && !is_binary) ||
      std::ranges::none_of(find_faults(snapshot), is_fixable))
    return {};
  if (snapshot.source().has_line_prefixes || bases.contains(std::filesystem::weakly_canonical(file))) {
    notes.emplace_back(is_binary
                           ? "not fixed, since a text takes its weights from this file; fix and convert that"
                           : "not fixed, since it is a log with a prefix on each line");
    return {};
  }
  Strings titles;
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
  if (titles.empty()) return titles;
  if (is_binary) {
    std::ranges::move(convert(fixed->source(), {.to = Format::Binary, .output = file}, {}),
                      std::back_inserter(notes));
  } else {
    constexpr std::string_view mark = "\uFEFF";
    const bool has_mark = Bytes::of_file(file).read(0, mark.size()) == mark;
    replace_file(file,
                 [&](const Sink& sink) { sink(std::string(has_mark ? mark : "") + fixed->text().str()); });
  }
  return titles;
}

}  // namespace onnx_lsp
