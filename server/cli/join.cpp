#include <absl/strings/strip.h>

#include "cli/progress_line.h"
#include "cli/rewritten.h"
#include "onnx_lsp/rewrite/joining/steps.h"
#include "onnx_lsp/support/spelling.h"
#include "requests/rewriting.h"

namespace onnx_lsp {
namespace {

/// ONNX text has no node lines without a graph, so they get one, which starts on their first line.
Source with_graph_around(Source source) {
  if (source.errors.empty() || source.format != Format::Text ||
      source.text->str().find("=>") != std::string::npos)
    return source;
  const std::string lines(absl::StripPrefix(source.text->str(), "\uFEFF"));
  Source graph = parse_source(std::make_shared<Text>("lines () => () { " + lines + "\n}"), Format::Text);
  graph.model.is_open = true;
  return graph.model.proto().graph().node().empty() ? std::move(source) : std::move(graph);
}

}  // namespace

Exit run_join(const JoinOptions& options) {
  Conversion conversion = conversion_of(options.output, options.result);
  std::vector<JoinPart> parts;
  for (const std::string& file : options.files) {
    if (const ReadyStep* step = is_file(file) ? nullptr : find_step(file)) {
      parts.push_back(step->part());
      continue;
    }
    try {
      const Source source = with_graph_around(read_source(file));
      if (print_syntax_errors(file, source)) return Exit::Faults;
      parts.push_back(part_of(source.model, file, conversion));
    } catch (const Error& error) {
      const bool may_be_step = !is_present(file) && is_identifier(file);
      throw Error("{}: {}{}", printable(file), error.what(),
                  may_be_step ? "; `steps` lists the ready-made steps" : "");
    }
  }
  // Weights that were external data stay so.
  conversion.moves_weights_out |=
      conversion.to == Format::Binary && !conversion.inline_weights &&
      std::ranges::any_of(parts, [](const JoinPart& each) { return !external_files(each.model).empty(); });
  RewriteArguments result = options.result;
  result.external_data = conversion.moves_weights_out;
  return report_rewrite("", options.json, conversion, [&] {
    ProgressLine line("Joining");
    return join_with_runner(std::move(parts), options.connections, options.settings, result, true,
                            {.report = std::bind_front(&ProgressLine::show, &line)});
  });
}

Exit run_steps(const std::string& name) {
  if (!name.empty()) {
    write_output(step_named(name).text);
    return Exit::Fine;
  }
  for (const ReadyStep& step : ready_steps()) {
    std::vector<std::string> settings;
    for (const auto& [key, value] : settings_of(step.part().model))
      settings.push_back(fmt::format("{}={}", key, value));
    write_output(fmt::format("{:<11}{}\n", step.name, step.summary()));
    if (!settings.empty()) write_output(fmt::format("{:<11}{}\n", "", fmt::join(settings, "  ")));
  }
  return Exit::Fine;
}

}  // namespace onnx_lsp
