#include "cli/progress_line.h"
#include "cli/terminal.h"
#include "onnx_lsp/transform/convert.h"
#include "runner/rewriting.h"

namespace onnx_lsp {
namespace {

Json changes_json(const Rewritten& rewritten) {
  Json changes = Json::array();
  for (const auto& [change, count] : rewritten.changes)
    changes.push_back({{"change", change}, {"count", count}});
  const Verification& verdict = rewritten.verdict;
  return {{"changes", changes},
          {"nodes_before", rewritten.nodes_before},
          {"nodes_after", rewritten.nodes_after},
          {"largest_difference", verdict.largest_difference ? Json(*verdict.largest_difference) : Json()},
          {"relative_error", verdict.relative_error ? Json(*verdict.relative_error) : Json()},
          {"verified", verdict.is_verified},
          {"verdict", verdict.text},
          {"notes", rewritten.notes},
          {"refusal", nullptr}};
}

void write_rewritten(const RewriteOptions& options, Source source) {
  Conversion conversion{.to = format_of_name(options.output).value_or(Format::Binary),
                        .output = options.output,
                        .input = options.file,
                        .inline_weights = options.embed_data,
                        .moves_weights_out = options.external_data};
  if (options.output == "-" || conversion.to == Format::Display ||
      (options.external_data && conversion.to != Format::Binary))
    throw Error(
        "the output must be a file that can hold the model{}",
        options.external_data ? " and external data, such as out.onnx" : ", such as out.onnx or out.onnxtxt");
  refuse_losing_weights(source.model, conversion);
  RewriteJob job{.model = source.model.copy(),
                 .request = options.request,
                 .binary = conversion.to == Format::Text ? "" : conversion.output,
                 .snapshot = [&]() -> const Snapshot& { return *keep_snapshot(std::move(source)); }};
  job.request.dims = parse_bindings(options.dims);
  job.request.settings = options.settings;
  job.request.placing = options.embed_data      ? Placing::Inside
                        : options.external_data ? Placing::Outside
                                                : Placing::AsTheyAre;
  Rewritten rewritten;
  {
    ProgressLine line("Rewriting");
    job.progress.report = std::bind_front(&ProgressLine::show, &line);
    rewritten = job.run();
  }
  {
    ProgressLine line("Writing");
    conversion.progress.report = std::bind_front(&ProgressLine::show, &line);
    convert(std::move(rewritten.model), conversion, {}, rewritten.notes);
  }
  write_output(options.json ? json_text(changes_json(rewritten)) + "\n" : changes_text(rewritten));
  for (const std::string& note : options.json ? Notes() : rewritten.notes)
    print_message(options.file, Severity::Warning, note);
}

}  // namespace

Exit run_rewrite(const RewriteOptions& options) {
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  try {
    write_rewritten(options, std::move(source));
    return Exit::Fine;
  } catch (const Refusal& refusal) {
    if (options.json)
      write_output(json_text({{"changes", Json::array()},
                              {"verified", false},
                              {"refusal",
                               {{"name", refusal.name},
                                {"op", refusal.op},
                                {"result", refusal.result},
                                {"message", refusal.what()}}}}) +
                   "\n");
    print_message(options.file, Severity::Error, fmt::format("{}; nothing was written", refusal.what()));
    return Exit::Faults;
  }
}

}  // namespace onnx_lsp
