#include "onnx_lsp/ide/edit/rename.h"
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include "onnx_lsp/ide/navigation.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

struct Symbol {
  TextRange range;
  std::string_view name;
};

/// A dimension with an operator between spaces, a product or a call is a formula. Any other is one name.
void add_written_symbols(const Text& text, std::string_view dimension, std::vector<Symbol>& found) {
  const auto range_of = [&](std::string_view piece) {
    const auto begin = static_cast<TextOffset>(piece.data() - text.str().data());
    return TextRange{begin, static_cast<TextOffset>(begin + piece.size())};
  };
  dimension = absl::StripAsciiWhitespace(dimension);
  const std::string_view name = absl::StripSuffix(absl::StripPrefix(dimension, "\""), "\"");
  if (name.find_first_of("+*/%(") == std::string_view::npos && name.find(" - ") == std::string_view::npos) {
    if (name.find_first_not_of("-0123456789?") != std::string_view::npos && name != "None")
      found.push_back({range_of(dimension), name});
    return;
  }
  for (auto at = name.begin(); at != name.end();) {
    const std::string_view word(at, std::find_if_not(at, name.end(), is_word_character));
    at += std::max<size_t>(word.size(), 1);
    if (is_identifier(word) && (at == name.end() || *at != '(')) found.push_back({range_of(word), word});
  }
}

/// Finds the symbols between the square brackets of a type, in either dialect.
std::vector<Symbol> written_symbols_in(const Text& text, TextRange type) {
  const std::string_view all = text.slice(type);
  std::vector<Symbol> found;
  size_t start = all.find('[');
  if (start == std::string_view::npos) return found;
  bool is_quoted = false;
  for (size_t at = ++start, depth = 0; at < all.size(); ++at) {
    const char c = all[at];
    is_quoted ^= c == '"';
    depth += c == '(' ? 1 : c == ')' && depth > 0 ? -1 : 0;
    if (is_quoted || depth > 0 || (c != ',' && c != ']')) continue;
    add_written_symbols(text, all.substr(start, at - start), found);
    if (c == ']') break;
    start = at + 1;
  }
  return found;
}

bool is_type(const Snapshot& snapshot, const Part& part) {
  return part.role == Role::Type ||
         (part.role == Role::Data && snapshot.index().node_of_attribute(part.owner) != nullptr &&
          static_cast<const AttributeProto*>(part.owner)->has_tp());
}

std::optional<Symbol> symbol_at(const Snapshot& snapshot, TextOffset cursor) {
  for (const Mark* extent : snapshot.map().extents_at(cursor)) {
    if (!is_type(snapshot, extent->part)) continue;
    for (const Symbol& symbol : written_symbols_in(snapshot.text(), extent->range)) {
      if (symbol.range.touches(cursor)) return symbol;
    }
  }
  return std::nullopt;
}

void rename_symbol(const Snapshot& snapshot, std::string_view old, const std::string& name, Editor& editor) {
  if (!is_identifier(name) || is_keyword(name) || name == "None")
    throw Error("a dimension's name is a word, such as batch, and {} is not one", quote(name));
  for (const Mark& extent : snapshot.map().extents()) {
    if (!is_type(snapshot, extent.part)) continue;
    for (const Symbol& symbol : written_symbols_in(snapshot.text(), extent.range)) {
      if (symbol.name == name) throw Error("there is already a dimension {}", quote(name));
      if (symbol.name == old) editor.replace(symbol.range, name);
    }
  }
}

bool encloses(const Scope& outer, const Scope* inner) {
  while (inner != nullptr && inner != &outer) inner = inner->parent();
  return inner != nullptr;
}

void rename_value(const Snapshot& snapshot, const Value& value, const std::string& name, Editor& editor) {
  for (const Scope& scope : snapshot.index().scopes()) {
    if (scope.names.contains(name) && (encloses(scope, value.scope) || encloses(*value.scope, &scope)))
      throw Error("there is already a value {}{}", quote(name),
                  &scope == value.scope ? "" : " in " + quote(scope.name()));
  }
  for (const Mention& mention : mentions_of(snapshot, value))
    editor.replace(mention.range, editor.value(name));
}

void rename_function(const Snapshot& snapshot, const Scope& scope, const std::string& name, Editor& editor) {
  if (!is_identifier(name)) throw Error("a function's name is a word, and {} is not one", quote(name));
  NodeProto call;
  call.set_domain(scope.function->domain());
  call.set_op_type(name);
  call.set_overload(scope.function->overload());
  const auto has_name = [&](const Scope& other) {
    return other.function != nullptr && other.path() == operator_name(call);
  };
  const auto is_call = [&](const Node& node) { return operator_name(*node.proto) == operator_name(call); };
  if (std::ranges::any_of(snapshot.index().scopes(), has_name) ||
      std::ranges::any_of(snapshot.index().nodes(), is_call) ||
      snapshot.registry().find(call.domain(), name, INT_MAX).schema != nullptr) {
    throw Error("there is already a function or an operator {}", quote(operator_name(call)));
  }
  editor.replace({scope.function, Role::Name},
                 snapshot.dialect() == Format::Text ? text_name(name) : editor.operator_of(call));
  for (const Node* caller : scope.callers)
    editor.replace({caller->proto, Role::Operator}, editor.operator_of(call));
}

}  // namespace

std::optional<Renamable> find_renamable(const Snapshot& snapshot, TextOffset cursor) {
  if (const Value* value = snapshot.value_at(cursor))
    return Renamable{snapshot.map().token_at(cursor)->range, std::string(value->name)};
  if (const Scope* function = function_at(snapshot, cursor))
    return Renamable{snapshot.map().token_at(cursor)->range, function->name()};
  const auto symbol = symbol_at(snapshot, cursor);
  return symbol ? std::optional(Renamable{symbol->range, std::string(symbol->name)}) : std::nullopt;
}

Edits rename(const Snapshot& snapshot, TextOffset cursor, std::string name) {
  Editor editor(snapshot);
  const auto old = find_renamable(snapshot, cursor);
  if (!old) throw Error("only a value, a function or a dimension can be renamed");
  // A client that does not ask for the name first offers the token, quotes and all.
  if (std::string_view bare = absl::StripPrefix(name, "%");
      absl::ConsumePrefix(&bare, "\"") && absl::ConsumeSuffix(&bare, "\""))
    name = std::string(bare);
  if (name == old->name) return {};
  if (name.empty()) throw Error("a name cannot be empty");
  if (snapshot.dialect() == Format::Display &&
      (name.find('"') != std::string::npos || printable(name) != name))
    throw Error("this dialect cannot spell the name {}", quote(name));
  if (snapshot.model().unparsed_words.contains(old->name))
    throw Error("a line that uses {} has a syntax error; mend it first", quote(old->name));
  if (const Value* value = snapshot.value_at(cursor)) {
    rename_value(snapshot, *value, name, editor);
  } else if (const Scope* function = function_at(snapshot, cursor)) {
    rename_function(snapshot, *function, name, editor);
  } else {
    rename_symbol(snapshot, old->name, name, editor);
  }
  return editor.finish();
}

}  // namespace onnx_lsp
