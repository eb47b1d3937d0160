#include "cli/progress_line.h"
#include "cli/rewritten.h"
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

}  // namespace

Conversion conversion_of(const std::string& output, const RewriteArguments& arguments) {
  Conversion conversion{.to = format_of_name(output).value_or(Format::Binary),
                        .output = output,
                        .inline_weights = arguments.embed_data,
                        .moves_weights_out = arguments.external_data};
  if (output == "-" || conversion.to == Format::Display ||
      (arguments.external_data && conversion.to != Format::Binary))
    throw Error("the output must be a file that can hold the model{}",
                arguments.external_data ? " and external data, such as out.onnx"
                                        : ", such as out.onnx or out.onnxtxt");
  return conversion;
}

Exit report_rewrite(const std::string& file, bool as_json, Conversion& conversion,
                    const std::function<Rewritten()>& make) {
  Rewritten rewritten;
  try {
    rewritten = make();
  } catch (const Refusal& refusal) {
    if (as_json)
      write_output(json_text({{"changes", Json::array()},
                              {"verified", false},
                              {"refusal",
                               {{"name", refusal.name},
                                {"op", refusal.op},
                                {"result", refusal.result},
                                {"message", refusal.what()}}}}) +
                   "\n");
    print_message(file, Severity::Error,
                  fmt::format("{}{}; nothing was written", refusal.what(), flags_for(refusal.remedy)));
    return Exit::Faults;
  }
  if (rewritten.weights_as_inputs > 0)
    rewritten.notes.push_back(weights_as_inputs_note(rewritten) + "; --freeze-defaults makes them constants");
  {
    ProgressLine line("Writing");
    conversion.progress.report = std::bind_front(&ProgressLine::show, &line);
    convert(std::move(rewritten.model), conversion, {}, rewritten.notes);
  }
  write_output(as_json ? json_text(changes_json(rewritten)) + "\n" : rewrite_text(rewritten));
  for (const std::string& note : as_json ? Notes() : rewritten.notes)
    print_message(file, Severity::Warning, note);
  return Exit::Fine;
}

Exit run_rewrite(const RewriteOptions& given) {
  RewriteOptions options = given;
  RewriteArguments& arguments = options.rewrite;
  if (!find_file_among(options.file, {&arguments.outputs}))
    throw Error("name the model to rewrite, as in `rewrite model.onnx -o small.onnx --simplify`");
  const Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  arguments.settings = options.settings;
  arguments.request.dims = parse_bindings(options.dims);
  Conversion conversion = conversion_of(options.output, arguments);
  conversion.input = options.file;
  // A text that named its base would get the metadata back from there.
  conversion.is_part = arguments.request.anonymizes ||
                       (arguments.request.interface.strips_metadata && conversion.to == Format::Text);
  refuse_losing_weights(source.model, conversion);
  return report_rewrite(options.file, options.json, conversion, [&] {
    ProgressLine line("Rewriting");
    return rewrite_with_runner(source.model, arguments.read(source.model),
                               conversion.to == Format::Text ? "" : conversion.output, true,
                               {.report = std::bind_front(&ProgressLine::show, &line)});
  });
}

}  // namespace onnx_lsp
