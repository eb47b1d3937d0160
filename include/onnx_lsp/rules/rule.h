#pragma once

// Reads a text of rules. Each rule becomes a tree of terms, with the definitions that it calls written out.
// docs/rules.md describes the language.

#include <deque>

#include "onnx_lsp/rules/datum.h"
#include "onnx_lsp/syntax/tree.h"

namespace onnx_lsp {

struct RuleFunction;
class RuleSet;

/// A text of rules may have this many bytes.
constexpr size_t longest_rules = size_t{1} << 20;

/// A part of a pattern, a condition or a replacement.
struct RuleTerm {
  enum class Kind : std::uint8_t {
    Literal,
    /// `_`, which matches anything. In a replacement, it leaves an input out.
    Anything,
    Variable,
    List,
    Operator,
    Function,
    /// `a if condition else b`, with its arguments in that order.
    Conditional,
    Choice,
    /// The first argument, provided that the others hold.
    Guarded,
    /// A condition that holds if the first argument, a pattern, matches what the second computes.
    Gives,
  };
  struct Argument {
    const RuleTerm* term;
    /// The name of the input, output or attribute. It is empty for an argument that goes by position.
    std::string_view name;
    bool is_optional = false;
  };

  Kind kind = Kind::Anything;
  /// The term as it is written.
  std::string_view text;
  std::vector<Argument> arguments;
  Datum literal;
  /// The number of a variable, or of the one after an operator's `...`. It is -1 if there is none.
  int slot = -1;
  const RuleFunction* function = nullptr;

  std::string domain;
  std::string op;
  /// The operator's newest schema, or null for a custom operator.
  const onnx::OpSchema* newest = nullptr;
  /// The position of the operator's result that the term stands for.
  int output = 0;
  /// Whether the operator's arguments end with `...`, so that a node may have others.
  bool has_rest = false;
};

struct Variable {
  std::string_view name;
  /// The patterns that what it stands for must match.
  absl::InlinedVector<const RuleTerm*, 2> patterns;
  /// What it stands for if no pattern binds it, or null.
  const RuleTerm* formula = nullptr;
};

/// A pattern, with any replacement for it.
struct RewriteRule {
  /// The name is empty for a rule that has none.
  std::string_view name;
  /// The comment above the rule, as one paragraph.
  std::string comment;
  TextRange range;
  std::string_view text;
  const RuleTerm* pattern = nullptr;
  /// It is null for a rule that only finds.
  const RuleTerm* replacement = nullptr;
  /// The first variable of a rule is `result`.
  std::vector<Variable> variables;
  /// The variables that the rule's own text names, in order, but for those that a `where` computes.
  std::vector<int> named;
  /// The operators that a match may end with.
  std::vector<std::string_view> last_operators;
  std::deque<RuleTerm> terms;
  bool is_built_in = false;

  [[nodiscard]] bool may_end_with(const Node& node) const {
    return std::ranges::count(last_operators, node.proto->op_type()) > 0;
  }
  /// Names the rule for a message: by its name, or else by the start of its text.
  [[nodiscard]] std::string title() const;
};

/// A `let`, which names a pattern or a replacement with parameters.
struct Definition {
  std::string_view name;
  std::vector<std::string_view> parameters;
  std::string comment;
  Syntax syntax;
  const RuleSet* owner = nullptr;
  /// The definition as a pattern whose variables are its parameters. It is null if it can be no pattern.
  std::unique_ptr<const RewriteRule> as_pattern;

  /// Spells the name with its parameters.
  [[nodiscard]] std::string signature() const;
};

struct RuleFault {
  TextRange range;
  std::string message;
};

/// The rules and definitions of one text.
class RuleSet {
 public:
  /// Reads a text, which may call the definitions of `library` if that is not null. A rule with a fault is
  /// left out.
  RuleSet(std::string source, const RuleSet* library, bool is_built_in = false);
  RuleSet(const RuleSet&) = delete;
  RuleSet& operator=(const RuleSet&) = delete;
  ~RuleSet() = default;

  [[nodiscard]] Syntax root() const { return {entries_.data(), text.str().data(), &Vocabulary::of_rules()}; }
  /// Finds a definition here, or else in the library. Returns null if there is none.
  [[nodiscard]] const Definition* find(std::string_view name) const;
  /// Throws `Error` with the first fault, if there is any. `origin` names the text, as a file's path does.
  void require_sound(std::string_view origin) const;

  const Text text;
  const RuleSet* const library;
  std::vector<std::unique_ptr<const RewriteRule>> rules;
  std::deque<Definition> definitions;
  std::vector<RuleFault> faults;

 private:
  void find_syntax_errors();
  [[nodiscard]] std::string comment_above(TextRange range) const;

  SyntaxEntries entries_;
  absl::flat_hash_map<std::string_view, const Definition*> by_name_;
};

/// Rules that keep their texts alive.
using RuleList = std::vector<std::shared_ptr<const RewriteRule>>;
/// Reads a user's text, which may call the built-in definitions. Throws `Error`, naming `origin`, at a fault.
RuleList read_rules(std::string text, std::string_view origin);
/// Reads a text that must have one rule, beside any definitions.
std::shared_ptr<const RewriteRule> read_rule(std::string text, std::string_view origin);
/// Reads a file that a user has written, without any byte order mark. `what` names its content in an error.
std::string read_typed_file(const fs::path& file, std::string_view what = "the rules");
RuleList read_rule_file(const fs::path& file);
/// Whether a file's name says that it holds rules.
bool is_named_as_rules(std::string_view path);

/// Makes the terms of a rule, or of a definition as a pattern. It throws `RuleFault`. `called` gains the
/// definitions that are written out.
std::unique_ptr<RewriteRule> lower_rule(const RuleSet& set, const Syntax& rule,
                                        absl::flat_hash_set<const Definition*>& called);
std::unique_ptr<RewriteRule> lower_definition(const Definition& definition,
                                              absl::flat_hash_set<const Definition*>& called);

/// Reads a dtype as the compact view, ONNX text or Python names it.
std::optional<int> named_dtype(std::string_view name);
/// Splits `com.microsoft.Gelu` into its domain and its name.
std::pair<std::string, std::string> split_operator(std::string_view name);

}  // namespace onnx_lsp
