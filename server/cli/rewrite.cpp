#include "cli/progress_line.h"
#include "cli/terminal.h"
#include "onnx_lsp/transform/convert.h"
#include "requests/rewriting.h"
#include "requests/trade_off.h"
#include "runner/runner.h"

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
          {"outputs", agreement_json(verdict.outputs)},
          {"trade_off",
           rewritten.trade_off ? trade_off_json(*rewritten.trade_off, KeyStyle::Underscores) : Json()},
          {"verified", verdict.is_verified},
          {"verdict", verdict.text},
          {"notes", rewritten.notes},
          {"unrepaired", rewritten.unrepaired},
          {"refusal", nullptr}};
}

void write_rewritten(const RewriteOptions& options, const Model& model) {
  RewriteArguments arguments = options.rewrite;
  arguments.settings = options.settings;
  arguments.request.dims = parse_bindings(options.dims);
  Conversion conversion{.to = format_of_name(options.output).value_or(Format::Binary),
                        .output = options.output,
                        .input = options.file,
                        .inline_weights = arguments.embed_data,
                        .moves_weights_out = arguments.external_data};
  if (options.output == "-" || conversion.to == Format::Display ||
      (arguments.external_data && conversion.to != Format::Binary))
    throw Error("the output must be a file that can hold the model{}",
                arguments.external_data ? " and external data, such as out.onnx"
                                        : ", such as out.onnx or out.onnxtxt");
  refuse_losing_weights(model, conversion);
  Rewritten rewritten;
  {
    ProgressLine line("Rewriting");
    rewritten = rewrite_with_runner(model, arguments.read(model),
                                    conversion.to == Format::Text ? "" : conversion.output, true,
                                    {.report = std::bind_front(&ProgressLine::show, &line)});
  }
  if (rewritten.weights_as_inputs > 0)
    rewritten.notes.push_back(weights_as_inputs_note(rewritten) + "; --freeze-defaults makes them constants");
  {
    ProgressLine line("Writing");
    conversion.progress.report = std::bind_front(&ProgressLine::show, &line);
    convert(std::move(rewritten.model), conversion, {}, rewritten.notes);
  }
  write_output(options.json ? json_text(changes_json(rewritten)) + "\n" : rewrite_text(rewritten));
  for (const std::string& note : options.json ? Notes() : rewritten.notes)
    print_message(options.file, Severity::Warning, note);
}

}  // namespace

Exit run_rewrite(const RewriteOptions& options) {
  const Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  try {
    write_rewritten(options, source.model);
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
