#include "onnx_lsp/syntax/format.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/lookalikes.h"

namespace onnx_lsp {
namespace {

using namespace std::string_view_literals;

std::string_view without_leading_space(std::string_view text) {
  return absl::StripLeadingAsciiWhitespace(text);
}

/// Whether `text` starts with these words, with any space between them.
bool starts_with_words(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::all_of(words, [&](std::string_view word) {
    text = without_leading_space(text);
    return absl::ConsumePrefix(&text, word);
  });
}

std::optional<Format> sign_at(std::string_view text, bool is_first) {
  for (const auto key : {"ir_version"sv, "opset_import"sv, "domain"sv, "producer_name"sv}) {
    if (text[0] == '<' && starts_with_words(text, {"<", key, ":"})) return Format::Text;
    if (is_first && starts_with_words(text, {key, ":"}) && text.find("graph {") != std::string_view::npos) {
      return Format::Textproto;
    }
  }
  // printable_graph starts in the same way for a graph that has no name and no inputs.
  if (is_first && starts_with_words(text, {"graph", "{"}) && !starts_with_words(text, {"graph", "{", "%"}))
    return Format::Textproto;
  switch (text[0]) {
    case '=': return starts_with_words(text, {"=>", "("}) ? std::optional(Format::Text) : std::nullopt;
    case 'g':
      return starts_with_words(text, {"graph(", "name="}) ? std::optional(Format::Display) : std::nullopt;
    case 'o': return text.starts_with("opset_imports=") ? std::optional(Format::Display) : std::nullopt;
    case '%': return text.starts_with("%\"") ? std::optional(Format::Display) : std::nullopt;
    default: return text.starts_with("\u2B05") ? std::optional(Format::Display) : std::nullopt;
  }
}

}  // namespace

bool is_binary(std::string_view head) {
  // A model starts with its ir_version, whose tag is a backspace; a log may hold colours and bells.
  return head.starts_with('\b') || std::ranges::any_of(head, [](unsigned char c) { return c < '\a'; });
}

std::optional<Format> detect_format(std::string_view text) {
  for (const auto key : {"irVersion"sv, "ir_version"sv, "graph"sv}) {
    if (starts_with_words(text, {"{", "\""}) && absl::StrContains(text, fmt::format("\"{}\"", key)) &&
        absl::StripTrailingAsciiWhitespace(text).ends_with('}') && !absl::StrContains(text, "\u2B05")) {
      return Format::Json;
    }
  }
  bool is_first = true;
  for (bool starts_line = true; !text.empty();) {
    const bool is_comment = starts_line && text[0] == '#';
    if (!is_comment && !absl::ascii_isspace(text[0])) {
      if (const auto format = sign_at(text, is_first)) return format;
      starts_line = is_first = false;
    }
    starts_line |= text[0] == '\n' || text[0] == '\r';
    text.remove_prefix(is_comment ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  return std::nullopt;
}

std::optional<Format> format_of_name(std::string_view name) {
  constexpr auto extensions = std::to_array<std::pair<std::string_view, Format>>({
      {".onnx", Format::Binary},
      {".pb", Format::Binary},
      {".onnxir", Format::Display},
      {".onnxtxt", Format::Text},
      {".onnxtext", Format::Text},
      {".textproto", Format::Textproto},
      {".txtpb", Format::Textproto},
      {".prototxt", Format::Textproto},
      {".pbtxt", Format::Textproto},
      {".json", Format::Json},
      {".onnxjson", Format::Json},
  });
  for (const auto& [extension, format] : extensions) {
    if (absl::EndsWithIgnoreCase(name, extension)) return format;
  }
  return std::nullopt;
}

void reject_lookalikes(std::string_view head) {
  if (without_leading_space(head).empty()) throw Error("the file is empty");
  if (const auto kind = find_lookalike(head)) throw Error("the file is {}{}", kind->name, kind->for_model);
}

}  // namespace onnx_lsp
