#include "onnx_lsp/deploy/partitions.h"

#include <set>

#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/report/tables.h"
#include "onnx_lsp/report/value_report.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Costs are counted at a batch of 1, and with any other dimension at the valid size that is nearest to this.
constexpr std::int64_t counted_size = 128;

/// A node is off the target if one in its subgraphs or its function is.
std::vector<bool> find_nodes_off(const Index& index, const std::vector<Misfit>& misfits) {
  std::vector<bool> is_off(index.nodes().size());
  for (const Misfit& misfit : misfits) {
    // Without fixed sizes, a target that needs them takes nothing.
    if (misfit.nodes.empty() && misfit.needs_sizes) is_off.assign(is_off.size(), true);
    for (const Node* node : misfit.nodes) {
      walk_outward(node, [&](const Node* each) { return !is_off[each->id] && (is_off[each->id] = true); });
      is_off[node->id] = true;
    }
  }
  return is_off;
}

void count_partitions(const Snapshot& snapshot, const std::vector<bool>& is_data,
                      const std::vector<bool>& is_off, const Costs& costs, Partitioning& found) {
  // A node's level is the most changes of side on any way to it, so the nodes of one level can run together.
  std::vector<size_t> levels(is_off.size());
  std::set<size_t> on_target;
  absl::flat_hash_set<const Value*> crossing;
  std::array<double, 2> macs{};
  for (const Node* node : snapshot.index().main().nodes) {
    if (!is_data[node->id] || has_trait(node, Trait::Measuring)) continue;
    const bool is_own_off = is_off[node->id];
    size_t& level = levels[node->id] = is_own_off ? 1 : 0;
    for (const Value* input : reads(*node)) {
      const Node* maker = input->producer;
      if (maker == nullptr || !is_data[maker->id]) continue;
      const bool crosses = is_off[maker->id] != is_own_off;
      level = std::max(level, levels[maker->id] + (crosses ? 1 : 0));
      if (crosses && crossing.insert(input).second)
        found.crossing_bytes += size_at(size_in_bytes(snapshot.facts(*input)), found.sizes).value_or(0);
    }
    if (!is_own_off) on_target.insert(level);
    macs[is_own_off ? 1 : 0] +=
        static_cast<double>(size_at(costs.macs_of_node[node->position], found.sizes).value_or(0));
  }
  found.partitions = on_target.size();
  if (macs[0] + macs[1] > 0) found.macs_share = macs[0] / (macs[0] + macs[1]);
}

}  // namespace

std::vector<Partitioning> partition(const Snapshot& snapshot, const TargetTables& tables) {
  if (tables.empty()) return {};
  const NodeKinds kinds(snapshot.index(), snapshot.inference());
  const Costs costs = count_costs(snapshot.index(), snapshot.inference(), snapshot.modules());
  std::vector<Partitioning> all;
  for (const auto& table : tables) {
    Partitioning& found = all.emplace_back(
        Partitioning{.target = table->name, .sizes = snapshot.valid_sizes().choose(1, counted_size)});
    const std::vector<Misfit> misfits = kinds.misfits(*table);
    for (const Misfit& each : misfits)
      (each.is_fallback() ? found.on_cpu : found.refused) += each.nodes.size();
    count_partitions(snapshot, kinds.is_data(), find_nodes_off(snapshot.index(), misfits), costs, found);
  }
  return all;
}

std::string partitions_page(const std::vector<Partitioning>& all, bool is_markdown) {
  if (all.empty()) return "";
  std::vector<Cells> rows;
  rows.reserve(all.size());
  for (const Partitioning& each : all)
    rows.push_back({each.target, std::to_string(each.refused), std::to_string(each.on_cpu),
                    std::to_string(each.partitions),
                    each.macs_share ? fmt::format("{:.4g}%", 100 * *each.macs_share) : "",
                    bytes_text(each.crossing_bytes)});
  std::vector<std::string> sizes;
  for (const auto& [name, size] : all.front().sizes) sizes.push_back(fmt::format("{}={}", name, size));
  Tables page(is_markdown);
  page.add({"Target", "Nodes refused", "On the CPU", "Partitions", "MACs on the target",
            fmt::format("Crossing{}{}", sizes.empty() ? "" : " at ", fmt::join(sizes, ", "))},
           std::move(rows));
  return "\n" + page.text;
}

std::vector<double> nodes_off_target(const Snapshot& snapshot, const TargetTable& table) {
  std::vector<double> amounts(snapshot.index().nodes().size());
  for (const Misfit& misfit : NodeKinds(snapshot.index(), snapshot.inference()).misfits(table)) {
    for (const Node* node : misfit.nodes) amounts[node->id] = 1;
  }
  return amounts;
}

}  // namespace onnx_lsp
