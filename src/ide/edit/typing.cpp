#include "onnx_lsp/ide/edit/typing.h"
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A node is not looked for further back than this.
constexpr TextOffset longest_node = 4096;
constexpr std::string_view display_arrow = "\u2B05";

bool is_word(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

std::string bare(std::string_view word) {
  word = absl::StripPrefix(word, "%");
  return std::string(absl::StripSuffix(absl::StripPrefix(word, "\""), "\""));
}

class TypingReader {
 public:
  TypingReader(const Snapshot& snapshot, TextOffset cursor)
      : snapshot_(snapshot),
        text_(snapshot.text()),
        cursor_(cursor),
        is_display_(snapshot.dialect() == Format::Display) {}

  Typing read() {
    find_start();
    typing_.word = {cursor_, cursor_};
    for (TextOffset at = typing_.start; at < cursor_;) {
      const TextOffset end = token_end(at);
      const std::string_view token = text_.slice({at, end});
      if (token[0] == '#' && !is_display_ && end >= cursor_) return {};
      const bool is_name = is_word(token[0]) || token[0] == '"' || token[0] == '\'' || token[0] == '%' ||
                           token.starts_with("::");
      if (is_name && end >= cursor_) {
        typing_.word = {at, end};
        typing_.prefix = bare(absl::StripPrefix(text_.slice({at, cursor_}), "'"));
      } else {
        is_name ? take_name(token) : take_mark(token);
      }
      at = end;
    }
    typing_.place = place();
    return std::move(typing_);
  }

 private:
  void find_start() {
    const SourceMap& map = snapshot_.map();
    const TextOffset line = text_.line(text_.line_of(cursor_)).begin;
    std::optional<TextOffset> node;
    for (const Mark* extent : map.extents_at(cursor_)) {
      if (extent->part.role != Role::Whole) continue;
      typing_.scope = snapshot_.index().scope_of(extent->part.owner);
      if (typing_.scope != nullptr) break;
      if (snapshot_.index().node_of(extent->part.owner) != nullptr) node = extent->range.begin;
    }
    if (typing_.scope == nullptr) typing_.scope = &last_root();
    const auto whole = map.find({typing_.scope->proto()});
    const auto body = map.find({typing_.scope->proto(), Role::Body});
    const auto outputs = map.find({typing_.scope->proto(), Role::OutputList});
    const size_t brace = body      ? body->begin
                         : outputs ? text_.str().find('{', outputs->end)
                                   : std::string::npos;
    is_in_body_ = snapshot_.model().is_open ||
                  (brace < cursor_ && (!body || body->end > cursor_ || text_.str()[body->end - 1] != '}'));
    const TextOffset opening = brace < cursor_                    ? brace + 1
                               : whole && whole->begin <= cursor_ ? whole->begin
                                                                  : 0;
    typing_.start = is_in_body_ ? node.value_or(std::max(line, opening)) : std::max(line, opening);
    if (cursor_ - typing_.start > longest_node) typing_.start = cursor_;
  }

  /// A text that is cut short may end after the last thing that could be read.
  [[nodiscard]] const Scope& last_root() const {
    const Scope* last = &snapshot_.index().main();
    for (const auto& function : snapshot_.model().proto().functions()) {
      if (snapshot_.map().locate({&function}).begin <= cursor_) last = snapshot_.index().scope_of(&function);
    }
    return *last;
  }

  [[nodiscard]] TextOffset token_end(TextOffset at) const {
    const std::string& all = text_.str();
    const TextOffset line_end = text_.line(text_.line_of(at)).end;
    if (all[at] == '#' && !is_display_) return line_end;
    if (all.compare(at, display_arrow.size(), display_arrow) == 0) return at + display_arrow.size();
    if (all.compare(at, 2, "=>") == 0) return at + 2;
    TextOffset end = at + (all[at] == '%' ? 1 : 0);
    if (const char quote = all[end]; quote == '"' || quote == '\'') {
      // A quote that is not closed yet ends at the cursor.
      const size_t close = text_.slice({0, line_end}).find(quote, end + 1);
      const bool is_open =
          close == std::string::npos ||
          (close > cursor_ &&
           text_.slice({cursor_, static_cast<TextOffset>(close)}).find_first_of(",)>}") != std::string::npos);
      return is_open ? std::max(std::min(cursor_, line_end), end + 1) : close + 1;
    }
    while (is_word(all[end]) || (all[end] == ':' && has_sign_ && !has_operator_)) ++end;
    return std::max(end, at + 1);
  }

  void take_name(std::string_view token) {
    if (has_sign_ && !has_operator_) {
      has_operator_ = true;
      resolve(token);
    } else if (is_in_attributes() && brackets_.size() == 1 && !has_equals_) {
      if (!std::exchange(has_item_, true)) typing_.attributes.push_back(bare(token));
    } else if (has_operator_ && brackets_ == "(") {
      input_ = bare(token);
    } else {
      has_item_ |= !is_in_attributes();
    }
  }

  void take_mark(std::string_view token) {
    const char mark = token[0];
    if (brackets_.empty() && token == (is_display_ ? display_arrow : "=")) {
      has_sign_ = true;
      has_operator_ = false;
    } else if (token == "=" && brackets_.size() == 1) {
      has_equals_ = true;
    } else if (std::string_view("([{<").find(mark) != std::string_view::npos) {
      if (brackets_.empty()) has_item_ = has_equals_ = false;
      brackets_ += mark;
    } else if (token.size() == 1 && std::string_view(")]}>").find(mark) != std::string_view::npos &&
               !brackets_.empty()) {
      brackets_.pop_back();
    } else if (mark == ',' && brackets_.size() <= 1) {
      has_item_ = has_equals_ = false;
      if (has_operator_ && brackets_ == "(") typing_.inputs.push_back(std::exchange(input_, ""));
    }
  }

  [[nodiscard]] bool is_in_attributes() const {
    return has_operator_ && brackets_.starts_with(is_display_ ? '{' : '<');
  }

  void resolve(std::string_view token) {
    const size_t split = is_display_ ? token.find("::") : token.rfind('.');
    const std::string_view domain = split == std::string_view::npos ? "" : token.substr(0, split);
    const std::string_view rest =
        split == std::string_view::npos ? token : token.substr(split + (is_display_ ? 2 : 1));
    for (const auto& function : snapshot_.model().proto().functions()) {
      if (function.domain() == domain && operator_name("", function.name(), function.overload()) == rest)
        typing_.callee = snapshot_.index().scope_of(&function);
    }
    if (typing_.callee == nullptr)
      typing_.schema = schema_in(snapshot_.registry(), *typing_.scope, domain, std::string(rest));
  }

  [[nodiscard]] Typing::Place place() const {
    const bool is_in_annotation = is_display_ && brackets_.find('<') != std::string::npos;
    if (!is_in_body_ || is_in_annotation) {
      if (brackets_.ends_with('[')) return Typing::Place::Dimension;
      if (is_display_) return brackets_.ends_with('<') ? Typing::Place::Type : Typing::Place::Nothing;
      return !has_item_ && !has_sign_ && !has_equals_ && !brackets_.ends_with('{') ? Typing::Place::Type
                                                                                   : Typing::Place::Nothing;
    }
    if (!has_sign_) return brackets_.empty() ? Typing::Place::Output : Typing::Place::Nothing;
    if (!has_operator_) return Typing::Place::Operator;
    if (brackets_ == "(") return Typing::Place::Input;
    if (!is_in_attributes() || brackets_.size() > 1) return Typing::Place::Nothing;
    return has_equals_ ? Typing::Place::AttributeValue
           : has_item_ ? Typing::Place::Nothing
                       : Typing::Place::AttributeName;
  }

  const Snapshot& snapshot_;
  const Text& text_;
  const TextOffset cursor_;
  const bool is_display_;
  Typing typing_;
  /// The brackets that are open, the outermost first.
  std::string brackets_;
  std::string input_;
  bool is_in_body_ = false;
  /// These say whether the node's `=` or arrow has been read, and then its operator.
  bool has_sign_ = false;
  bool has_operator_ = false;
  /// These say whether the list item at the cursor has a name so far, and then an `=`.
  bool has_item_ = false;
  bool has_equals_ = false;
};

}  // namespace

Typing typing_at(const Snapshot& snapshot, TextOffset cursor) {
  return TypingReader(snapshot, cursor).read();
}

const onnx::OpSchema* schema_in(const Registry& registry, const Scope& scope, std::string_view domain,
                                const std::string& name) {
  return registry.find(domain, name, imported_version(*scope.opsets, domain).value_or(INT_MAX)).schema;
}

}  // namespace onnx_lsp
