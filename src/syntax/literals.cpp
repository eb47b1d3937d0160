#include "onnx_lsp/syntax/literals.h"
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <span>
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The delimiter of a raw string in C++ has at most this many characters.
constexpr size_t longest_delimiter = 16;
/// A string's prefix, such as `u8R`, has at most this many characters.
constexpr size_t longest_string_prefix = 3;

constexpr size_t npos = std::string_view::npos;

/// Masks the fields in braces, as an f-string or `str.format` reads them.
void mask_fields(std::span<char> text) {
  for (size_t at = 0, depth = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (depth == 0 && (c == '{' || c == '}') && at + 1 < text.size() && text[at + 1] == c) {
      text[++at] = ' ';
      continue;
    }
    depth += c == '{' ? 1 : 0;
    if (depth > 0 && c != '\n') text[at] = placeholder_mark;
    depth -= c == '}' && depth > 0 ? 1 : 0;
  }
}

/// Masks the placeholders `%s`, `%d` and `%(name)s`.
void mask_percents(std::string& text) {
  for (size_t at = text.find('%'); at != npos && at + 1 < text.size(); at = text.find('%', at + 1)) {
    const size_t end = text[at + 1] == '(' ? text.find(')', at) + 2 : at + 2;
    if (end > at && end <= text.size() && absl::ascii_isalpha(text[end - 1]))
      std::fill(&text[at], &text[end], placeholder_mark);
  }
}

class Scanner {
 public:
  Scanner(std::string_view text, Host host) : text_(text), is_python_(host == Host::Python) {}

  std::vector<Literal> run() {
    while (at_ < text_.size()) {
      const std::string_view rest = text_.substr(at_);
      const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
      const char next = word.size() < rest.size() ? rest[word.size()] : '\0';
      if (rest.starts_with(is_python_ ? "#" : "//")) {
        skip_past("\n");
      } else if (!is_python_ && rest.starts_with("/*")) {
        skip_past("*/");
      } else if (absl::ascii_isspace(rest[0]) || rest[0] == '\\') {
        // Outside brackets, a line end ends a statement of Python.
        if (is_python_ && rest[0] == '\n' && depth_ == 0 && !text_.substr(0, at_).ends_with('\\')) finish();
        ++at_;
      } else if ((next == '"' || next == '\'') && word.size() <= longest_string_prefix &&
                 word.find_first_not_of("rRbBfFuUL8") == npos && word != "8") {
        piece(word, next);
      } else {
        finish();
        depth_ += absl::StrContains("([{", rest[0])                 ? 1
                  : absl::StrContains(")]}", rest[0]) && depth_ > 0 ? -1
                                                                    : 0;
        // The quote in `1'000` is part of the number.
        at_ += std::max<size_t>(word.size(), 1) +
               (!is_python_ && next == '\'' && absl::ascii_isdigit(rest[0]) ? 1 : 0);
      }
    }
    finish();
    return std::move(found_);
  }

 private:
  void skip_past(std::string_view end) {
    const size_t found = text_.find(end, at_ + 1);
    at_ = found == npos ? text_.size() : end == "\n" ? found : found + end.size();
  }

  void piece(std::string_view prefix, char quote) {
    const std::string_view before = absl::StripTrailingAsciiWhitespace(text_.substr(0, at_));
    at_ += prefix.size();
    const bool is_raw = absl::StrContainsIgnoreCase(prefix, 'r');
    std::string close(is_python_ && text_.substr(at_, 3) == std::string(3, quote) ? 3 : 1, quote);
    at_ += close.size();
    if (const size_t bracket = text_.substr(at_, longest_delimiter + 1).find('(');
        !is_python_ && is_raw && bracket != npos) {
      close = ")" + std::string(text_.substr(at_, bracket)) + "\"";
      at_ += bracket + 1;
    }
    if (!open_) {
      const std::string_view call = absl::StripTrailingAsciiWhitespace(absl::StripSuffix(before, "("));
      open_ =
          Literal{.start = static_cast<TextOffset>(at_),
                  .is_declared = call.ends_with("parse_model") || call.ends_with("parse_graph") ||
                                 call.ends_with("parse_function") || close == ")ONNX\"",
                  .is_partial = before.ends_with('+') || before.ends_with("+=") || before.ends_with("<<")};
    }
    std::string& content = open_->content;
    content.resize(at_ - open_->start, ' ');
    const size_t first = content.size();
    while (at_ < text_.size() && !text_.substr(at_).starts_with(close) &&
           (close.size() > 1 || text_[at_] != '\n')) {
      if (text_[at_] == '\\' && at_ + 1 < text_.size() && (is_python_ || !is_raw)) {
        content += is_raw ? std::string(text_.substr(at_, 2)) : unescaped(text_[at_ + 1]);
        at_ += 2;
      } else {
        content += text_[at_++];
      }
    }
    if (is_python_ && absl::StrContainsIgnoreCase(prefix, 'f'))
      mask_fields(std::span(content).subspan(first));
    at_ = std::min(at_ + close.size(), text_.size());
  }

  /// Gives what an escape stands for, as two characters, since the escape itself has two.
  std::string unescaped(char c) {
    if (c == '"') return (is_quoted_ = !is_quoted_) ? " \"" : "\" ";
    if (c == 'n') return " \n";
    if (c == '\\') return "\\\\";
    return {absl::StrContains("tr\r\n", c) ? "  " : c == '\'' ? " '" : std::string(2, placeholder_mark)};
  }

  void finish() {
    is_quoted_ = false;
    std::optional<Literal> literal = std::exchange(open_, std::nullopt);
    if (!literal || !absl::StrContains(literal->content, "=>")) return;
    const std::string_view after = absl::StripLeadingAsciiWhitespace(text_.substr(at_));
    std::string& content = literal->content;
    // ONNX text never has two braces side by side, so these are a template's, wherever it is filled in.
    if (after.starts_with(".format") || absl::StrContains(content, "{{")) mask_fields(content);
    mask_percents(content);
    literal->is_partial |= after.starts_with('+') || after.starts_with("<<") || after.starts_with(".replace");
    found_.push_back(std::move(*literal));
  }

  const std::string_view text_;
  const bool is_python_;
  size_t at_ = 0;
  int depth_ = 0;
  bool is_quoted_ = false;
  std::optional<Literal> open_;
  std::vector<Literal> found_;
};

}  // namespace

std::optional<Host> host_of_name(std::string_view name) {
  const std::string_view extension = name.substr(std::min(name.rfind('.'), name.size()));
  if (extension == ".py") return Host::Python;
  constexpr auto cpp = std::to_array<std::string_view>({".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu"});
  return std::ranges::count(cpp, extension) > 0 ? std::optional(Host::Cpp) : std::nullopt;
}

std::vector<Literal> find_literals(std::string_view text, Host host) { return Scanner(text, host).run(); }

}  // namespace onnx_lsp
