// Adds the times of a profile up by operator and by module.

#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/runtime/recorder.h"

namespace onnx_lsp {
namespace {

void add_macs(TimeRow& row, std::optional<std::int64_t> macs) {
  row.macs = row.macs && macs ? (Dim(*row.macs) + *macs).integer() : std::nullopt;
}

void add_modules(const Module& module, const std::vector<TimeRow>& by_id, std::vector<TimeRow>& rows) {
  for (const Module* child : module.children) {
    rows.emplace_back(by_id[child->id]).name = child->path();
    add_modules(*child, by_id, rows);
  }
}

}  // namespace

TimeTables time_tables(const Snapshot& snapshot, const RunResults& results) {
  const Index& index = snapshot.index();
  const bool has_modules = !snapshot.modules().root(index.main()).children.empty();
  const Modules& modules = has_modules ? snapshot.modules() : snapshot.blocks();
  const Profile& profile = results.profile;
  // The run's inputs may have had other sizes than those that the snapshot binds.
  const auto unbound = snapshot.inference().is_bound
                           ? std::optional(infer(index, {.registry = snapshot.shared_registry()}))
                           : std::nullopt;
  const Costs costs = count_costs(index, unbound ? *unbound : snapshot.inference(), modules);
  TimeTables tables{.has_blocks = !has_modules};
  std::map<std::string, TimeRow> operators;
  for (const auto& [name, seconds] : profile.operator_seconds)
    operators[name] = {.name = name, .seconds = seconds};
  // An optimised graph has operators that the model has not, and their work is not counted.
  const bool is_as_written = profile.optimization == Optimization::None;
  std::vector<TimeRow> by_module(modules.all().size());
  for (const Node& node : index.nodes()) {
    const bool is_main = node.scope == &index.main();
    const double seconds = profile.node_seconds[node.id];
    const auto macs = is_main ? size_at(costs.macs_of_node[node.position], results.sizes)
                      : node.record != nullptr && node.record->macs == nullptr
                          ? std::optional<std::int64_t>(0)
                          : std::nullopt;
    if (seconds > 0) tables.nodes.push_back({node.proto->name(), &node, seconds, macs});
    if (const auto own = operators.find(node.proto->op_type()); own != operators.end())
      add_macs(own->second, macs);
    // A function's time goes to its first call, and a subgraph's is in that of its node already.
    if (node.scope->owner != nullptr) continue;
    for (const Module* in = &modules.of(*top_node_of(node)); in != nullptr; in = in->parent) {
      by_module[in->id].seconds += seconds;
      if (is_main) add_macs(by_module[in->id], macs);
      // A constant may stand far ahead of the module that it belongs to.
      if (is_main && !node.inputs.empty() && by_module[in->id].start == nullptr)
        by_module[in->id].start = &node;
    }
  }
  for (auto& [name, row] : operators) {
    if (!is_as_written) row.macs.reset();
    tables.operators.push_back(std::move(row));
  }
  for (auto* rows : {&tables.nodes, &tables.operators})
    std::ranges::stable_sort(*rows, std::greater{}, &TimeRow::seconds);
  add_modules(modules.root(index.main()), by_module, tables.modules);
  return tables;
}

std::string time_text(double seconds) {
  constexpr double thousand = 1000;
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  const double milliseconds = seconds * thousand;
  return milliseconds >= 1 ? fmt::format("{:.1f} ms", milliseconds)
                           : fmt::format("{:.0f} µs", milliseconds * thousand);
}

}  // namespace onnx_lsp
