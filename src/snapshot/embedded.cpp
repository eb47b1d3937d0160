#include "onnx_lsp/snapshot/embedded.h"
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include "onnx_lsp/model/codes/data.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The bracket of a shape is sought this many bytes back from a placeholder.
constexpr size_t longest_embedded_shape = 200;

/// Gives a text from its first token on, past any space and comments.
std::string_view skip_comments(std::string_view text) {
  for (text = absl::StripLeadingAsciiWhitespace(text); text.starts_with('#');)
    text = absl::StripLeadingAsciiWhitespace(text.substr(std::min(text.find('\n'), text.size())));
  return text;
}

bool has_header(std::string_view text) {
  text = skip_comments(text);
  if (!absl::ConsumePrefix(&text, "<")) return false;
  text = skip_comments(text);
  return std::ranges::any_of(
      std::array{"ir_version", "opset_import", "domain", "producer_name"}, [&](std::string_view key) {
        return text.starts_with(key) && skip_comments(text.substr(key.size())).starts_with(':');
      });
}

/// Whether a text starts as `name (` or `name <`, with no prose before it.
bool starts_as_graph(std::string_view text) {
  text = skip_comments(text);
  return is_identifier(absl::StripAsciiWhitespace(text.substr(0, text.find_first_of("(<"))));
}

/// Whether each placeholder stands for a size or a value, and so defines no name.
bool defines_no_names(std::string_view text) {
  for (size_t at = text.find(placeholder_mark); at != std::string_view::npos;
       at = text.find(placeholder_mark, text.find_first_not_of(placeholder_mark, at))) {
    const std::string_view before = absl::StripTrailingAsciiWhitespace(text.substr(0, at));
    const std::string_view near =
        before.substr(before.size() - std::min<size_t>(before.size(), longest_embedded_shape));
    const bool is_size = near.rfind('[') + 1 > near.rfind(']') + 1;
    if (!is_size && !before.ends_with(':') && !before.ends_with('=')) return false;
  }
  return true;
}

/// Gives a fault of an embedded text its place in the text around that.
Diagnostic placed_in_whole(Diagnostic fault, const Embedded& embedded) {
  const auto moved = [&](const auto& located) {
    const TextRange range = embedded.snapshot->locate(located);
    return TextRange{range.begin + embedded.start, range.end + embedded.start};
  };
  for (Related& related : fault.related) related = {{}, related.message, moved(related)};
  fault.range = moved(fault);
  fault.part = {};
  return fault;
}

}  // namespace

std::shared_ptr<const Snapshot> analyse_host(std::shared_ptr<const Text> text, Host host,
                                             const AnalysisOptions& options) {
  std::vector<Embedded> literals;
  Source whole;
  whole.format = Format::Text;
  whole.model.is_fragment = true;
  for (const Literal& literal : find_literals(text->str(), host)) {
    if (options.should_stop && options.should_stop()) throw Cancelled();
    const bool is_onnx = literal.is_declared || has_header(literal.content);
    if (!is_onnx && !starts_as_graph(literal.content)) continue;
    Source source =
        parse_source(std::make_shared<Text>(literal.content), Format::Text, {options.should_stop});
    const bool is_template = literal.is_partial || absl::StrContains(literal.content, placeholder_mark);
    const bool has_nodes =
        !source.model.proto().graph().node().empty() || !source.model.proto().functions().empty();
    if (!is_onnx && !(has_nodes && (source.errors.empty() || is_template))) continue;

    const auto snapshot = std::make_shared<Snapshot>(std::move(source), options);
    const bool knows_names = !literal.is_partial && defines_no_names(literal.content);
    for (const Diagnostic& each : snapshot->diagnostics()) {
      const TextRange range = snapshot->locate(each);
      // In a template, only what no placeholder could mend is a fault. A file that it names is found from
      // elsewhere.
      const bool is_sure =
          (each.code == codes::unknown_operator || (each.code == codes::undefined_value && knows_names)) &&
          !literal.is_partial &&
          !absl::StrContains(
              snapshot->text().slice(snapshot->text().line(snapshot->text().line_of(range.begin))),
              placeholder_mark);
      if ((is_template && !is_sure) || each.code == codes::external_data) continue;
      whole.errors.push_back(placed_in_whole(each, {literal.start, snapshot}));
    }
    literals.push_back({literal.start, snapshot});
  }
  whole.text = std::move(text);
  return std::make_shared<Snapshot>(std::move(whole), AnalysisOptions{.registry = options.registry},
                                    std::move(literals));
}

std::shared_ptr<const Snapshot> analyse_dumps(Source source, const AnalysisOptions& options) {
  if (source.later_dumps.empty()) return std::make_shared<Snapshot>(std::move(source), options);
  Source whole;
  whole.format = source.format;
  whole.text = source.text;
  whole.model.is_fragment = true;
  whole.later_dumps = source.later_dumps;
  source.later_dumps.push_back(source.text->size());
  std::vector<Embedded> dumps;
  TextOffset start = 0;
  for (const TextOffset end : source.later_dumps) {
    Source part = parse_source(std::make_shared<Text>(std::string(source.text->slice({start, end}))),
                               source.format, {options.should_stop});
    const Embedded& dump = dumps.emplace_back(
        Embedded{std::exchange(start, end), std::make_shared<Snapshot>(std::move(part), options)});
    for (const Diagnostic& each : dump.snapshot->diagnostics())
      whole.errors.push_back(placed_in_whole(each, dump));
  }
  return std::make_shared<Snapshot>(std::move(whole), AnalysisOptions{.registry = options.registry},
                                    std::move(dumps));
}

}  // namespace onnx_lsp
