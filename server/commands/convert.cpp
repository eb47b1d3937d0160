#include "onnx_lsp/ide/convert.h"

#include <map>

#include "commands/terminal.h"

namespace onnx_lsp {

Exit run_convert(const ConvertOptions& options) {
  const std::map<std::string, Format> formats{{"display", Format::Display},
                                              {"text", Format::Text},
                                              {"onnx", Format::Binary},
                                              {"textproto", Format::Textproto},
                                              {"json", Format::Json}};
  const Conversion conversion{.to = options.to.empty()
                                        ? format_of_name(options.output).value_or(Format::Display)
                                        : formats.at(options.to),
                              .output = options.output == "-" ? "" : options.output,
                              .inline_weights = options.inline_weights};
  std::error_code ignored;
  if (conversion.to != Format::Binary &&
      std::filesystem::equivalent(options.file, conversion.output, ignored)) {
    throw Error("the output is the input, whose weights would be lost; choose another name");
  }
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::Faults;
  Strings notes;
  const auto write = [&](const Sink& sink) { notes = convert(std::move(source), conversion, sink); };
  conversion.output.empty() ? write(write_output) : replace_file(conversion.output, write);
  for (const std::string& note : notes) print_message(options.file, Severity::Warning, note);
  return Exit::Fine;
}

}  // namespace onnx_lsp
