// Puts a summary into words. A formula that is too long to read is given by its value at sample sizes.

#include "onnx_lsp/analysis/series.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/operator.h"
#include "onnx_lsp/report/summary.h"
#include "onnx_lsp/report/tables.h"
#include "onnx_lsp/report/value_report.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t longest_property = 200;
constexpr size_t longest_formula = 48;
constexpr size_t longest_shape = 60;
/// A list of inputs, outputs or other things is cut short past this many.
constexpr size_t most_listed_in_summary = 12;
/// Modules that have no rows under them share a row only if there are at least this many in a run.
constexpr size_t least_run_of_leaves = 4;
constexpr std::string_view at_samples = " at the sample sizes";

using Spell = std::string (*)(std::int64_t);

std::string figure_text(const Figure& figure, Spell spell = number_text) {
  if (!figure.is_whole && figure.number == 0) return "unknown";
  return (figure.is_whole ? "" : "at least ") +
         (figure.number ? spell(*figure.number) : shortened(figure.formula, longest_formula));
}

bool is_long(const Figure& figure) { return figure.formula.size() > longest_formula; }

/// Gives the inputs' symbols their sample sizes, which are chosen when the first is needed.
class SampleSizes {
 public:
  explicit SampleSizes(const Snapshot& snapshot) : snapshot_(snapshot) {}

  Dim operator()(const Dim& symbol) {
    if (!sizes_) sizes_ = snapshot_.valid_sizes().choose(1, shown_size);
    // A size that depends on data gets the usual sample size.
    return sizes_->try_emplace(symbol.text(), shown_size).first->second;
  }

  [[nodiscard]] bool are_used() const { return sizes_.has_value(); }
  [[nodiscard]] std::string text() const {
    std::vector<std::string> sizes;
    for (const auto& [name, size] : *sizes_ | std::views::take(most_listed_in_summary))
      sizes.push_back(fmt::format("{}={}", name, size));
    return fmt::format("{}{}", fmt::join(sizes, ", "), sizes_->size() > most_listed_in_summary ? ", …" : "");
  }

  Figure of(const Tally& tally) { return Figure(tally.substitute(std::ref(*this))); }

  /// Gives the moment at which memory peaks at the sample sizes, with its bytes.
  std::pair<const Node*, Figure> peak(const Costs& costs) {
    std::pair<const Node*, Figure> highest{nullptr, Figure(Tally())};
    for (const Moment& each : costs.peaks) {
      if (Figure bytes = of(each.bytes); highest.first == nullptr || bytes.number > highest.second.number)
        highest = {each.node, std::move(bytes)};
    }
    highest.second.is_whole &= costs.unsized.empty();
    return highest;
  }

 private:
  const Snapshot& snapshot_;
  std::optional<Bindings> sizes_;
};

std::string cited_node(const Node& node) {
  return fmt::format("{} ({})", node.label(), operator_name(*node.proto));
}

void cut_short(std::vector<Cells>& rows) {
  if (rows.size() <= most_listed_in_summary) return;
  const size_t more = rows.size() - most_listed_in_summary + 1;
  rows.resize(most_listed_in_summary);
  rows.back() = {fmt::format("… {} more", more), ""};
}

class SummaryPage {
 public:
  SummaryPage(const Summary& summary, bool is_markdown, int depth)
      : summary_(summary),
        snapshot_(summary.snapshot),
        is_markdown_(is_markdown),
        depth_(depth),
        samples_(snapshot_) {}

  std::string text() {
    std::vector<Cells> properties;
    properties.reserve(summary_.properties.size());
    for (const auto& [key, value] : summary_.properties)
      properties.push_back({key, shortened(value, longest_property)});
    const std::vector<Cells> inputs = values(snapshot_.index().main().inputs);
    const std::vector<Cells> outputs = values(snapshot_.index().main().outputs);
    std::vector<Cells> costs = totals();
    const auto [module_head, modules] = module_table();
    const auto [operator_head, operators] = operator_table();
    if (samples_.are_used())
      costs.push_back(
          {"Sample sizes", samples_.text() + (is_markdown_ ? "; bind the dimensions to choose others"
                                                           : "; the summary in JSON has the formulas")});
    Tables page(is_markdown_);
    page.add({"Model", ""}, properties);
    page.add({"Input", "Type"}, inputs);
    page.add({"Output", "Type"}, outputs);
    page.add({"Runs only where", "Needed by"}, requirements());
    page.add({"Valid sizes", ""}, reach_of_requirements());
    page.add({"Cost", ""}, costs);
    page.add({"Holds", "In"}, holdings());
    page.add(module_head, modules);
    page.add(operator_head, operators);
    page.add({"Other operators", ""}, other_operators());
    return page.text;
  }

 private:
  using Table = std::pair<Cells, std::vector<Cells>>;

  std::string type_text(const Value& value) {
    const Facts& facts = snapshot_.facts(value);
    const auto sampled = [&](const Dim& size) { return size.substitute(std::ref(samples_)); };
    const bool is_short = describe(facts).size() <= 2 * longest_shape || value.origin == Origin::Input;
    return is_short ? describe(facts) : describe(facts.mapped(sampled)) + std::string(at_samples);
  }

  std::vector<Cells> values(Values values) {
    const auto is_left_out = [](const Value* value) {
      return value == nullptr || (value->origin == Origin::Input && value->initializer != nullptr);
    };
    values.erase(std::ranges::remove_if(values, is_left_out).begin(), values.end());
    std::vector<Cells> rows;
    size_t at = 0;
    const auto list_up_to = [&](size_t end) {
      for (; at < end; ++at) rows.push_back({std::string(values[at]->name), type_text(*values[at])});
    };
    for (const Series& series : find_series(values, snapshot_.inference())) {
      list_up_to(series.begin);
      std::vector<std::string> types;
      types.reserve(series.types.size());
      for (const auto& [value, count] : series.types)
        types.push_back(fmt::format("{} of {}", count, type_text(*value)));
      rows.push_back({fmt::format("{} to {}", values[at]->name, values[series.end - 1]->name),
                      fmt::to_string(fmt::join(types, ", "))});
      at = series.end;
    }
    list_up_to(values.size());
    cut_short(rows);
    return rows;
  }

  [[nodiscard]] std::vector<Cells> requirements() const {
    std::vector<Cells> rows;
    for (const Requirement& each : snapshot_.valid_sizes().requirements()) {
      rows.push_back({each.text(),
                      cited_node(*each.nodes.front()) +
                          (each.nodes.size() > 1 ? fmt::format(" and {} more", each.nodes.size() - 1) : "")});
    }
    cut_short(rows);
    return rows;
  }

  /// Says whether the requirements are all that were to be found, where their table does not.
  [[nodiscard]] std::vector<Cells> reach_of_requirements() const {
    const bool has_some = !snapshot_.valid_sizes().requirements().empty();
    if (const std::string gap = summary_.gap_in_sizes(); !gap.empty())
      return {{has_some ? "There may be more limits" : "Could not be worked out", gap}};
    std::vector<std::string_view> free;
    for (const std::string& symbol : snapshot_.inference().symbols) {
      if (!snapshot_.bindings().contains(symbol)) free.emplace_back(symbol);
    }
    if (has_some || free.empty()) return {};
    return {{"No limit found",
             fmt::format("on {}{}", fmt::join(free | std::views::take(most_listed_in_summary), ", "),
                         free.size() > most_listed_in_summary ? ", …" : "")}};
  }

  [[nodiscard]] std::vector<Cells> holdings() const {
    std::vector<Cells> rows;
    for (const Node& node : snapshot_.index().nodes()) {
      if (std::string held = holdings_of(node); !held.empty())
        rows.push_back({std::move(held), cited_node(node)});
    }
    cut_short(rows);
    return rows;
  }

  std::vector<Cells> totals() {
    const Costs& costs = summary_.costs;
    const auto& by_dtype = costs.bytes_by_dtype;
    std::vector<Cells> rows{
        {"Nodes", number_text(std::ssize(snapshot_.index().nodes()))},
        {"Parameters", figure_text(Figure(summary_.total.parameters))},
        {"Weights", figure_text(Figure(summary_.total.weight_bytes), bytes_text) +
                        (by_dtype.size() == 1 ? " of " + dtype_name(by_dtype.begin()->first) : "")}};
    for (const auto& [dtype, bytes] : by_dtype) {
      if (by_dtype.size() > 1)
        rows.push_back({indented(1, dtype_name(dtype)), figure_text(Figure(bytes), bytes_text)});
    }
    const Figure macs(summary_.total.macs);
    rows.push_back({"Multiply-accumulates",
                    is_long(macs) ? figure_text(samples_.of(summary_.total.macs)) + std::string(at_samples)
                                  : figure_text(macs)});
    if (!costs.uncounted.empty())
      rows.push_back({"Not counted", fmt::format("{}, first {}", count_of(costs.uncounted.size(), "node"),
                                                 cited_node(*costs.uncounted.front()))});
    const Figure peak = summary_.peak();
    rows.push_back({"Peak activation bytes",
                    is_long(peak)
                        ? figure_text(samples_.peak(costs).second, bytes_text) + std::string(at_samples)
                        : figure_text(peak, bytes_text)});
    if (costs.peaks.size() == 1) rows.push_back({"Peak at", cited_node(*costs.peaks.front().node)});
    if (costs.peaks.size() > 1)
      rows.push_back({"Peak at", cited_node(*samples_.peak(costs).first) + std::string(at_samples)});
    if (!costs.unsized.empty())
      rows.push_back({"Size unknown", fmt::format("{}, first {}", count_of(costs.unsized.size(), "value"),
                                                  quote(costs.unsized.front()->name))});
    if (const Cache cache = summary_.cache(); !cache.inputs.empty())
      rows.push_back(
          {"Cache per token", fmt::format("{}, in {}", figure_text(Figure(cache.bytes_per_token), bytes_text),
                                          count_of(cache.inputs.size(), "input"))});
    return rows;
  }

  [[nodiscard]] std::string indented(int levels, const std::string& text) const {
    // Markdown drops the space that starts a cell, unless a character that has no width is before it.
    std::string margin = is_markdown_ ? "\u200B" : "";
    for (int level = 0; level < levels; ++level) margin += is_markdown_ ? "\u2003" : "  ";
    return margin + text;
  }

  [[nodiscard]] std::string shape_text(const Value* value, const Rename& rename) const {
    if (value == nullptr || !snapshot_.facts(*value).shape) return value != nullptr ? "?" : "";
    Dims shape = *snapshot_.facts(*value).shape;
    for (Dim& size : shape) size = rename ? size.substitute(rename) : size;
    return dims_text(shape);
  }

  /// A column has formulas only if all of them are short, so that its rows can be compared.
  Table module_table() {
    std::vector<const Summary::Row*> listed;
    for (const Summary::Row& row : summary_.rows) {
      if (row.module->depth <= depth_) listed.push_back(&row);
    }
    const bool samples_shapes = std::ranges::any_of(
        listed, [&](const auto* row) { return shape_text(row->output, {}).size() > longest_shape; });
    const bool samples_macs =
        std::ranges::any_of(listed, [](const auto* row) { return is_long(Figure(row->cost->macs)); });
    std::vector<Cells> cells;
    cells.reserve(listed.size());
    for (const Summary::Row* row : listed) {
      cells.push_back(
          {row->module->name, shape_text(row->output, samples_shapes ? Rename(std::ref(samples_)) : Rename()),
           figure_text(Figure(row->cost->parameters)), figure_text(Figure(row->cost->weight_bytes)),
           figure_text(samples_macs ? samples_.of(row->cost->macs) : Figure(row->cost->macs))});
    }
    return {{"Module", samples_shapes ? "Sample output" : "Output", "Parameters", "Weight bytes",
             samples_macs ? "Sample multiply-accumulates" : "Multiply-accumulates"},
            without_repeats(listed, cells)};
  }

  /// Gives the rows of the modules, with one row for each run of neighbours that read the same as the one
  /// before them.
  [[nodiscard]] std::vector<Cells> without_repeats(const std::vector<const Summary::Row*>& listed,
                                                   const std::vector<Cells>& cells) const {
    const auto end_of = [&](size_t row) {
      size_t end = row + 1;
      while (end < listed.size() && listed[end]->module->depth > listed[row]->module->depth) ++end;
      return end;
    };
    const auto are_alike = [&](size_t a, size_t b) {
      return b < listed.size() && listed[a]->module->parent == listed[b]->module->parent &&
             std::equal(cells[a].begin() + 1, cells[a].end(), cells[b].begin() + 1) &&
             std::equal(cells.begin() + a + 1, cells.begin() + end_of(a), cells.begin() + b + 1,
                        cells.begin() + end_of(b));
    };
    std::vector<Cells> rows;
    // For the first row of each run of repeats, this has the row that they repeat and the row of the last.
    absl::flat_hash_map<size_t, std::pair<size_t, size_t>> runs;
    for (size_t at = 0; at < listed.size(); ++at) {
      Cells& row = rows.emplace_back(cells[at]);
      const int level = listed[at]->module->depth - 1;
      if (const auto run = runs.find(at); run != runs.end()) {
        const auto [original, last] = run->second;
        row[0] = indented(level, row[0] + (last == at ? "" : " to " + cells[last][0]));
        row[1] = (last == at ? "as " : "each as ") + cells[original][0];
        at = end_of(last) - 1;
        continue;
      }
      row[0] = indented(level, row[0]);
      size_t last = at;
      while (are_alike(at, end_of(last))) last = end_of(last);
      if (last > at && (end_of(at) > at + 1 || last - at >= least_run_of_leaves))
        runs[end_of(at)] = {at, last};
    }
    return rows;
  }

  Table operator_table() {
    const auto& by_operator = summary_.costs.macs_by_operator;
    const bool is_sampled =
        std::ranges::any_of(by_operator, [](const auto& each) { return is_long(Figure(each.second)); });
    std::vector<std::pair<double, Cells>> ranked;
    for (const auto& [name, count] : summary_.operators) {
      const auto macs = by_operator.find(name);
      if (macs == by_operator.end()) continue;
      const Figure figure = is_sampled ? samples_.of(macs->second) : Figure(macs->second);
      ranked.emplace_back(
          figure.number ? static_cast<double>(*figure.number) : macs->second.estimate(shown_size),
          Cells{name, number_text(count), figure_text(figure)});
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& each) { return each.first; });
    Table table{{"Operator", "Nodes", is_sampled ? "Sample multiply-accumulates" : "Multiply-accumulates"},
                {}};
    for (auto& [macs, cells] : ranked) table.second.push_back(std::move(cells));
    return table;
  }

  [[nodiscard]] std::vector<Cells> other_operators() const {
    std::vector<std::string> counts;
    size_t nodes = 0;
    for (const auto& [name, count] : summary_.operators) {
      if (summary_.costs.macs_by_operator.contains(name)) continue;
      counts.push_back(fmt::format("{} {}", number_text(count), name));
      nodes += count;
    }
    if (counts.empty()) return {};
    return {{count_of(nodes, "node"), fmt::to_string(fmt::join(counts, ", "))}};
  }

  const Summary& summary_;
  const Snapshot& snapshot_;
  const bool is_markdown_;
  const int depth_;
  SampleSizes samples_;
};

}  // namespace

std::string summary_headline(const Summary& summary) {
  std::string text = count_of(summary.snapshot.index().nodes().size(), "node");
  const auto add = [&](const Figure& figure, std::string_view unit) {
    if (figure.is_whole || figure.number != 0)
      text += fmt::format(" · {} {}", printable(figure_text(figure)), unit);
  };
  add(Figure(summary.total.parameters), "parameters");
  const Figure macs(summary.total.macs);
  const Figure peak = summary.peak();
  SampleSizes samples(summary.snapshot);
  const bool is_sampled = is_long(macs) || is_long(peak);
  add(is_sampled ? samples.of(summary.total.macs) : macs, "multiply-accumulates");
  add(is_sampled ? samples.peak(summary.costs).second : peak, "bytes at the peak");
  return samples.are_used() ? text + ", at " + printable(shortened(samples.text(), 2 * longest_formula))
                            : text;
}

std::string summary_page(const Summary& summary, bool is_markdown, int depth) {
  return SummaryPage(summary, is_markdown, depth).text();
}

}  // namespace onnx_lsp
