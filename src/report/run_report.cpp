#include "onnx_lsp/report/run_report.h"

#include <absl/strings/str_split.h>
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/report/tables.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_nodes_adding_error = 5;
/// A table of times has no more rows than this.
constexpr size_t most_timed = 12;
constexpr size_t most_modules = 24;
constexpr size_t sentence_width = 120;
constexpr size_t longest_literal = 60;

/// Starts a line for each sentence, so that a shape is seldom broken in two.
std::string terminal_paragraph(const std::string& text) {
  std::string paragraph;
  for (const std::string_view each : absl::StrSplit(text, ". "))
    paragraph += (paragraph.empty() ? "\n" : ".\n  ") + wrapped(std::string(each), sentence_width, "  ");
  return paragraph + "\n";
}

/// The tables of one run. Each method adds some, unless the run has nothing for them.
class RunTables {
 public:
  /// The tables are in Markdown if they have a `setting`.
  RunTables(const Snapshot& snapshot, const RunRequest& request, const RunResults& results,
            const ReportSetting* setting)
      : snapshot_(snapshot),
        request_(request),
        results_(results),
        setting_(setting),
        page_(setting != nullptr) {}

  [[nodiscard]] const std::string& text() const { return page_.text; }

  void add_values(const std::string& title, const std::vector<const Value*>& values) {
    std::vector<Cells> rows;
    for (const Value* value : values) {
      const Observed& seen = results_.values[value->id];
      const std::string scope = value->scope->path();
      Cells& row = rows.emplace_back(Cells{(scope.empty() ? "" : scope + ": ") + std::string(value->name),
                                           observed_type(seen), elements_text(seen)});
      if (results_.gaps.empty()) continue;
      const Gap& gap = results_.gaps[value->id];
      row.push_back(gap.is_compared ? brief_number(gap.largest) + (gap.differs ? ", differs" : "") : "");
    }
    Cells head{title, "Type", "Elements"};
    if (!results_.gaps.empty()) head.emplace_back("Largest difference");
    page_.add(head, std::move(rows));
  }

  /// A terminal has the inputs' types and elements among its values.
  void add_inputs() {
    const Index& index = snapshot_.index();
    std::map<int, std::string> sources;
    for (const Finding& each : results_.made_up) sources[each.value] = "made up: " + each.message;
    for (const GivenInput& each : results_.given)
      sources[each.value] =
          source_text(snapshot_.model(), each, snapshot_.facts(index.values()[each.value]).innermost().dtype);
    std::vector<Cells> rows;
    for (const auto& [id, source] : sources) {
      Cells& row = rows.emplace_back(Cells{std::string(index.values()[id].name), source});
      const Observed& seen = results_.values[id];
      if (setting_ != nullptr)
        row.insert(row.end(), {seen.times > 0 ? observed_type(seen) : "", elements_text(seen)});
    }
    page_.add(setting_ != nullptr ? Cells{"Input", "Source", "Type", "Elements"} : Cells{"Input", "Source"},
              std::move(rows));
  }

  void add_conditions() {
    if (results_.runtime.empty()) return;
    std::vector<Cells> rows{{"ONNX Runtime", results_.runtime}};
    std::vector<std::string> sizes;
    sizes.reserve(results_.sizes.size());
    for (const auto& [name, size] : results_.sizes) sizes.push_back(fmt::format("{}={}", name, size));
    if (!sizes.empty()) rows.push_back({"Sizes", fmt::to_string(fmt::join(sizes, ", "))});
    if (!results_.made_up.empty()) rows.push_back({"Seed", std::to_string(request_.seed)});
    if (!request_.against.empty()) {
      rows.push_back({"Compared with", path_beside(snapshot_.model(), request_.against)});
      rows.push_back(
          {"Tolerance", fmt::format("{:g} absolute, {:g} relative", request_.atol, request_.rtol)});
    }
    page_.add({"Run", ""}, std::move(rows));
  }

  void add_errors() {
    std::vector<Cells> rows;
    Cells links;
    for (const auto& [id, alone, left] : results_.blame.nodes) {
      const auto nodes = snapshot_.index().nodes();
      rows.push_back({brief_number(alone), brief_number(left), node_text(nodes[id])});
      links.push_back(link_to(&nodes[id]));
    }
    if (!rows.empty())
      return page_.add({"Error alone", "Left, with it and those above in float", "Quantised node"},
                       std::move(rows), links);
    for (const Node* node : nodes_adding_error(snapshot_.index(), results_)) {
      rows.push_back({brief_number(results_.added_errors[node->id]), node_text(*node)});
      links.push_back(link_to(node));
    }
    page_.add({"Relative error", "Added by"}, std::move(rows), links);
  }

  void add_times() {
    const Profile& profile = results_.profile;
    if (profile.runs == 0) return;
    const TimeTables tables = time_tables(snapshot_, results_);
    double total = 0;
    for (const TimeRow& row : tables.operators) total += row.seconds;
    // A node with subgraphs takes longer than the operators in them.
    double in_main = 0;
    for (const Node* node : snapshot_.index().main().nodes) in_main += profile.node_seconds[node->id];
    total = std::max(total, in_main);
    const auto add = [&](const std::string& title, auto&& times) {
      std::vector<Cells> rows;
      Cells links;
      for (const TimeRow& row : times) {
        rows.push_back(
            {time_text(row.seconds), fmt::format("{:.0f}%", total > 0 ? 100 * row.seconds / total : 0),
             row.macs ? number_text(*row.macs) : "", row.node != nullptr ? node_text(*row.node) : row.name});
        links.push_back(link_to(row.node != nullptr ? row.node : row.start));
      }
      page_.add({"Time", "Share", "Multiply-accumulates", title}, std::move(rows), links);
    };
    add("Slowest nodes", tables.nodes | std::views::take(most_timed));
    add("Slowest operators", tables.operators | std::views::take(most_timed));
    // The modules that take least are left out. None takes more than the module around it.
    std::vector<TimeRow> slowest = tables.modules;
    std::ranges::sort(slowest, std::greater{}, &TimeRow::seconds);
    const double least = slowest.size() > most_modules ? slowest[most_modules].seconds : 0;
    add(tables.has_blocks ? "Slowest blocks" : "Slowest modules",
        tables.modules | std::views::filter([&](const TimeRow& row) { return row.seconds > least; }));
    std::vector<Cells> rows{
        {"One run", fmt::format("{}, the median of {} without probes", time_text(profile.seconds),
                                count_of(profile.runs, "run"))},
        {"In the nodes", time_text(total) + "; the rest is the runtime's own, and its profiler's"},
        {"Optimization",
         std::string(format_as(profile.optimization)) +
             (profile.optimization == Optimization::None ? ", so each node ran as it is written"
                                                         : ", so the runtime fused or renamed some nodes")}};
    if (profile.runs > 1)
      rows.push_back(
          {"Noise", fmt::format("the nodes' times varied by {:.0f}% from run to run", 100 * profile.noise)});
    page_.add({"Profile", ""}, std::move(rows));
  }

 private:
  [[nodiscard]] std::string link_to(const Node* node) const {
    return node != nullptr && setting_ != nullptr ? setting_->link_to(*node) : "";
  }

  const Snapshot& snapshot_;
  const RunRequest& request_;
  const RunResults& results_;
  const ReportSetting* setting_;
  Tables page_;
};

/// Lists the shapes that were not as inferred, and the run's notes.
std::vector<Statement> remarks(const Index& index, const RunResults& results) {
  std::vector<Statement> found;
  for (const Finding& each : results.wrong_shapes | std::views::take(most_nodes_adding_error))
    found.push_back(statement_of(index, each));
  for (const std::string& note : results.notes) found.push_back(statement_of(index, {.message = note}));
  return found;
}

std::string markdown_paragraph(const Statement& statement, const ReportSetting& setting) {
  const std::string link = statement.node != nullptr ? setting.link_to(*statement.node) : "";
  return link.empty() ? plain_text(statement.located()) + "\n\n"
                      : fmt::format("At [{}](<{}>): {}\n\n", plain_text(node_text(*statement.node)), link,
                                    plain_text(statement.text));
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

std::string path_beside(const Model& model, const fs::path& file) {
  const auto inside = file.is_absolute() ? file.lexically_relative(model.folder) : file;
  return inside.empty() || *inside.begin() == ".." ? file.string() : inside.string();
}

std::string source_text(const Model& model, const GivenInput& given, int dtype) {
  if (!given.is_file) return "the literal " + shortened(given.source, longest_literal);
  return fmt::format("the file {}{}", path_beside(model, given.source),
                     given.dtype == dtype ? "" : ", converted from " + dtype_name(given.dtype));
}

std::string run_text(const Snapshot& snapshot, const RunRequest& request, const RunResults& results) {
  const Index& index = snapshot.index();
  std::vector<const Value*> values = listed_values(index, request, results);
  // A comparison and a profile have tables of their own.
  if (request.chosen.empty() && (request.profiles || !request.against.empty()))
    std::erase_if(values, [&](const Value* each) {
      return each->scope != &index.main() || (!each->is_output && each->origin != Origin::Input);
    });
  RunTables tables(snapshot, request, results, nullptr);
  tables.add_values("Value", values);
  tables.add_inputs();
  tables.add_conditions();
  tables.add_errors();
  tables.add_times();
  std::string findings;
  for (const auto& list : {remarks(index, results), run_findings(snapshot, request, results)}) {
    for (const Statement& each : list) findings += terminal_paragraph(each.located());
  }
  return tables.text() + findings.substr(tables.text().empty() ? 1 : 0);
}

std::string run_markdown(const Snapshot& snapshot, const RunRequest& request, const RunResults& results,
                         const ReportSetting& setting) {
  const Index& index = snapshot.index();
  std::string page = fmt::format("# {}\n\n", plain_text(run_verdict(index, results)));
  if (!setting.staleness.empty())
    page += fmt::format("> **These results are stale:** {}.\n\n", setting.staleness);
  page += fmt::format(
      "A {} of {}{}{}.\n\n", request.profiles ? "profile" : "run",
      setting.model_name.empty() ? "the model" : code_span(setting.model_name),
      request.against.empty() ? "" : " against " + code_span(path_beside(snapshot.model(), request.against)),
      results.samples.count > 0 ? ", on your samples"
      : results.given.empty()   ? (results.made_up.empty() ? "" : ", on made-up inputs")
      : results.made_up.empty() ? ", on your inputs"
                                : ", on your inputs, with the rest made up");
  for (const auto& list : {run_findings(snapshot, request, results), remarks(index, results)}) {
    for (const Statement& each : list) page += markdown_paragraph(each, setting);
  }
  // An editor has the other values under its cursor.
  std::vector<const Value*> outputs = listed_values(index, request, results);
  std::erase_if(outputs, [&](const Value* each) { return each->scope != &index.main() || !each->is_output; });
  RunTables tables(snapshot, request, results, &setting);
  tables.add_errors();
  tables.add_inputs();
  tables.add_times();
  tables.add_values("Output", outputs);
  tables.add_conditions();
  return page + tables.text();
}

}  // namespace onnx_lsp
