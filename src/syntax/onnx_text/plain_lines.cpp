#include "onnx_lsp/syntax/onnx_text/plain_lines.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

namespace onnx_lsp {
namespace {

/// A shorter run is not worth a cutout.
constexpr TextOffset shortest_run = 256;
/// The line at each end of a run is left to tree-sitter if it is shorter than this. An error next to the run
/// is then recovered from as it would be in the whole text.
constexpr TextOffset longest_margin = 1024;

/// The numbers that the grammar has for what plain lines are made of.
struct Grammar {
  const TSLanguage* language = Vocabulary::of(Format::Text).language;

  [[nodiscard]] std::uint16_t kind(std::string_view name, bool is_named = true) const {
    return ts_language_symbol_for_name(language, name.data(), name.size(), is_named);
  }
  [[nodiscard]] std::uint8_t field(std::string_view name) const {
    return ts_language_field_id_for_name(language, name.data(), name.size());
  }

  std::uint16_t node = kind("node"), label = kind("label"), outputs = kind("outputs"),
                inputs = kind("inputs");
  std::uint16_t op = kind("operator"), attributes = kind("attributes"), attribute = kind("attribute");
  std::uint16_t attribute_type = kind("attribute_type"), list = kind("list"), reference = kind("reference");
  std::uint16_t value = kind("value"), tensor = kind("tensor"), tensor_type = kind("tensor_type");
  std::uint16_t element_type = kind("element_type"), shape = kind("shape"), symbol = kind("symbol");
  std::uint16_t data = kind("data"), external = kind("external"), entry = kind("entry");
  std::uint16_t identifier = kind("identifier"), string = kind("string");
  std::uint16_t number = kind("number"), numbers = kind("numbers");
  std::uint8_t as_label = field("label"), as_outputs = field("outputs"), as_inputs = field("inputs");
  std::uint8_t as_operator = field("operator"), as_attributes = field("attributes"), as_name = field("name");
  std::uint8_t as_type = field("type"), as_value = field("value"), as_data = field("data"),
               as_key = field("key");
};

/// The grammar's tokens that have one spelling.
struct FixedTokens {
  explicit FixedTokens(const Grammar& grammar) {
    for (const std::string_view name : Vocabulary::of(Format::Text).kinds) {
      const std::uint16_t kind = grammar.kind(name, false);
      if (kind == 0 || ts_language_symbol_type(grammar.language, kind) != TSSymbolTypeAnonymous) continue;
      if (name.size() == 1) marks[static_cast<unsigned char>(name[0])] = kind;
      if (absl::ascii_isalpha(name[0])) keywords[name] = kind;
    }
  }

  /// Whether a keyword is no type of element. Those that are not name a container, or are not finite.
  static bool is_other_keyword(std::string_view word) {
    constexpr auto others =
        std::to_array<std::string_view>({"seq", "map", "optional", "sparse_tensor", "opaque"});
    return std::ranges::count(others, word) > 0 || absl::StartsWithIgnoreCase(word, "inf") ||
           absl::EqualsIgnoreCase(word, "nan");
  }

  std::array<std::uint16_t, UCHAR_MAX + 1> marks{};
  absl::flat_hash_map<std::string_view, std::uint16_t> keywords;
};

/// Reads one line at a time. Each step is named after the rule of grammar.js that it reads the plain forms
/// of. It adds the rule's entries and passes the space after it, or else returns false.
class Reader {
 public:
  Reader(std::string_view text, SyntaxEntries& entries) : text_(text), entries_(entries) {}

  /// Reads the line that starts at `begin`, with those that it goes on in. Adds nothing unless it is plain.
  Cutout::Content line(TextOffset begin) {
    const size_t count = entries_.size();
    for (const Cutout::Content content : {Cutout::Content::Nodes, Cutout::Content::Values}) {
      at_ = begin;
      pass_blanks();
      const bool is_read = content == Cutout::Content::Nodes ? node() : value() && mark(',');
      if (is_read && (peek() == '\n' || peek() == '\r')) return content;
      entries_.resize(count);
      furthest_ = std::max(furthest_, at_);
    }
    at_ = std::max(begin, furthest_);
    return Cutout::Content::Nothing;
  }

  /// Gives the start of the line after all that has been read, so that nothing is read again and again.
  [[nodiscard]] TextOffset next_line() const {
    TextOffset at = at_;
    while (at < text_.size() && text_[at] != '\n' && text_[at] != '\r') ++at;
    while (at < text_.size() && (text_[at] == '\n' || text_[at] == '\r')) ++at;
    return at;
  }

 private:
  [[nodiscard]] char peek(TextOffset ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  static bool is_letter(char c) { return absl::ascii_isalpha(c) || c == '_'; }

  void pass_blanks() {
    while (peek() == ' ' || peek() == '\t') ++at_;
  }
  /// Passes line ends too, which are plain only after an opening bracket or a comma, and before a closing
  /// one.
  bool pass_lines() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\n' || peek() == '\r') ++at_;
    return true;
  }

  /// Adds what lies between `begin` and here as a token.
  bool token(TextOffset begin, std::uint16_t kind, std::uint8_t field = 0, bool is_named = true) {
    entries_.push_back({.range = {begin, at_}, .kind = kind, .field = field, .is_named = is_named});
    pass_blanks();
    return true;
  }

  template <class Parts>
  bool rule(std::uint16_t kind, std::uint8_t field, const Parts& parts) {
    const size_t own = entries_.size();
    entries_.push_back({.range = {at_}, .kind = kind, .field = field, .is_named = true});
    if (!parts()) return false;
    entries_[own].range.end = entries_.back().range.end;
    entries_[own].size = entries_.size() - own;
    return true;
  }

  bool mark(char c) {
    return peek() == c && token(at_++, tokens_.marks[static_cast<unsigned char>(c)], 0, false);
  }

  /// Reads a rule that is items with commas between them, in the two `brackets`.
  template <class Item>
  bool list(std::uint16_t kind, std::uint8_t field, std::string_view brackets, const Item& item) {
    return rule(kind, field, [&] {
      if (!mark(brackets[0]) || !pass_lines()) return false;
      for (bool has_more = peek() != brackets[1]; has_more; pass_lines()) {
        if (!item()) return false;
        has_more = mark(',');
      }
      return mark(brackets[1]);
    });
  }

  std::string_view word() {
    const TextOffset begin = at_;
    while (is_letter(peek()) || (at_ > begin && absl::ascii_isdigit(peek()))) ++at_;
    return text_.substr(begin, at_ - begin);
  }

  bool identifier(std::uint16_t kind, std::uint8_t field) {
    const TextOffset begin = at_;
    const std::string_view name = word();
    return !name.empty() && !tokens_.keywords.contains(name) && token(begin, kind, field);
  }

  bool string(std::uint16_t kind, std::uint8_t field) {
    const TextOffset begin = at_;
    if (peek() != '"') return false;
    for (++at_; peek() != '"'; ++at_) {
      if (peek() == '\\') ++at_;
      if (static_cast<unsigned char>(peek()) < ' ') return false;
    }
    ++at_;
    return token(begin, kind, field);
  }

  bool name(std::uint8_t field = 0) {
    return peek() == '"' ? string(is_.string, field) : identifier(is_.identifier, field);
  }

  bool digits() {
    const TextOffset begin = at_;
    while (absl::ascii_isdigit(peek())) ++at_;
    return at_ > begin;
  }

  bool take(char c) { return peek() == c && ++at_ > 0; }

  bool finite() {
    take('-');
    if (!digits()) return false;
    if (take('.')) digits();
    if (!take('e') && !take('E')) return true;
    if (!take('-')) take('+');
    return digits();
  }

  [[nodiscard]] bool is_at_number() const { return peek() == '-' || absl::ascii_isdigit(peek()); }

  bool number(std::uint8_t field) {
    const TextOffset begin = at_;
    return finite() && token(begin, is_.number, field);
  }

  /// Reads all of a list of numbers, or one string.
  bool elements() {
    if (!is_at_number()) return string(is_.string, 0);
    const TextOffset begin = at_;
    do {
      if (!finite()) return false;
    } while (take(',') && pass_lines());
    return token(begin, is_.numbers) && peek() != ',';
  }

  bool tensor_type() {
    return rule(is_.tensor_type, is_.as_type, [&] {
      const auto element_type = [&] {
        const TextOffset begin = at_;
        const auto keyword = tokens_.keywords.find(word());
        return keyword != tokens_.keywords.end() && !FixedTokens::is_other_keyword(keyword->first) &&
               token(begin, keyword->second, 0, false);
      };
      const auto size = [&] {
        return is_at_number()  ? number(0)
               : peek() == '"' ? string(is_.symbol, 0)
                               : mark('?') || identifier(is_.symbol, 0);
      };
      return rule(is_.element_type, 0, element_type) && (peek() != '[' || list(is_.shape, 0, "[]", size));
    });
  }

  bool data() {
    if (peek() == '{') return list(is_.data, is_.as_data, "{}", [&] { return elements(); });
    const size_t count = entries_.size();
    const auto entry = [&] {
      return rule(is_.entry, 0,
                  [&] { return name(is_.as_key) && mark(':') && string(is_.string, is_.as_value); });
    };
    // A list without entries has three: its own, and those of its brackets.
    return list(is_.external, is_.as_data, "[]", entry) && entries_.size() > count + 3;
  }

  bool value() {
    return rule(is_.value, 0, [&] { return tensor_type() && name(is_.as_name) && (!mark('=') || data()); });
  }

  bool attribute_value() {
    if (is_at_number()) return number(is_.as_value);
    if (peek() == '"') return string(is_.string, is_.as_value);
    if (peek() == '[') return list(is_.list, is_.as_value, "[]", [&] { return elements(); });
    if (peek() == '@') return rule(is_.reference, is_.as_value, [&] { return mark('@') && name(); });
    return rule(is_.tensor, is_.as_value, [&] {
      if (!tensor_type() || ((peek() == '"' || is_letter(peek())) && !name(is_.as_name))) return false;
      return (mark('=') || peek() == '{') && data();
    });
  }

  bool attribute() {
    return rule(is_.attribute, 0, [&] {
      if (!name(is_.as_name)) return false;
      if (mark(':')) {
        const TextOffset begin = at_;
        if (word().empty()) return false;
        token(begin, is_.attribute_type, is_.as_type);
      }
      return mark('=') && attribute_value();
    });
  }

  bool operator_name() {
    const TextOffset begin = at_;
    do {
      if (word().empty()) return false;
    } while (take('.'));
    return (!take(':') || !word().empty()) && token(begin, is_.op, is_.as_operator);
  }

  bool node() {
    const auto label = [&] { return mark('[') && name() && mark(']'); };
    const auto outputs = [&] {
      do {
        if (!name()) return false;
      } while (mark(','));
      return true;
    };
    return rule(is_.node, 0, [&] {
      return (peek() != '[' || rule(is_.label, is_.as_label, label)) &&
             rule(is_.outputs, is_.as_outputs, outputs) && mark('=') && operator_name() &&
             (peek() != '<' || list(is_.attributes, is_.as_attributes, "<>", [&] { return attribute(); })) &&
             list(is_.inputs, is_.as_inputs, "()", [&] { return peek() == ',' || peek() == ')' || name(); });
    });
  }

  static const Grammar& grammar() {
    static const Grammar grammar;
    return grammar;
  }
  static const FixedTokens& tokens() {
    static const FixedTokens tokens(grammar());
    return tokens;
  }

  const Grammar& is_ = grammar();
  const FixedTokens& tokens_ = tokens();
  std::string_view text_;
  SyntaxEntries& entries_;
  TextOffset at_ = 0;
  TextOffset furthest_ = 0;
};

/// Plain lines of one content that follow one another.
struct Run {
  /// Where a line starts, in the text and among the entries.
  struct Start {
    TextOffset offset;
    size_t entry;
  };

  Cutout::Content content = Cutout::Content::Nothing;
  std::vector<Start> starts;

  /// Adds the cutout of the run, which ends where `end` starts.
  void cut(Start end, const SyntaxEntries& entries, std::vector<Cutout>& cutouts) const {
    if (content == Cutout::Content::Nothing) return;
    const Start second = starts.size() > 1 ? starts[1] : end;
    const Start first = second.offset - starts[0].offset < longest_margin ? second : starts[0];
    if (end.offset - starts.back().offset < longest_margin) end = starts.back();
    if (end.offset < first.offset + shortest_run) return;
    cutouts.push_back(
        {{first.offset, end.offset}, content, {entries.data() + first.entry, entries.data() + end.entry}});
  }
};

}  // namespace

void cut_plain_lines(std::string_view text, TextRange range, std::vector<Cutout>& cutouts) {
  SyntaxEntries entries;
  Reader reader(text.substr(0, range.end), entries);
  Run run;
  for (TextOffset at = range.begin;; at = reader.next_line()) {
    Run::Start start{at, entries.size()};
    const Cutout::Content content = reader.line(at);
    if (content != run.content) {
      run.cut(start, entries, cutouts);
      entries.erase(entries.begin(),
                    entries.begin() + static_cast<std::ptrdiff_t>(std::exchange(start.entry, 0)));
      run = {content};
    }
    if (at == range.end) return;
    if (content != Cutout::Content::Nothing) run.starts.push_back(start);
  }
}

}  // namespace onnx_lsp
