#include "onnx_lsp/syntax/onnx_text/mistakes.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

constexpr TextOffset longest_search = 16 << 10;

struct Word {
  std::string_view text;
  TextRange range;

  [[nodiscard]] bool is_one_of(std::string_view marks) const {
    return text.size() == 1 && marks.find(text.front()) != std::string_view::npos;
  }
  [[nodiscard]] bool is_name() const { return is_identifier(text) || text.starts_with('"'); }
  [[nodiscard]] bool is_element_type() const {
    return parse_dtype(text) && std::ranges::none_of(text, absl::ascii_isupper);
  }
};

/// Splits a range into names, numbers, strings and single marks, and leaves comments out.
std::vector<Word> words_of(const Text& text, TextRange range) {
  const std::string_view all = text.slice({0, range.end});
  std::vector<Word> words;
  for (TextOffset at = range.begin; at < range.end;) {
    const TextOffset begin = at++;
    const char first = all[begin];
    if (first == '"') {
      while (at < range.end && all[at] != '"') at += all[at] == '\\' ? 2 : 1;
      at = std::min<TextOffset>(at + 1, range.end);
    }
    while (at < range.end && (first == '#' ? all[at] != '\n' && all[at] != '\r'
                                           : is_word_character(first) && is_word_character(all[at])))
      ++at;
    if (first != '#' && absl::ascii_isgraph(first)) words.push_back({text.slice({begin, at}), {begin, at}});
  }
  return words;
}

Suggestion nearest_type(std::string_view name) {
  // These are the names that NumPy and PyTorch have for dtypes.
  static const std::map<std::string, std::string> aliases{
      {"float32", "float"}, {"float64", "double"}, {"half", "float16"}, {"int", "int32"}, {"long", "int64"}};
  const auto alias = aliases.find(absl::AsciiStrToLower(name));
  Suggestion suggestion(alias != aliases.end() ? alias->second : name);
  for (int dtype = 1; dtype <= TensorProto::DataType_MAX; ++dtype)
    suggestion.consider(absl::AsciiStrToLower(dtype_name(dtype)));
  return suggestion;
}

class Search {
 public:
  /// `own` is the lines of the error, and the words are also those of its neighbours.
  Search(std::vector<Word> words, TextRange own) : words_(std::move(words)), own_(own) {}

  [[nodiscard]] std::optional<Diagnostic> run() const {
    for (std::ptrdiff_t at = 0; at < std::ssize(words_); ++at) {
      if (auto found = missing_comma(at)) return found;
      if (word(at).range.begin < own_.begin || word(at).range.end > own_.end) continue;
      if (auto found = unknown_type(at)) return found;
      if (auto found = attribute_as_input(at)) return found;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Word word(std::ptrdiff_t at) const {
    return at >= 0 && at < std::ssize(words_) ? words_[at] : Word();
  }

  /// Finds a type that does not exist, as in `float32[2] x` or `float32 x`.
  [[nodiscard]] std::optional<Diagnostic> unknown_type(std::ptrdiff_t at) const {
    const Word type = word(at);
    const Word next = word(at + 1);
    if (!is_identifier(type.text) || type.is_element_type()) return std::nullopt;
    if (at > 0 && !word(at - 1).is_one_of("(,<=")) return std::nullopt;
    const bool has_shape = next.is_one_of("[") && next.range.begin == type.range.end;
    const bool is_scalar = next.is_name() && !next.is_element_type() && word(at + 2).is_one_of(",)>");
    if (!has_shape && !is_scalar) return std::nullopt;
    const Suggestion suggestion = nearest_type(type.text);
    if (!has_shape && suggestion.name().empty()) return std::nullopt;
    return syntax_error(type.range,
                        fmt::format("{} is not a type{}", quote(type.text), suggestion.question()));
  }

  /// Finds two declarations with no comma between them, as in `float[2] a  float[2] b`.
  [[nodiscard]] std::optional<Diagnostic> missing_comma(std::ptrdiff_t at) const {
    const Word next = word(at + 2);
    const bool ends_value = word(at).is_one_of("]}") || word(at).is_name();
    const bool starts_value = word(at + 1).is_element_type() && (next.is_one_of("[") || next.is_name());
    if (!ends_value || !starts_value) return std::nullopt;
    // A name that follows a header, or that starts the text, is the graph's.
    if (word(at).is_name() && (word(at - 1).is_one_of(">") || word(at).range.begin == 0))
      return syntax_error(word(at).range, "expected '(' after this, to open the inputs");
    return syntax_error(word(at).range, "expected ',' after this");
  }

  /// Finds an attribute among a node's inputs, as in `Softmax (x, axis = 1)`.
  [[nodiscard]] std::optional<Diagnostic> attribute_as_input(std::ptrdiff_t at) const {
    if (!word(at).is_one_of("=") || !is_identifier(word(at + 1).text) || !word(at + 2).is_one_of("("))
      return std::nullopt;
    std::ptrdiff_t end = at + 3;
    while (word(end).is_name() || word(end).is_one_of(",")) ++end;
    // A name after the sign is the operator of the next node, and this one is only unfinished.
    const Word name = word(end - 1);
    const Word value = word(end + 1);
    if (!word(end).is_one_of("=") || !is_identifier(name.text) || value.text.empty() ||
        is_identifier(value.text))
      return std::nullopt;
    return syntax_error(name.range, fmt::format("an attribute goes before the inputs, as `{} <{} = …> (…)`",
                                                shortened(word(at + 1).text, longest_token_shown),
                                                shortened(name.text, longest_token_shown)));
  }

  std::vector<Word> words_;
  TextRange own_;
};

}  // namespace

std::optional<Diagnostic> find_common_mistake(const Text& text, TextRange error) {
  const std::uint32_t first = text.line_of(error.begin);
  const std::uint32_t last = text.line_of(error.end);
  // A comma is missing between two lines, and the parser may have given up on either.
  const TextOffset begin = text.line(first - std::min(first, 1U)).begin;
  const TextOffset end = text.line(std::min(last + 1, text.line_of(text.size()))).end;
  if (error.begin - begin > longest_search) return std::nullopt;
  return Search(words_of(text, {begin, std::min<TextOffset>(end, error.begin + longest_search)}),
                {text.line(first).begin, text.line(last).end})
      .run();
}

}  // namespace onnx_lsp
