#include "onnx_lsp/report/diff.h"
#include "cli/terminal.h"
#include "onnx_lsp/support/spelling.h"
#include "project/project.h"

namespace onnx_lsp {

Exit run_diff(const DiffOptions& options) {
  const auto project = sound_project_of(options.after);
  std::vector<const Snapshot*> snapshots;
  for (const std::string& file : {options.before, options.after}) {
    try {
      Source source = read_source(file, options.base);
      if (print_syntax_errors(file, source)) return Exit::CouldNotRun;
      snapshots.push_back(keep_snapshot(
          std::make_shared<Snapshot>(std::move(source), AnalysisOptions{.registry = project->registry})));
    } catch (const Error& error) {
      print_message(file, Severity::Error, error.what());
      return Exit::CouldNotRun;
    }
  }
  const Snapshot& before = *snapshots[0];
  const Snapshot& after = *snapshots[1];
  const DiffSettings settings{.tolerance = options.tolerance.value_or(project->tolerance)};
  const auto differences =
      options.is_of_interfaces ? diff_interfaces(before, after) : diff(before, after, settings);
  const std::string note = !options.is_of_interfaces && std::ranges::all_of(differences, is_of_metadata)
                               ? metadata_note(before, after, settings)
                               : "";
  Json list = Json::array();
  std::string text;
  for (const Difference& each : differences) {
    const auto change = static_cast<size_t>(each.change);
    list.push_back({{"change", std::array{"removed", "added", "changed"}[change]},
                    {"kind", each.kind},
                    {"scope", each.scope},
                    {"subject", each.subject},
                    {"detail", each.detail},
                    {"largest_difference", each.largest ? Json(*each.largest) : Json()}});
    if (options.is_of_interfaces) list.back()["breaks"] = each.harm.empty() ? Json() : Json(each.harm);
    text +=
        fitted(fmt::format("{} {}{}{}{}", "-+~"[change],
                           each.kind == "node" || each.kind == "model" ? "" : fmt::format("{} ", each.kind),
                           each.subject, each.scope.empty() ? "" : " in " + printable(each.scope),
                           each.detail.empty() ? "" : ": " + each.detail)) +
        (each.harm.empty() ? "" : "; this breaks callers, since " + each.harm) + "\n";
  }
  if (!options.json && !differences.empty() && !options.is_of_interfaces)
    text.insert(0, diff_overview(before, after, differences) + "\n");
  if (!note.empty()) text.insert(0, fitted(note) + "\n");
  const Json result{{"differences", std::move(list)}, {"only_metadata", note.empty() ? Json() : Json(note)}};
  write_output(options.json ? json_text(result) + "\n" : text);
  const auto fails = [&](const Difference& each) { return !options.is_of_interfaces || !each.harm.empty(); };
  return std::ranges::any_of(differences, fails) ? Exit::Faults : Exit::Fine;
}

}  // namespace onnx_lsp
