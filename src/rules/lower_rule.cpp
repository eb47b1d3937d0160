// Turns the syntax of one rule into terms, and finds what is wrong with it.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/rules/functions.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// A rule has no more terms than this once its definitions are written out, and they nest no deeper.
constexpr size_t most_terms = 4096;
constexpr int deepest_term = 120;

std::optional<Datum> named_number(std::string_view name) {
  if (is_among(name, "true True false False")) return Datum::of_truth(is_among(name, "true True"));
  if (name == "i64.max" || name == "i64.min")
    return Datum::of(Dim(name == "i64.max" ? INT64_MAX : INT64_MIN));
  if (name == "inf") return Datum::of(Number::of_float(std::numeric_limits<double>::infinity()));
  return std::nullopt;
}

class RuleLowering {
 public:
  RuleLowering(const RuleSet& set, absl::flat_hash_set<const Definition*>& called)
      : set_(set), called_(called) {}

  std::unique_ptr<RewriteRule> of_rule(const Syntax& syntax) {
    Frame frame = frame_of(set_, syntax);
    rule_->name = syntax["name"] ? syntax["name"].text() : "";
    RuleTerm& guarded = guard(syntax, frame, Mode::Pattern);
    rule_->named = frame.matched;
    finish(guarded, syntax);
    if (syntax["replacement"]) rule_->replacement = &lower(syntax["replacement"], frame, Mode::Replacement);
    require_used(frame);
    return std::move(rule_);
  }

  std::unique_ptr<RewriteRule> of_definition(const Definition& definition) {
    rule_->name = definition.name;
    std::vector<const RuleTerm*> arguments;
    arguments.reserve(definition.parameters.size());
    for (const std::string_view name : definition.parameters)
      arguments.push_back(&variable_term(rule_->named.emplace_back(add_variable(name)), name));
    finish(expand(definition, arguments, Mode::Pattern), definition.syntax);
    return std::move(rule_);
  }

 private:
  enum class Mode : std::uint8_t { Pattern, Condition, Replacement };
  using Kind = RuleTerm::Kind;

  /// The names in one rule, or in one call of a definition.
  struct Frame {
    const RuleSet* set;
    absl::flat_hash_map<std::string_view, int> slots;
    /// The clauses `name = …` that have not been needed yet.
    std::map<std::string_view, Syntax> bindings;
    /// The names whose clauses are being lowered.
    absl::flat_hash_set<std::string_view> open;
    /// The variables that the pattern has, in order.
    std::vector<int> matched;
  };

  /// A fault inside a built-in definition is shown at the user's call of it.
  [[noreturn]] void fail(const Syntax& at, std::string message) const {
    throw RuleFault{foreign_call_.value_or(at.range()), std::move(message)};
  }

  Frame frame_of(const RuleSet& set, const Syntax& owner) const {
    Frame frame{&set};
    for (const Syntax& each : owner["clauses"].items()) {
      if (each.kind() == "binding" && !frame.bindings.try_emplace(each["name"].text(), each).second)
        fail(each["name"], quote(each["name"].text()) + " is given twice; join the two with |");
    }
    return frame;
  }

  void require_used(const Frame& frame) const {
    for (const auto& [name, clause] : frame.bindings) {
      fail(clause["name"],
           frame.slots.contains(name)
               ? fmt::format("{} cannot be given a meaning here; to compare it, write ==", quote(name))
               : "nothing uses " + quote(name));
    }
  }

  RuleTerm& add(Kind kind, std::string_view text) {
    return rule_->terms.emplace_back(RuleTerm{.kind = kind, .text = text});
  }
  RuleTerm& literal(Datum datum, std::string_view text) {
    return rule_->terms.emplace_back(
        RuleTerm{.kind = Kind::Literal, .text = text, .literal = std::move(datum)});
  }
  RuleTerm& variable_term(int slot, std::string_view name) {
    return rule_->terms.emplace_back(RuleTerm{.kind = Kind::Variable, .text = name, .slot = slot});
  }
  int add_variable(std::string_view name) {
    rule_->variables.push_back({name});
    return static_cast<int>(rule_->variables.size()) - 1;
  }

  /// Lowers the pattern of a rule or of a definition, with its conditions.
  RuleTerm& guard(const Syntax& owner, Frame& frame, Mode mode) {
    const int result = frame.slots["result"] = add_variable("result");
    const RuleTerm* body = &lower(owner["pattern"], frame, mode);
    Variable& whole = rule_->variables[result];
    mode == Mode::Pattern ? whole.patterns.push_back(body) : void(whole.formula = body);
    RuleTerm& guarded = add(Kind::Guarded, owner["pattern"].text());
    guarded.arguments.push_back({&variable_term(result, "result")});
    for (const Syntax& each : owner["clauses"].items()) {
      if (each.kind() != "binding") guarded.arguments.push_back({&lower(each, frame, Mode::Condition)});
    }
    return guarded;
  }

  void finish(const RuleTerm& pattern, const Syntax& syntax) {
    rule_->pattern = &pattern;
    absl::flat_hash_map<int, bool> seen;
    if (!gather_last_operators(pattern, seen))
      fail(syntax["pattern"],
           "a pattern is an operator with its inputs, as in Relu(x), and has no `y =` before it");
    std::ranges::sort(rule_->last_operators);
    rule_->last_operators.erase(std::ranges::unique(rule_->last_operators).begin(),
                                rule_->last_operators.end());
  }

  /// Returns false if some alternative of the term has no operator.
  bool gather_last_operators(const RuleTerm& term, absl::flat_hash_map<int, bool>& seen) {
    const auto gather = [&](const RuleTerm* inner) { return gather_last_operators(*inner, seen); };
    switch (term.kind) {
      case Kind::Operator: rule_->last_operators.emplace_back(term.op); return true;
      case Kind::Guarded: return gather(term.arguments.front().term);
      case Kind::Choice: return std::ranges::all_of(term.arguments, gather, &RuleTerm::Argument::term);
      case Kind::Variable:
        if (seen.try_emplace(term.slot).second) {
          const bool has_one = std::ranges::any_of(rule_->variables[term.slot].patterns, gather);
          seen[term.slot] = has_one;
        }
        return seen[term.slot];
      default: return false;
    }
  }

  RuleTerm& lower(const Syntax& syntax, Frame& frame, Mode mode) {
    const absl::Cleanup leave = [&] { --depth_; };
    if (++depth_ > deepest_term || rule_->terms.size() > most_terms)
      fail(syntax, fmt::format("a rule may have {} parts, nested {} deep, with its definitions written out",
                               number_text(most_terms), deepest_term));
    const std::string_view kind = syntax.kind();
    const std::string_view text = syntax.text();
    if (kind == "identifier") return name(syntax, frame, mode);
    if (kind == "call") return call(syntax, frame, mode);
    if (kind == "list") return list(syntax, frame, mode);
    if (kind == "group") return lower(syntax.items().front(), frame, mode);
    if (kind == "string")
      return literal({.kind = Datum::Kind::Word, .word = text.substr(1, text.size() - 2)}, text);
    if (kind == "number") return number(syntax);
    if (kind == "choice") return with_arguments(add(Kind::Choice, text), syntax.items(), frame, mode);
    const Mode computing = mode == Mode::Pattern ? Mode::Condition : mode;
    if (kind == "conditional")
      return with_arguments(add(Kind::Conditional, text), syntax.items(), frame, computing);
    if (kind == "slice") return slice(syntax, frame, computing);
    if (kind == "index" && mode == Mode::Pattern && syntax["list"].kind() == "identifier" &&
        !frame.slots.contains(syntax["list"].text()) && !frame.bindings.contains(syntax["list"].text()))
      return with_shape(syntax, frame);
    if (kind == "index" && syntax.items().size() > 2) fail(syntax, "a list takes one index");
    if (kind == "index" && is_operator_call(syntax["list"], frame)) {
      RuleTerm& node = lower(syntax["list"], frame, mode);
      if (!absl::SimpleAtoi(syntax["at"].text(), &node.output) || node.output < 0 ||
          node.output > most_contents)
        fail(syntax["at"], "a result of an operator is chosen by its position, as in Split(x, ...)[1]");
      return node;
    }
    const std::string_view sign = kind == "index" ? "[]" : syntax["operator"].text();
    return computed(with_arguments(add(Kind::Function, text), syntax.items(), frame, computing),
                    kind == "unary" && sign == "-" ? "-x" : sign);
  }

  /// Lowers a new variable with its shape, as the compact view prints a weight: `w[32, 64]`.
  RuleTerm& with_shape(const Syntax& syntax, Frame& frame) {
    Syntax::List sizes = syntax.items();
    sizes.erase(sizes.begin());
    const RuleTerm& variable = name(syntax["list"], frame, Mode::Pattern);
    RuleTerm& shape = add(Kind::Function, syntax.text());
    shape.arguments = {{&variable}};
    RuleTerm& gives = add(Kind::Gives, syntax.text());
    gives.arguments = {
        {&computed(with_arguments(add(Kind::List, syntax.text()), sizes, frame, Mode::Pattern), "[,]")},
        {&computed(shape, "shape")}};
    RuleTerm& guarded = add(Kind::Guarded, syntax.text());
    guarded.arguments = {{&variable}, {&gives}};
    return guarded;
  }

  RuleTerm& with_arguments(RuleTerm& term, const Syntax::List& items, Frame& frame, Mode mode) {
    for (const Syntax& each : items) {
      if (each.kind() == "binding" || each.kind() == "optional" || each.kind() == "rest")
        fail(each, "a function takes plain arguments, by position");
      term.arguments.push_back({&lower(each, frame, mode)});
    }
    return term;
  }

  /// Computes a function of literals at once, so that `-1` costs no more than `1`.
  static RuleTerm& computed(RuleTerm& term, std::string_view name) {
    term.function = find_rule_function(name);
    std::vector<Datum> arguments;
    for (const auto& each : term.arguments) {
      if (each.term->kind != Kind::Literal || term.function->compute == nullptr) return term;
      arguments.push_back(each.term->literal);
    }
    term.kind = Kind::Literal;
    term.literal = term.function->compute(arguments);
    return term;
  }

  RuleTerm& number(const Syntax& syntax) {
    std::int64_t whole = 0;
    double real = 0;
    if (absl::SimpleAtoi(syntax.text(), &whole)) return literal(Datum::of(Dim(whole)), syntax.text());
    if (!absl::SimpleAtod(syntax.text(), &real)) fail(syntax, quote(syntax.text()) + " is no number");
    return literal(Datum::of(Number::of_float(real)), syntax.text());
  }

  RuleTerm& slice(const Syntax& syntax, Frame& frame, Mode mode) {
    RuleTerm& term = add(Kind::Function, syntax.text());
    for (const char* field : {"list", "start", "end"})
      term.arguments.push_back({syntax[field] ? &lower(syntax[field], frame, mode) : &literal({}, "")});
    return computed(term, "[:]");
  }

  RuleTerm& list(const Syntax& syntax, Frame& frame, Mode mode) {
    const auto items = syntax.items();
    const bool has_splice = std::ranges::count(items, "splice", &Syntax::kind) > 0;
    const Mode inner = has_splice && mode == Mode::Pattern ? Mode::Condition : mode;
    RuleTerm& term = add(has_splice ? Kind::Function : Kind::List, syntax.text());
    for (const Syntax& each : items) {
      if (each.kind() == "list") fail(each, "a list holds numbers; match a larger constant with a variable");
      const bool is_splice = each.kind() == "splice";
      term.arguments.push_back({&lower(is_splice ? each.items().front() : each, frame, inner)});
    }
    return computed(term, "[,]");
  }

  RuleTerm& name(const Syntax& syntax, Frame& frame, Mode mode) {
    const std::string_view name = syntax.text();
    if (name == "_") return add(Kind::Anything, name);
    if (auto datum = named_number(name)) return literal(std::move(*datum), name);
    if (frame.open.contains(name)) fail(syntax, quote(name) + " is defined by itself");
    const auto known = frame.slots.find(name);
    const bool is_new = known == frame.slots.end();
    const bool is_free = is_new && !frame.bindings.contains(name);
    if (const auto dtype =
            is_free && (wants_dtype_ || mode != Mode::Pattern) ? named_dtype(name) : std::nullopt)
      return literal(Datum::of(Dim(*dtype)), name);
    if (is_free && mode != Mode::Pattern) {
      if (foreign_call_)
        fail(syntax, "this layer has several spellings, so it can be a pattern and no replacement");
      if (!Registry::built_in()->history("", std::string(name)).empty())
        fail(syntax,
             fmt::format("an operator has its inputs and attributes in one list, as in {}(x, name=1)", name));
      Suggestion suggestion(name);
      for (const int slot : frame.matched) suggestion.consider(rule_->variables[slot].name);
      fail(syntax, fmt::format("{} is not a variable of the pattern{}", quote(name), suggestion.question()));
    }
    const int slot = is_new ? frame.slots[name] = add_variable(name) : known->second;
    if (is_new && mode == Mode::Pattern) frame.matched.push_back(slot);
    if (is_new || mode == Mode::Pattern) bind(name, slot, frame, mode);
    return variable_term(slot, name);
  }

  /// Gives a variable the meaning that a clause has for it, if there is one.
  void bind(std::string_view name, int slot, Frame& frame, Mode mode) {
    const auto clause = frame.bindings.extract(name);
    if (!clause) return;
    frame.open.insert(name);
    const RuleTerm* meaning = &lower(clause.mapped()["value"], frame, mode);
    frame.open.erase(name);
    Variable& variable = rule_->variables[slot];
    mode == Mode::Pattern ? void(variable.patterns.insert(variable.patterns.begin(), meaning))
                          : void(variable.formula = meaning);
  }

  static bool is_operator_call(const Syntax& syntax, const Frame& frame) {
    return syntax.kind() == "call" && frame.set->find(syntax["name"].text()) == nullptr &&
           find_rule_function(syntax["name"].text()) == nullptr;
  }

  RuleTerm& call(const Syntax& syntax, Frame& frame, Mode mode) {
    const std::string_view name = syntax["name"].text();
    if (is_operator_call(syntax, frame)) return operation(syntax, frame, mode);
    if (const Definition* definition = frame.set->find(name)) return use(*definition, syntax, frame, mode);
    const RuleFunction& function = *find_rule_function(name);
    const auto items = syntax["arguments"].items();
    if (items.size() < function.least || items.size() > function.most)
      fail(syntax, fmt::format("{} is called as {}", quote(name), function.signature));
    return computed(with_arguments(add(Kind::Function, syntax.text()), items, frame,
                                   mode == Mode::Pattern ? Mode::Condition : mode),
                    name);
  }

  RuleTerm& use(const Definition& definition, const Syntax& syntax, Frame& frame, Mode mode) {
    const auto& parameters = definition.parameters;
    std::vector<const RuleTerm*> arguments(parameters.size());
    size_t next = 0;
    for (const Syntax& each : syntax["arguments"].items()) {
      if (each.kind() == "rest" && each.items().empty()) continue;
      const bool is_named = each.kind() == "binding";
      const size_t at =
          is_named ? std::ranges::find(parameters, each["name"].text()) - parameters.begin() : next++;
      if (at >= parameters.size() || arguments[at] != nullptr || each.kind() == "rest" ||
          each.kind() == "optional")
        fail(each, fmt::format("{} is called as {}", quote(definition.name), definition.signature()));
      arguments[at] = &lower(is_named ? each["value"] : each, frame, mode);
    }
    if (!expanding_.insert(&definition).second)
      fail(syntax["name"], quote(definition.name) + " calls itself");
    const auto outer_call = foreign_call_;
    if (definition.owner != &set_ && !foreign_call_) foreign_call_ = syntax.range();
    RuleTerm& term = expand(definition, arguments, mode);
    term.text = syntax.text();
    foreign_call_ = outer_call;
    expanding_.erase(&definition);
    return term;
  }

  /// Writes a definition out. An argument that is null is one that the call leaves out.
  RuleTerm& expand(const Definition& definition, const std::vector<const RuleTerm*>& arguments, Mode mode) {
    called_.insert(&definition);
    Frame frame = frame_of(*definition.owner, definition.syntax);
    for (size_t at = 0; at < arguments.size(); ++at) {
      const int slot = frame.slots[definition.parameters[at]] = add_variable(definition.parameters[at]);
      rule_->variables[slot].formula = arguments[at];
      if (arguments[at] != nullptr && mode == Mode::Pattern)
        rule_->variables[slot].patterns = {arguments[at]};
    }
    RuleTerm& guarded = guard(definition.syntax, frame, mode);
    // A parameter that has a clause and is not in the pattern is computed from the match.
    for (size_t at = 0; at < arguments.size() && mode == Mode::Pattern; ++at) {
      const std::string_view name = definition.parameters[at];
      if (!frame.bindings.contains(name)) continue;
      const int slot = frame.slots[name];
      bind(name, slot, frame, Mode::Condition);
      if (arguments[at] == nullptr) continue;
      RuleTerm& gives = add(Kind::Gives, arguments[at]->text);
      gives.arguments = {{arguments[at]}, {rule_->variables[slot].formula}};
      guarded.arguments.push_back({&gives});
    }
    require_used(frame);
    return guarded;
  }

  [[noreturn]] void fail_unknown(const Syntax& name, const RuleTerm& term, const Frame& frame) const {
    Suggestion suggestion(term.op);
    for (const std::string& each : Registry::built_in()->names(term.domain)) suggestion.consider(each);
    for (const RuleFunction& each : rule_functions()) suggestion.consider(each.name);
    for (const RuleSet* set = frame.set; set != nullptr; set = set->library) {
      for (const Definition& each : set->definitions) suggestion.consider(each.name);
    }
    fail(name, fmt::format("there is no operator, function or definition {}{}", quote(name.text()),
                           suggestion.question()));
  }

  RuleTerm& operation(const Syntax& syntax, Frame& frame, Mode mode) {
    RuleTerm& term = add(Kind::Operator, syntax.text());
    std::tie(term.domain, term.op) = split_operator(syntax["name"].text());
    const auto history = Registry::built_in()->history(term.domain, term.op);
    if (history.empty() && term.domain.empty()) fail_unknown(syntax["name"], term, frame);
    if (mode == Mode::Condition)
      fail(syntax, "an operator cannot be in a condition or in arithmetic; name the part, as in y = Relu(x)");
    term.newest = history.empty() ? nullptr : history.back();
    int positional = 0;
    for (const Syntax& each : syntax["arguments"].items()) {
      if (each.kind() == "rest") {
        term.has_rest = true;
        if (!each.items().empty()) term.slot = name(each.items().front(), frame, mode).slot;
        if (term.slot < 0 && mode != Mode::Pattern)
          fail(each, "give the ... a name here and in the pattern, as in ...rest");
      } else if (each.kind() == "binding") {
        term.arguments.push_back(named_argument(each, term, history, frame, mode));
      } else {
        const bool is_optional = each.kind() == "optional";
        if (positional < std::ssize(term.arguments))
          fail(each, "an input by position goes before those by name");
        if (!history.empty() &&
            std::ranges::none_of(history, [&](const auto* one) { return one->max_input() > positional; }))
          fail(each, fmt::format("{} has no more than {}; give an attribute by its name", term.op,
                                 count_of(positional, "input")));
        term.arguments.push_back(
            {&lower(is_optional ? each.items().front() : each, frame, mode), "", is_optional});
        ++positional;
      }
    }
    return term;
  }

  RuleTerm::Argument named_argument(const Syntax& syntax, const RuleTerm& term,
                                    const std::vector<const onnx::OpSchema*>& history, Frame& frame,
                                    Mode mode) {
    const std::string_view role = syntax["name"].text();
    const std::vector<std::string> roles = roles_of(history, mode == Mode::Replacement);
    if (!history.empty() &&
        std::ranges::none_of(roles, [&](const auto& each) { return is_role(each, role); })) {
      Suggestion suggestion(role);
      for (const std::string& each : roles) suggestion.consider(each);
      fail(syntax["name"],
           fmt::format("{} has no input or attribute {}{}", term.op, quote(role),
                       suggestion.name().empty() ? fmt::format("; it has {}", fmt::join(roles, ", "))
                                                 : suggestion.question()));
    }
    if (std::ranges::any_of(term.arguments, [&](const auto& each) { return is_role(each.name, role); }))
      fail(syntax["name"], quote(role) + " is given twice");
    const bool was_so =
        std::exchange(wants_dtype_, term.newest != nullptr && is_dtype_attribute(*term.newest, role));
    const RuleTerm& value = lower(syntax["value"], frame, mode);
    wants_dtype_ = was_so;
    return {&value, role, true};
  }

  const RuleSet& set_;
  absl::flat_hash_set<const Definition*>& called_;
  std::unique_ptr<RewriteRule> rule_ = std::make_unique<RewriteRule>();
  absl::flat_hash_set<const Definition*> expanding_;
  std::optional<TextRange> foreign_call_;
  int depth_ = 0;
  /// Whether an attribute that holds a dtype is being lowered, where a name such as `f16` is no variable.
  bool wants_dtype_ = false;
};

}  // namespace

std::optional<int> named_dtype(std::string_view name) {
  for (int dtype = 1; dtype <= TensorProto::DataType_MAX; ++dtype) {
    if (short_dtype(dtype) == name) return dtype;
  }
  return name == "float32" ? TensorProto::FLOAT : name == "float64" ? TensorProto::DOUBLE : parse_dtype(name);
}

std::pair<std::string, std::string> split_operator(std::string_view name) {
  const size_t dot = name.rfind('.');
  return {std::string(canonical_domain(dot == std::string_view::npos ? "" : name.substr(0, dot))),
          std::string(name.substr(dot + 1))};
}

std::unique_ptr<RewriteRule> lower_rule(const RuleSet& set, const Syntax& rule,
                                        absl::flat_hash_set<const Definition*>& called) {
  return RuleLowering(set, called).of_rule(rule);
}

std::unique_ptr<RewriteRule> lower_definition(const Definition& definition,
                                              absl::flat_hash_set<const Definition*>& called) {
  return RuleLowering(*definition.owner, called).of_definition(definition);
}

}  // namespace onnx_lsp
