#include "onnx_lsp/report/run_report.h"

#include <absl/strings/str_split.h>
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/report/tables.h"
#include "onnx_lsp/runtime/recorder.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_nodes_adding_error = 5;
/// A table of times has no more rows than this.
constexpr size_t most_timed = 12;
constexpr size_t most_modules = 24;
constexpr size_t sentence_width = 120;

std::string node_text(const Node& node) {
  const std::string scope = node.scope->path();
  return fmt::format("{} ({}){}", node.label(), printable(operator_name(*node.proto)),
                     scope.empty() ? "" : " in " + printable(scope));
}

std::string finding_text(const Index& index, const Finding& finding) {
  return finding.node != no_id
             ? fmt::format("At {}: {}", node_text(index.nodes()[finding.node]), finding.message)
             : finding.message;
}

std::string sentence(std::string text) {
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text.ends_with('.') ? text : text + ".";
}

/// Starts a line for each sentence, so that a shape is seldom broken in two.
std::string terminal_paragraph(const std::string& text) {
  std::string paragraph;
  for (const std::string_view each : absl::StrSplit(text, ". "))
    paragraph += (paragraph.empty() ? "\n" : ".\n  ") + wrapped(std::string(each), sentence_width, "  ");
  return paragraph + "\n";
}

/// Lists what a run found, the gravest first. There is always at least one sentence.
std::vector<std::string> verdicts(const Index& index, const RunResults& results) {
  std::vector<std::string> found;
  const bool is_finite = are_outputs_finite(index, results);
  const bool has_seen_outputs = std::ranges::all_of(index.main().outputs, [&](const Value* each) {
    return each != nullptr && results.values[each->id].times > 0;
  });
  if (results.failure) found.push_back(finding_text(index, results.failure));
  if (results.optimized.is_faulty) found.push_back(results.optimized.message);
  if (results.first_non_finite)
    found.push_back(finding_text(index, results.first_non_finite) +
                    (is_finite && has_seen_outputs && !results.failure
                         ? ". The outputs are finite, but may be wrong"
                         : ""));
  if (!is_finite && !results.first_non_finite)
    found.emplace_back("An output has an infinity, which comes from a constant of the model");
  if (results.first_difference) found.push_back(finding_text(index, results.first_difference));
  if (!results.gaps.empty() && !results.failure) {
    const bool has_all_outputs = std::ranges::all_of(index.main().outputs, [&](const Value* each) {
      return each != nullptr && results.gaps[each->id].is_compared;
    });
    const auto compared = std::ranges::count_if(results.gaps, &Gap::is_compared);
    found.push_back(fmt::format(
        "{}. Values outside the tolerance: {} of the {} that were compared",
        !has_all_outputs
            ? (results.outputs_differ ? "Not every output was compared, and some values differ"
                                      : "Not every output was compared, and those that were agree")
        : results.outputs_differ ? "The outputs differ"
                                 : "The outputs agree",
        std::ranges::count_if(results.gaps, &Gap::differs), compared));
  }
  if (found.empty()) found.emplace_back("The model ran, and no node made a NaN or an infinity");
  if (!results.optimized.is_faulty && !results.optimized.message.empty())
    found.push_back(results.optimized.message);
  std::ranges::transform(found, found.begin(), sentence);
  return found;
}

void add_values(Tables& page, const std::vector<const Value*>& values, const RunResults& results) {
  std::vector<Cells> rows;
  for (const Value* value : values) {
    const Observed& seen = results.values[value->id];
    const std::string scope = value->scope->path();
    Cells& row = rows.emplace_back(Cells{(scope.empty() ? "" : scope + ": ") + std::string(value->name),
                                         observed_type(seen), elements_text(seen)});
    if (results.gaps.empty()) continue;
    const Gap& gap = results.gaps[value->id];
    row.push_back(gap.is_compared ? brief_number(gap.largest) + (gap.differs ? ", differs" : "") : "");
  }
  page.add(results.gaps.empty() ? Cells{"Value", "Type", "Elements"}
                                : Cells{"Value", "Type", "Elements", "Largest difference"},
           std::move(rows));
}

void add_times(Tables& page, const Snapshot& snapshot, const RunResults& results) {
  const Profile& profile = results.profile;
  const TimeTables tables = time_tables(snapshot, results);
  double total = 0;
  for (const TimeRow& row : tables.operators) total += row.seconds;
  // A node with subgraphs takes longer than the operators in them.
  double in_main = 0;
  for (const Node* node : snapshot.index().main().nodes) in_main += profile.node_seconds[node->id];
  total = std::max(total, in_main);
  const auto add = [&](const std::string& title, auto&& times) {
    std::vector<Cells> rows;
    rows.reserve(std::ranges::distance(times));
    for (const TimeRow& row : times) {
      rows.push_back(
          {time_text(row.seconds), fmt::format("{:.0f}%", total > 0 ? 100 * row.seconds / total : 0),
           row.macs ? number_text(*row.macs) : "", row.node != nullptr ? node_text(*row.node) : row.name});
    }
    page.add({"Time", "Share", "Multiply-accumulates", title}, std::move(rows));
  };
  add("Slowest nodes", tables.nodes | std::views::take(most_timed));
  add("Slowest operators", tables.operators | std::views::take(most_timed));
  // The modules that take least are left out. None takes more than the module around it.
  std::vector<TimeRow> slowest = tables.modules;
  std::ranges::sort(slowest, std::greater{}, &TimeRow::seconds);
  const double least = slowest.size() > most_modules ? slowest[most_modules].seconds : 0;
  add("Slowest modules",
      tables.modules | std::views::filter([&](const TimeRow& row) { return row.seconds > least; }));
  page.add({"Profile", ""},
           {{"One run", fmt::format("{}, the mean of {} without probes", time_text(profile.seconds),
                                    count_of(profile.runs, "run"))},
            {"In the nodes", time_text(total) + "; the rest is the runtime's own, and its profiler's"},
            {"Optimization", profile.optimization + (profile.optimization == "none"
                                                         ? ", so each node ran as it is written"
                                                         : ", so the runtime fused or renamed some nodes")}});
}

}  // namespace

std::vector<const Value*> listed_values(const Index& index, const RunRequest& request,
                                        const RunResults& results) {
  std::vector<const Value*> values;
  std::ranges::transform(request.chosen, std::back_inserter(values),
                         [&](int id) { return &index.values()[id]; });
  for (const Scope& scope : index.scopes()) {
    if (request.chosen.empty()) values.insert(values.end(), scope.values.begin(), scope.values.end());
  }
  std::erase_if(values, [&](const Value* each) { return results.values[each->id].times == 0; });
  return values;
}

std::vector<const Node*> nodes_adding_error(const Index& index, const RunResults& results) {
  std::vector<const Node*> nodes;
  for (size_t id = 0; id < results.added_errors.size(); ++id) {
    if (results.added_errors[id] > 0) nodes.push_back(&index.nodes()[id]);
  }
  std::ranges::stable_sort(nodes, std::greater{},
                           [&](const Node* each) { return results.added_errors[each->id]; });
  nodes.resize(std::min(nodes.size(), most_nodes_adding_error));
  return nodes;
}

bool has_fault(const Index& index, const RunResults& results) {
  return results.failure || results.outputs_differ || results.optimized.is_faulty ||
         !are_outputs_finite(index, results);
}

std::string run_headline(const Index& index, const RunResults& results) {
  const std::string first = verdicts(index, results).front();
  return results.profile.runs > 0
             ? fmt::format("{} One run takes {}.", first, time_text(results.profile.seconds))
             : first;
}

std::string run_page(const Snapshot& snapshot, const RunRequest& request, const RunResults& results,
                     bool is_markdown) {
  const Index& index = snapshot.index();
  Tables page(is_markdown);
  if (results.profile.runs > 0 && is_markdown) add_times(page, snapshot, results);
  std::vector<const Value*> values = listed_values(index, request, results);
  // A comparison and a profile have tables of their own, and an editor has each value under its cursor.
  if (request.chosen.empty() && (is_markdown || request.profiles || !request.against.empty()))
    std::erase_if(values, [&](const Value* each) {
      return each->scope != &index.main() || (!each->is_output && each->origin != Origin::Input);
    });
  add_values(page, values, results);
  std::vector<Cells> made_up;
  made_up.reserve(results.made_up.size());
  for (const Finding& each : results.made_up)
    made_up.push_back({std::string(index.values()[each.value].name), each.message});
  std::vector<std::string> sizes;
  sizes.reserve(results.sizes.size());
  for (const auto& [name, size] : results.sizes) sizes.push_back(fmt::format("{}={}", name, size));
  page.add({"Made-up input", fmt::format("Elements, from the seed {}", request.seed)}, std::move(made_up));
  std::vector<Cells> setting{{"ONNX Runtime", results.runtime}};
  if (!sizes.empty()) setting.push_back({"Sizes", fmt::to_string(fmt::join(sizes, ", "))});
  if (!results.runtime.empty()) page.add({"Run", ""}, std::move(setting));
  std::vector<Cells> adding;
  for (const Node* node : nodes_adding_error(index, results))
    adding.push_back({brief_number(results.added_errors[node->id]), node_text(*node)});
  page.add({"Relative error", "Added by"}, std::move(adding));
  if (results.profile.runs > 0 && !is_markdown) add_times(page, snapshot, results);

  std::vector<std::string> sentences;
  for (const Finding& each : results.wrong_shapes | std::views::take(most_nodes_adding_error))
    sentences.push_back(sentence(finding_text(index, each)));
  std::ranges::transform(results.notes, std::back_inserter(sentences), sentence);
  std::ranges::move(verdicts(index, results), std::back_inserter(sentences));
  std::string findings;
  for (const std::string& each : sentences)
    findings += is_markdown ? plain_text(each) + "\n\n" : terminal_paragraph(each);
  // A page is read from its top, and a terminal from its end.
  return is_markdown ? findings + page.text : page.text + findings.substr(page.text.empty() ? 1 : 0);
}

}  // namespace onnx_lsp
