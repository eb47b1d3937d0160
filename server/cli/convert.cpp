#include "onnx_lsp/transform/convert.h"
#include "cli/terminal.h"
#include "onnx_lsp/compact/compact.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/anonymize.h"
#include "onnx_lsp/transform/extract.h"

namespace onnx_lsp {
namespace {

Exit finish(const std::string& file, const Notes& notes) {
  for (const std::string& note : notes) print_message(file, Severity::Warning, note);
  return Exit::Fine;
}

std::vector<const Value*> find_values(const Snapshot& snapshot, const Strings& arguments) {
  const Scope& scope = snapshot.index().main();
  std::vector<const Value*> values;
  for (const std::string& name : read_value_names(arguments, scope)) {
    if (values.emplace_back(scope.find(name)) == nullptr)
      throw Error("the main graph has no value {}{}", quote(name), values_like(snapshot, name));
  }
  return values;
}

/// The compact view is no format of a model, so it may replace no file that holds one.
Exit print_compact_view(const ConvertOptions& options) {
  const std::string output = options.output == "-" ? "" : options.output;
  if (format_of_name(output))
    throw Error("the compact view cannot be read back as a model; write it to a file such as model.txt");
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  const Snapshot& snapshot = *keep_snapshot(std::move(source));
  refuse_losing_weights(snapshot.model(), {.output = output, .input = options.file});
  const std::string text =
      print_compact(snapshot.index(), snapshot.inference(), snapshot.blocks(), snapshot.diagnostics(), {})
          .text;
  output.empty() ? write_output(text) : replace_file(output, [&](const Sink& file) { file(text); });
  print_diagnostics(options.file, snapshot, Severity::Error);
  return Exit::Fine;
}

}  // namespace

Exit run_convert(const ConvertOptions& options) {
  if (options.to == "compact") return print_compact_view(options);
  const std::map<std::string, Format> formats{{"display", Format::Display},
                                              {"text", Format::Text},
                                              {"onnx", Format::Binary},
                                              {"textproto", Format::Textproto},
                                              {"json", Format::Json}};
  const Conversion conversion{.to = !options.to.empty() ? formats.at(options.to)
                                    : options.brief
                                        ? Format::Text
                                        : format_of_name(options.output).value_or(Format::Display),
                              .output = options.output == "-" ? "" : options.output,
                              .input = options.file,
                              .inline_weights = options.inline_weights,
                              .is_brief = options.brief};
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  if (options.to.empty() && !options.brief && !conversion.output.empty() && !format_of_name(options.output))
    print_message(options.output, Severity::Warning,
                  "its extension names no format, so it gets the display view, without weights; choose "
                  "another with --to");
  if (conversion.to != Format::Binary || !source.text)
    return finish(options.file, convert(source, conversion, write_output));
  const Snapshot& snapshot = *keep_snapshot(std::move(source));
  Notes notes = convert(snapshot.source(), conversion, write_output);
  if (const auto note = errors_note(snapshot)) notes.push_back(*note);
  return finish(options.file, notes);
}

Exit run_extract(const ExtractOptions& given) {
  ExtractOptions options = given;
  if (!find_file_among(options.file, {&options.outputs, &options.inputs}))
    throw Error("name the model to extract from, as in `extract model.onnx --outputs y -o part.onnx`");
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  const Snapshot& snapshot = *keep_snapshot(std::move(source));
  const Conversion conversion{.to = format_of_name(options.output).value_or(Format::Binary),
                              .output = options.output == "-" ? "" : options.output,
                              .input = options.file,
                              .is_part = true};
  refuse_losing_weights(snapshot.model(), conversion);
  Notes notes;
  Model part = extract(
      snapshot, {find_values(snapshot, options.inputs), find_values(snapshot, options.outputs)}, notes);
  if (options.anonymizes) {
    Anonymized hidden = anonymize(part, 0);
    part = std::move(hidden.model);
    std::ranges::move(hidden.notes, std::back_inserter(notes));
  }
  convert(std::move(part), conversion, write_output, notes);
  return finish(options.file, notes);
}

}  // namespace onnx_lsp
