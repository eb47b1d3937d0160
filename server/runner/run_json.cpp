#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/timing.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

Json node_fields(const Node& node) {
  return {{"scope", node.scope->path()}, {"node", node.position}, {"op", node.proto->op_type()}};
}

/// `name` is that of the finding's value, or else of its node's first result.
Json finding_json(const Index& index, const Finding& finding) {
  if (!finding) return nullptr;
  const Node* node = finding.node != no_id ? &index.nodes()[finding.node] : nullptr;
  Json json = node != nullptr ? node_fields(*node) : Json{{"scope", ""}, {"node", nullptr}, {"op", nullptr}};
  json["name"] = finding.value != no_id ? Json(index.values()[finding.value].name)
                 : node != nullptr && node->proto->output_size() > 0 ? Json(node->proto->output(0))
                                                                     : Json();
  json["message"] = finding.message;
  return json;
}

Json value_json(const Value& value, const RunResults& results) {
  const Observed& seen = results.values[value.id];
  const auto of_finite = [&](double number) { return seen.finite > 0 ? Json(number) : Json(); };
  Json json{{"name", value.name},
            {"scope", value.scope->path()},
            {"dtype", dtype_name(seen.dtype)},
            {"shape", seen.shape},
            {"min", of_finite(seen.least)},
            {"max", of_finite(seen.greatest)},
            {"mean", of_finite(seen.sum / static_cast<double>(seen.finite))},
            {"nan", seen.nans},
            {"inf", seen.infinities},
            {"times", seen.times},
            {"shape_varies", seen.shape_varies}};
  if (results.gaps.empty()) return json;
  const Gap& gap = results.gaps[value.id];
  json["largest_difference"] = gap.is_compared ? Json(gap.largest) : Json();
  json["relative_error"] = gap.is_compared ? Json(gap.relative_error()) : Json();
  json["differs"] = gap.is_compared ? Json(gap.differs) : Json();
  return json;
}

Json blame_json(const Index& index, const Blame& blame) {
  if (blame.nodes.empty()) return nullptr;
  Json nodes = Json::array();
  for (const auto& [id, alone, left] : blame.nodes) {
    const auto all = index.nodes();
    nodes.emplace_back(node_fields(all[id]))
        .update({{"name", all[id].proto->output(0)}, {"error_alone", alone}, {"error_left", left}});
  }
  return {{"error", blame.error},
          {"quantized_nodes", blame.candidates},
          {"samples", blame.samples},
          {"nodes", nodes}};
}

Json profile_json(const Snapshot& snapshot, const RunResults& results) {
  const Profile& profile = results.profile;
  if (profile.runs == 0) return nullptr;
  const TimeTables tables = time_tables(snapshot, results);
  Json json{{"optimization", format_as(profile.optimization)},
            {"runs", profile.runs},
            {"seconds", profile.seconds},
            {"noise", profile.noise},
            {"noisy", is_noisy(profile)}};
  for (const auto& [key, rows] :
       {std::pair{"nodes", &tables.nodes}, {"operators", &tables.operators}, {"modules", &tables.modules}}) {
    Json& list = json[key] = Json::array();
    for (const TimeRow& row : *rows) {
      list.emplace_back(row.node != nullptr ? node_fields(*row.node) : Json::object())
          .update(
              {{"name", row.name}, {"seconds", row.seconds}, {"macs", row.macs ? Json(*row.macs) : Json()}});
    }
  }
  return json;
}

}  // namespace

Json agreement_json(const std::vector<OutputAgreement>& outputs) {
  Json list = Json::array();
  for (const OutputAgreement& each : outputs) {
    if (each.samples == 0) continue;
    list.push_back({{"name", each.name},
                    {"samples", each.samples},
                    {"mismatches", each.mismatches},
                    {"relative_error", each.relative_error},
                    {"cosine", or_null(each.cosine)},
                    {"unequal_share", or_null(each.unequal_share)},
                    {"top_agreement", each.top_count > 0 ? Json(static_cast<double>(each.top_agreed) /
                                                                static_cast<double>(each.top_count))
                                                         : Json()},
                    {"worst_sample", each.worst_sample},
                    {"worst_error", each.worst_error}});
  }
  return list;
}

Json run_json(const Snapshot& snapshot, const RunRequest& request, const RunResults& results) {
  const Index& index = snapshot.index();
  Json json{{"runtime", results.runtime},
            {"sizes", results.sizes},
            {"notes", results.notes},
            {"failure", finding_json(index, results.failure)},
            {"first_non_finite", finding_json(index, results.first_non_finite)},
            {"first_difference", finding_json(index, results.first_difference)},
            {"profile", profile_json(snapshot, results)}};
  const SampledRuns& samples = results.samples;
  json["samples"] = samples.count == 0 ? Json()
                                       : Json{{"count", samples.count},
                                              {"ran", samples.done},
                                              {"differing", samples.differing},
                                              {"shown", samples.shown_name},
                                              {"outputs", agreement_json(samples.outputs)}};
  const auto times_json = [](const RunTimes& each) {
    return Json{{"median", each.median}, {"low", each.low}, {"high", each.high}};
  };
  json["times"] = results.race.runs == 0 ? Json()
                                         : Json{{"runs", results.race.runs},
                                                {"own", times_json(results.race.own)},
                                                {"other", times_json(results.race.other)}};
  json["blame"] = blame_json(index, results.blame);
  const OptimizedRun& optimized = results.optimized;
  json["optimized"] = optimized.message.empty() ? Json()
                                                : Json{{"optimization", format_as(request.optimization)},
                                                       {"differs", optimized.is_faulty},
                                                       {"passes", optimized.guilty_passes},
                                                       {"message", optimized.message}};
  json["values"] = json["given"] = json["made_up"] = json["wrong_shapes"] = json["added_errors"] =
      Json::array();
  for (const Value* value : listed_values(index, request, results))
    json["values"].push_back(value_json(*value, results));
  for (const GivenInput& each : results.given)
    json["given"].push_back({{"name", index.values()[each.value].name},
                             {each.is_file ? "file" : "literal", each.source},
                             {"dtype", dtype_name(each.dtype)}});
  for (const Finding& each : results.made_up)
    json["made_up"].push_back({{"name", index.values()[each.value].name}, {"contents", each.message}});
  for (const Finding& each : results.wrong_shapes) json["wrong_shapes"].push_back(finding_json(index, each));
  for (const Node* node : nodes_adding_error(index, results))
    json["added_errors"]
        .emplace_back(node_fields(*node))
        .update({{"name", node->proto->output(0)}, {"relative_error", results.added_errors[node->id]}});
  return json;
}

}  // namespace onnx_lsp
