#include "onnx_lsp/snapshot/source.h"

#include <absl/strings/strip.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/display/line_prefixes.h"

namespace onnx_lsp {
namespace {

/// A textproto's messages may nest as deeply as protobuf lets those of a binary.
constexpr int deepest_message = 100;
constexpr size_t longest_excerpt = 60;

constexpr std::uint64_t head_size = 4096;

struct FirstError : google::protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) override {
#else
  void RecordError(int line, int column, absl::string_view message) override {
#endif
    if (first.empty())
      first = fmt::format("line {}, column {}: {}", line + 1, column + 1, printable(message));
  }
  std::string first;
};

Source read_message(std::string_view content, Format format) {
  Source source;
  source.format = format;
  onnx::ModelProto& proto = source.model.proto();
  if (format == Format::Json) {
    const auto status = google::protobuf::util::JsonStringToMessage({content.data(), content.size()}, &proto);
    if (!status.ok())
      throw Error("the JSON is not an ONNX model: {}", printable(std::string(status.message())));
  } else {
    FirstError errors;
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&errors);
    parser.SetRecursionLimit(deepest_message);
    if (!parser.ParseFromString(std::string(content), &proto))
      throw Error("the textproto is not an ONNX model: {}", errors.first);
  }
  if (!proto.has_graph()) throw Error("the file holds no graph");
  return source;
}

/// A pipe, which can be read only once, is read whole, or until it is past the limit for its kind.
Bytes read_stream(std::istream& stream) {
  std::string content;
  std::array<char, head_size> piece{};
  for (std::uint64_t limit = max_text_size; stream.read(piece.data(), piece.size()).gcount() > 0;) {
    const std::string_view bytes(piece.data(), stream.gcount());
    if (content.empty() && is_binary(bytes)) limit = largest_binary;
    if (content.size() + bytes.size() > limit)
      throw Error("the {} is over the limit of {} GB", limit == max_text_size ? "text" : "piped binary",
                  (limit + 1) >> 30);
    content += bytes;
  }
  return Bytes::of_string(std::move(content));
}

Source read_content(Bytes& bytes, const fs::path& path) {
  const std::string head(bytes.read(0, std::min(head_size, bytes.size())));
  const auto named = format_of_name(path.filename().string());
  const auto binary = [&] {
    Source source;
    try {
      source.model = path != "-" && is_file(path) ? read_binary(path) : read_binary(bytes, "");
    } catch (const Error&) {
      const auto nul = std::ranges::find(head, '\0');
      if (nul == head.end() || head.starts_with('\b') ||
          (named ? named == Format::Binary : !detect_format(head.substr(0, nul - head.begin()))))
        throw;
      throw Error("the text has a NUL byte on line {}", std::count(head.begin(), nul, '\n') + 1);
    }
    return source;
  };
  reject_lookalikes(absl::StripPrefix(head, "\uFEFF"));
  if (is_binary(head)) return binary();
  const auto content = absl::StripPrefix(read_text(bytes), "\uFEFF");
  const auto format = detect_format(content);
  if (!format && named == Format::Binary) {
    throw Error("the file is text, not an ONNX model; it starts with {}",
                quote(shortened(content.substr(0, content.find('\n')), longest_excerpt)));
  }
  const Format found = format.value_or(named.value_or(Format::Text));
  if (found == Format::Json || found == Format::Textproto) return read_message(content, found);
  return parse_source(std::make_shared<Text>(std::string(content)), found);
}

Source parse_as_it_is(std::shared_ptr<const Text> text, Format fallback, const ParseOptions& options) {
  const auto& [should_stop, wanted_tree, kept] = options;
  const auto shown = detect_format(text->str());
  const Format dialect = shown == Format::Display || shown == Format::Text ? *shown : fallback;
  if (kept == nullptr || text->size() < long_text) {
    Tree tree(*text, dialect, should_stop);
    Lowered lowered = lower(tree, text);
    if (wanted_tree != nullptr) *wanted_tree = std::move(tree);
    return {std::move(lowered), dialect, std::move(text)};
  }
  for (;; *kept = {}) {
    Lowered lowered = lower(Tree(*text, dialect, should_stop, kept->plan(*text)), text, kept);
    if (kept->was_planned_right()) return {std::move(lowered), dialect, std::move(text)};
  }
}

}  // namespace

Bytes open_bytes(const fs::path& path) {
  if (path != "-" && !is_pipe(path)) return Bytes::of_file(path);
  Bytes bytes;
  read_in_order(path, [&](std::istream& pipe) { bytes = read_stream(pipe); });
  return bytes;
}

std::string_view read_text(Bytes& bytes) {
  if (bytes.size() > max_text_size) throw Error("the text is over the limit of 1 GB");
  return bytes.read(0, bytes.size());
}

bool holds_binary(Bytes& bytes) { return is_binary(bytes.read(0, std::min(head_size, bytes.size()))); }

Source read_source(const fs::path& path, const fs::path& base) {
  Bytes bytes = open_bytes(path);
  Source source = read_content(bytes, path);
  source.is_misnamed =
      source.format != Format::Binary && format_of_name(path.filename().string()) == Format::Binary;
  source.model.path = fs::absolute(path).lexically_normal();
  source.model.folder = path.parent_path();
  if (!base.empty() && !source.model.is_binary) {
    std::ignore = Bytes::of_file(base);
    source.model.base = base;
    source.model.folder = base.parent_path();
  }
  return source;
}

Source parse_source(std::shared_ptr<const Text> text, Format fallback, const ParseOptions& options) {
  Source source = parse_as_it_is(text, fallback, options);
  if (!may_have_missed_a_model(*text, source.format, source)) return source;
  auto blanked = without_line_prefixes(*text, source.format);
  // A prefix that starts with `#` hides the dialect, since every line then looks like a comment of ONNX text.
  if (!blanked && !source.model.proto().has_graph()) blanked = without_line_prefixes(*text, Format::Display);
  if (!blanked) return source;
  Source log = parse_as_it_is(std::make_shared<Text>(std::move(*blanked)), fallback, {options.should_stop});
  if (!are_prefixes_even(*text, *log.text, log.format, log)) return source;
  log.text = std::move(text);
  log.has_line_prefixes = true;
  return log;
}

void require_syntax(const Source& source) {
  if (!source.later_dumps.empty()) throw Error("the text has several dumps; put one in a file of its own");
  if (source.errors.empty()) return;
  const Diagnostic& first = source.errors.front();
  throw Error("line {} has a syntax error: {}",
              source.text->line_of(first.range.value_or(TextRange()).begin) + 1, first.message);
}

}  // namespace onnx_lsp
