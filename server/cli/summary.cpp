#include "onnx_lsp/report/summary.h"
#include "cli/terminal.h"
#include "onnx_lsp/deploy/partitions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/operator.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// Adds a figure under `key`. One that is not wholly known is null, with what is known of it beside it.
void add_figure(Json& json, const std::string& key, const Figure& figure) {
  json[key] = nullptr;
  json[figure.is_whole ? key : key + "_at_least"] =
      figure.number ? Json(*figure.number) : Json(figure.formula);
}

void add_tally(Json& json, const std::string& key, const Tally& tally, Json& formulas) {
  const Figure figure(tally);
  add_figure(json, key, figure);
  if (!figure.number && !formulas.contains(figure.formula))
    formulas[figure.formula] = tally.substitute(python_symbol).text();
}

Json cost_json(const Cost& cost, Json& formulas) {
  Json json;
  add_tally(json, "parameters", cost.parameters, formulas);
  add_tally(json, "weight_bytes", cost.weight_bytes, formulas);
  add_tally(json, "macs", cost.macs, formulas);
  return json;
}

void add_requirements(Json& json, const Snapshot& snapshot, Json& formulas) {
  json["requires"] = json["required_by"] = Json::array();
  for (const Requirement& each : snapshot.valid_sizes().requirements()) {
    json["requires"].push_back(each.text());
    formulas[each.text()] = each.spell(python_symbol);
    Json& nodes = json["required_by"].emplace_back(Json::array());
    for (const Node* node : each.nodes) nodes.emplace_back(node_json(*node))["scope"] = node->scope->path();
  }
}

void add_breakdowns(Json& json, const Summary& summary, Json& formulas) {
  json["macs_by_operator"] = json["weight_bytes_by_dtype"] = Json::object();
  for (const auto& [name, macs] : summary.costs.macs_by_operator)
    add_tally(json["macs_by_operator"], name, macs, formulas);
  for (const auto& [dtype, bytes] : summary.costs.bytes_by_dtype)
    add_tally(json["weight_bytes_by_dtype"], dtype_name(dtype), bytes, formulas);
  json["holdings"] = Json::array();
  for (const Node& node : summary.snapshot.index().nodes()) {
    if (const std::string held = holdings_of(node); !held.empty())
      json["holdings"].emplace_back(node_json(node)).update({{"scope", node.scope->path()}, {"holds", held}});
  }
}

Json summary_json(const Summary& summary, const std::vector<Partitioning>& partitions) {
  const Snapshot& snapshot = summary.snapshot;
  const auto values = [&](const auto& list) {
    Json found = Json::array();
    for (const Value* value : list) {
      if (value != nullptr)
        found.push_back({{"name", value->name}, {"type", describe(snapshot.facts(*value))}});
    }
    return found;
  };
  Json formulas = Json::object();
  Json json = cost_json(summary.total, formulas);
  const Figure peak = summary.peak();
  add_figure(json, "peak_bytes", peak);
  if (!peak.number) formulas[peak.formula] = summary.peak(python_symbol).formula;
  json["peak_node"] = summary.costs.peaks.empty() ? Json() : node_json(*summary.costs.peaks.front().node);
  json["nodes"] = snapshot.index().nodes().size();
  json["inputs"] = values(snapshot.index().main().inputs);
  json["outputs"] = values(snapshot.index().main().outputs);
  json["unsized"] = values(summary.costs.unsized);
  json["properties"] = std::map(summary.properties.begin(), summary.properties.end());
  json["operators"] = std::map(summary.operators.begin(), summary.operators.end());
  json["uncounted"] = json["modules"] = Json::array();
  for (const Node* node : summary.costs.uncounted) json["uncounted"].push_back(node_json(*node));
  for (const Summary::Row& row : summary.rows) {
    json["modules"]
        .emplace_back(cost_json(*row.cost, formulas))
        .update({{"path", row.module->path()},
                 {"nodes", row.module->node_count},
                 {"output", row.output != nullptr ? Json(describe(snapshot.facts(*row.output))) : Json()}});
  }
  add_requirements(json, snapshot, formulas);
  const std::string gap = summary.gap_in_sizes();
  json["requires_unknown"] = gap.empty() ? Json() : Json(gap);
  const Cache cache = summary.cache();
  json["cache_inputs"] = values(cache.inputs);
  add_tally(json, "cache_bytes_per_token", cache.bytes_per_token, formulas);
  add_breakdowns(json, summary, formulas);
  json["targets"] = Json::array();
  for (const Partitioning& each : partitions)
    json["targets"].push_back({{"name", each.target},
                               {"refused", each.refused},
                               {"on_cpu", each.on_cpu},
                               {"partitions", each.partitions},
                               {"macs_share", or_null(each.macs_share)},
                               {"crossing_bytes", each.crossing_bytes},
                               {"sizes", each.sizes}});
  json["formulas"] = std::move(formulas);
  return json;
}

}  // namespace

Exit run_summary(const SummaryOptions& options) {
  const Snapshot& snapshot = *open_snapshot(options);
  const Summary summary(snapshot);
  const auto partitions =
      partition(snapshot, Targets(options.targets).with(sound_project_of(options.file)->targets).tables);
  write_output(options.json
                   ? json_text(summary_json(summary, partitions)) + "\n"
                   : summary_page(summary, false, options.depth) + partitions_page(partitions, false));
  return print_diagnostics(options.file, snapshot, Severity::Error);
}

}  // namespace onnx_lsp
