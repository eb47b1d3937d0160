// The requests that show a model as a whole.

#include "lsp/features/handlers.h"
#include "lsp/protocol/uri.h"
#include "onnx_lsp/deploy/partitions.h"
#include "onnx_lsp/ide/run_results.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/report/picture.h"
#include "onnx_lsp/report/summary.h"
#include "onnx_lsp/support/spelling.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// A summary lists this many levels of modules, unless the request says otherwise.
constexpr int default_depth = 5;

/// Gives no table if a setting names none, which a diagnostic says.
TargetTables tables_of(const Request& request) {
  try {
    return Targets(request.client.target_names).with(project_of(Uri(request.uri).file())->targets).tables;
  } catch (const Error&) {
    return {};
  }
}

Json on_summary(const Request& request) {
  return {{"markdown",
           summary_page(Summary(request.snapshot), true, request.params.value("depth", default_depth)) +
               partitions_page(partition(request.snapshot, tables_of(request)), true)}};
}

Json on_lenses(const Request& request) {
  const auto name = request.snapshot.map().find({&request.snapshot.model().proto().graph(), Role::Whole});
  if (!name) return Json::array();
  Json lenses = Json::array();
  Json argument{{"textDocument", {{"uri", request.uri}}}};
  const auto add = [&](const std::string& title, const char* command) {
    lenses.push_back(
        {{"range", request.range({name->begin, name->begin})},
         {"command", {{"title", title}, {"command", command}, {"arguments", Json::array({argument})}}}});
  };
  const bool has_commands = request.client.has_commands;
  if (const bool is_one_of_several = &request.document() != &request.snapshot.text(); is_one_of_several) {
    if (has_commands && request.start > 0) {
      argument["after"] = request.position(name->begin);
      const Position before = request.document().position(request.start - 1);
      argument["before"] = {{"line", before.line}, {"character", before.column}};
      add("Compare with the dump above", "onnx.compareDumps");
    }
    add(summary_headline(Summary(request.snapshot)), "");
    return lenses;
  }
  if (request.run != nullptr) argument["again"] = true;
  add(request.run == nullptr    ? "Run"
      : request.run->is_stale() ? "Run again (the results are stale)"
                                : "Run again",
      run_command);
  argument.erase("again");
  if (has_commands) {
    if (request.run != nullptr) add("Report", "onnx.showRunReport");
    add("Run with…", "onnx.runWith");
    add("Compare…", "onnx.runAgainst");
    add("Profile", "onnx.profile");
  }
  if (request.run != nullptr) add("Clear", forget_run_command);
  // The summary comes last, since it is wide enough to push any other lens out of sight.
  add(summary_headline(Summary(request.snapshot)), has_commands ? "onnx.summary" : "");
  return lenses;
}

Json on_dump(const Request& request) { return {{"text", print_text(request.snapshot.model())}}; }

Json box_json(const Request& request, const Picture::Box& box) {
  constexpr auto kinds = std::array{"input", "output", "node", "module", "frame"};
  Json findings = Json::array();
  for (const NodeFinding* each : box.findings)
    findings.push_back({{"kind", each->kind}, {"message", each->message}});
  return {{"id", box.id},
          {"kind", kinds.at(static_cast<size_t>(box.kind))},
          {"parent", box.parent},
          {"title", box.title},
          {"lines", box.lines},
          {"family", box.family},
          {"fold", box.fold},
          {"error", box.error},
          {"findings", findings},
          {"beyond", box.beyond},
          {"isDetail", box.is_detail},
          {"range", request.range(request.snapshot.locate(box.part))}};
}

/// Gives each box its measure as a share of the largest finite one, and the picture a legend.
void add_heat(const Picture& picture, const Tint& tint, Json& json) {
  double largest = 0;
  for (const Picture::Box& box : picture.boxes)
    largest = std::max(largest, std::isfinite(box.amount) ? box.amount : 0);
  for (size_t at = 0; at < picture.boxes.size(); ++at)
    json["boxes"][at]["heat"] =
        picture.boxes[at].amount > 0 ? std::min(1.0, picture.boxes[at].amount / largest) : 0;
  json["legend"] = {{"title", tint.title}, {"most", largest > 0 ? tint.spell(largest) : ""}};
}

/// Lists the measures of the last run and then the targets, and gives the one that the request wants.
std::optional<Tint> choose_tint(const Request& request, Json& json) {
  const TargetTables tables = tables_of(request);
  std::vector<std::string_view> tints =
      request.run != nullptr ? tints_of(request.run->results()) : std::vector<std::string_view>();
  const size_t of_run = tints.size();
  for (const auto& each : tables) tints.emplace_back(each->name);
  json["tints"] = tints;
  const std::string wanted = request.params.value("tint", "");
  if (tints.empty() || wanted == "none") return std::nullopt;
  const size_t chosen = (std::ranges::find(tints, wanted) - tints.begin()) % tints.size();
  json["tint"] = tints[chosen];
  if (chosen < of_run) return measure_nodes(request.snapshot, *request.run, tints[chosen]);
  const TargetTable& table = *tables[chosen - of_run];
  return Tint{
      .amounts = nodes_off_target(request.snapshot, table),
      .adds_up = true,
      .spell = [](double count) { return count_of(static_cast<size_t>(count), "node") + " off the target"; },
      .title = fmt::format("What {} {}", table.name, table.falls_back ? "leaves to the CPU" : "refuses")};
}

Json on_graph(const Request& request) {
  const Json& params = request.params;
  Viewpoint viewpoint{.shows_details = params.value("details", false),
                      .chosen = params.value("chosen", ""),
                      .centre = params.value("centre", "")};
  const Json open = params.value("open", Json::object());
  for (const auto& entry : open.items()) viewpoint.is_open[entry.key()] = entry.value().get<bool>();
  if (params.contains("position")) {
    viewpoint.focus = request.snapshot.node_at(request.cursor());
    viewpoint.focused_value =
        viewpoint.focus == nullptr ? request.snapshot.value_at(request.cursor()) : nullptr;
  }
  Json json;
  if (const std::string query = params.value("search", ""); !query.empty()) {
    const auto found = find_boxes(request.snapshot, query);
    const auto count = std::ssize(found);
    json["matches"] = count;
    viewpoint.reveals = count > 0;
    if (count > 0) {
      const Match& match = found[((params.value("match", 0) % count) + count) % count];
      viewpoint.focus = match.node;
      viewpoint.focused_value = match.input;
    }
  }
  const std::optional<Tint> tint = choose_tint(request, json);
  viewpoint.tint = tint ? &*tint : nullptr;
  if (request.run != nullptr) viewpoint.findings = node_findings(*request.run);
  const Picture picture = draw(request.snapshot, viewpoint);
  json.update({{"boxes", Json::array()},
               {"edges", Json::array()},
               {"selected", picture.selected},
               {"centre", picture.centre},
               {"leftOut", picture.left_out},
               {"opened", picture.opened},
               {"error", picture.error}});
  for (const Picture::Box& box : picture.boxes) json["boxes"].push_back(box_json(request, box));
  if (tint) add_heat(picture, *tint, json);
  for (const Picture::Edge& edge : picture.edges)
    json["edges"].push_back({{"from", edge.from}, {"to", edge.to}, {"label", edge.label}});
  return json;
}

Json on_other_view(const Request& request) {
  const Snapshot& snapshot = request.snapshot;
  if (!snapshot.is_view()) return nullptr;
  const Node* node = snapshot.node_at(request.cursor());
  // A cursor in the margin of a line means that line's node.
  if (node == nullptr)
    node = snapshot.node_at(snapshot.text().line(snapshot.text().line_of(request.cursor())).end);
  const Value* value = snapshot.value_at(request.cursor());
  const Position at = node != nullptr    ? snapshot.place_in_other_view({node->proto, Role::Operator})
                      : value != nullptr ? snapshot.place_in_other_view(value->definition())
                                         : Position();
  return {{"line", at.line}, {"character", at.column}};
}

}  // namespace

std::vector<Handler> overview_handlers() {
  return {{"onnx/graph", on_graph, nullptr, true, Handler::InDumps},
          {"onnx/summary", on_summary, nullptr, true, Handler::InDumps},
          {"onnx/dump", on_dump, nullptr, true, Handler::InDumps},
          {"onnx/otherView", on_other_view},
          {"textDocument/codeLens", on_lenses, "codeLensProvider", Json::object(), Handler::InDumps}};
}

}  // namespace onnx_lsp
