#include "onnx_lsp/report/diff.h"
#include "onnx_lsp/report/summary.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t overview_width = 120;

/// Counts the things of each kind that were changed, removed and added. A thing with two changes counts once.
std::string difference_counts_text(const std::vector<Difference>& differences) {
  std::vector<std::string> counts;
  for (const std::string_view kind :
       {"input", "output", "node", "initializer", "function", "value", "model"}) {
    using enum Difference::Change;
    for (const auto& [change, verb] :
         {std::pair{Changed, "changed"}, {Removed, "removed"}, {Added, "added"}}) {
      absl::flat_hash_set<std::pair<std::string_view, std::string_view>> subjects;
      for (const Difference& each : differences) {
        if (each.kind == kind && each.change == change) subjects.emplace(each.scope, each.subject);
      }
      const std::string_view noun = kind == "model" ? "header field" : kind == "value" ? "declaration" : kind;
      if (!subjects.empty()) counts.push_back(fmt::format("{} {}", count_of(subjects.size(), noun), verb));
    }
  }
  return fmt::to_string(fmt::join(counts, ", "));
}

std::string operator_changes_text(const Summary& before, const Summary& after) {
  std::map<std::string, std::pair<size_t, size_t>> counts;
  for (const auto& [name, count] : before.operators) counts[name].first = count;
  for (const auto& [name, count] : after.operators) counts[name].second = count;
  std::vector<std::string> moved;
  for (const auto& [name, both] : counts) {
    if (both.first != both.second)
      moved.push_back(fmt::format("{} {} → {}", printable(name), both.first, both.second));
  }
  return fmt::to_string(fmt::join(moved, ", "));
}

}  // namespace

std::string diff_overview(const Snapshot& before, const Snapshot& after,
                          const std::vector<Difference>& differences) {
  std::string text;
  const auto add = [&](std::string_view title, const std::string& detail) {
    if (!detail.empty()) text += wrapped(fmt::format("{}: {}", title, detail), overview_width, "  ") + "\n";
  };
  add(count_of(differences.size(), "difference"), difference_counts_text(differences));
  const Summary old(before);
  const Summary now(after);
  add("Operators", operator_changes_text(old, now));
  for (const auto& [title, part] :
       {std::pair{"Parameters", &Cost::parameters}, {"Weight bytes", &Cost::weight_bytes}}) {
    const Figure was(old.total.*part);
    const Figure is(now.total.*part);
    if (was.is_whole && is.is_whole && was.number && is.number && was.number != is.number)
      add(title, fmt::format("{} → {}", number_text(*was.number), number_text(*is.number)));
  }
  return text;
}

}  // namespace onnx_lsp
