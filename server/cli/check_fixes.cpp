#include "cli/checking.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/storage/base.h"
#include "onnx_lsp/storage/save.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {

Bases find_bases(const Strings& files) {
  Bases bases;
  for (fs::path file : files) {
    if (format_of_name(file.string()) == Format::Binary) file.replace_extension(".onnxtxt");
    if (format_of_name(file.string()) != Format::Text || !is_file(file)) continue;
    try {
      const Model text = read_source(file).model;
      if (!text.made_from || text.made_from->is_optional || text.is_binary) continue;
      for (const auto& base : base_candidates(text, text.made_from->location)) bases.insert(resolved(base));
    } catch (const Error&) {
      // A text that is missing or unreadable has no base to keep.
      continue;
    }
  }
  return bases;
}

Strings fix_file(const std::string& file, const Snapshot& snapshot, const FindFaults& find_faults,
                 const Bases& bases, Notes& notes) {
  const bool is_binary = snapshot.source().format == Format::Binary;
  if (snapshot.literals() || snapshot.has_syntax_errors() ||
      (snapshot.is_view() && !(is_binary && snapshot.model().made_from)) ||
      std::ranges::none_of(find_faults(snapshot),
                           [&](const Diagnostic& each) { return has_safe_fix(snapshot, each); }))
    return {};
  if (snapshot.source().has_line_prefixes || bases.contains(resolved(file))) {
    notes.emplace_back(is_binary
                           ? "not fixed, since a text takes its weights from this file; fix and convert that"
                           : "not fixed, since it is a log with a prefix on each line");
    return {};
  }
  Strings titles;
  const auto fixed =
      with_safe_fixes(snapshot, find_faults, titles, is_binary ? with_changed_model : with_changed_text);
  if (!fixed) return titles;
  if (is_binary) {
    save_binary(fixed->model().copy(), file, Placing::AsTheyAre, notes);
  } else {
    constexpr std::string_view mark = "\uFEFF";
    const bool has_mark = Bytes::of_file(file).read(0, mark.size()) == mark;
    replace_file(file,
                 [&](const Sink& sink) { sink(std::string(has_mark ? mark : "") + fixed->text().str()); });
  }
  return titles;
}

}  // namespace onnx_lsp
