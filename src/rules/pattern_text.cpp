#include "onnx_lsp/rules/pattern_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_nodes_spelt = 50;
constexpr size_t most_numbers_spelt = 12;

bool is_plain_word(std::string_view word) {
  return std::ranges::all_of(word, [](char each) { return absl::ascii_isprint(each) && each != '"'; });
}

/// Spells numbers or a string, and gives nothing for what a rule cannot say.
std::optional<std::string> literal_text(const Datum& datum) {
  if (datum.kind == Datum::Kind::Word)
    return is_plain_word(datum.word) ? std::optional(fmt::format("\"{}\"", datum.word)) : std::nullopt;
  const auto is_plain = [](const Number& each) {
    return each.real ? !std::isnan(*each.real) : each.whole.integer().value_or(INT64_MIN) != INT64_MIN;
  };
  if (!datum.has_numbers() || datum.numbers.size() > most_numbers_spelt ||
      !std::ranges::all_of(datum.numbers, is_plain))
    return std::nullopt;
  // Several floats are a weight, which differs from one layer to the next.
  if (datum.kind == Datum::Kind::List && !datum.numbers.empty() && datum.numbers.front().real)
    return datum.numbers.size() > 1
               ? std::nullopt
               : literal_text({.kind = Datum::Kind::Scalar, .numbers = datum.numbers, .dtype = datum.dtype});
  return datum.text();
}

class PatternWriter {
 public:
  PatternWriter(Subject& subject, std::vector<const Node*> nodes)
      : subject_(subject), nodes_(std::move(nodes)) {}

  std::string run(const Value& result) {
    const std::string pattern = call(result);
    return clauses_.empty() ? pattern : fmt::format("{} where {}", pattern, fmt::join(clauses_, ", "));
  }

 private:
  std::string operand(const Value* value) {
    if (value == nullptr) return "_";
    const Datum numbers = subject_.numbers_of(subject_.datum_of(value));
    const auto& shape = subject_.constants.facts(value).shape;
    const bool is_small = shape && (numbers.kind == Datum::Kind::List || product(*shape) == 1);
    if (auto literal = is_small ? literal_text(numbers) : std::nullopt) return std::move(*literal);
    const auto is_chosen = [&](const Node* node) { return std::ranges::count(nodes_, node) > 0; };
    const bool is_inner =
        is_chosen(value->producer) && value->scope == nodes_.back()->scope && unfinished_.count(value) == 0;
    if (is_inner && std::ranges::count_if(value->uses, is_chosen, &Use::node) == 1 &&
        value->producer->outputs.size() == 1)
      return call(*value);
    constexpr std::string_view letters = "xyzabcdefgh";
    const size_t count = names_.size();
    const auto [entry, is_new] = names_.try_emplace(
        value, count < letters.size() ? std::string(1, letters[count]) : fmt::format("v{}", count));
    const std::string name = entry->second;
    if (is_new && is_inner) clauses_.push_back(fmt::format("{} = {}", name, call(*value)));
    return name;
  }

  std::string call(const Value& result) {
    const Node& node = *result.producer;
    unfinished_.insert(&result);
    std::vector<std::string> arguments;
    arguments.reserve(node.inputs.size());
    for (const Value* input : node.inputs) arguments.push_back(operand(input));
    const NodeArguments own(subject_, node, nullptr);
    bool has_others = false;
    for (const AttributeProto& each : node.proto->attribute()) {
      const Datum datum = own.find(0, each.name());
      if (own.is_default({each.name(), -1, datum})) continue;
      const auto literal = is_identifier(each.name()) ? literal_text(datum) : std::nullopt;
      if (literal) arguments.push_back(fmt::format("{}={}", each.name(), *literal));
      has_others |= !literal;
    }
    if (has_others) arguments.emplace_back("...");
    unfinished_.erase(&result);
    const std::string_view domain = canonical_domain(node.proto->domain());
    return fmt::format("{}{}{}({}){}", domain, domain.empty() ? "" : ".", node.proto->op_type(),
                       fmt::join(arguments, ", "),
                       result.position > 0 ? fmt::format("[{}]", result.position) : "");
  }

  Subject& subject_;
  const std::vector<const Node*> nodes_;
  absl::flat_hash_map<const Value*, std::string> names_;
  /// The values whose nodes are being spelt, which a model with a cycle would come back to.
  absl::flat_hash_set<const Value*> unfinished_;
  std::vector<std::string> clauses_;
};

bool can_be_spelt(const Node& node) {
  const std::vector<std::string_view> parts = absl::StrSplit(node.proto->domain(), '.', absl::SkipEmpty());
  return is_identifier(node.proto->op_type()) && std::ranges::all_of(parts, is_identifier) &&
         (node.schema != nullptr || !parts.empty());
}

}  // namespace

std::string pattern_text(Subject& subject, std::vector<const Node*> nodes) {
  std::erase_if(nodes, [](const Node* each) {
    return is_op(each, "Constant") || result_of(*each) == nullptr || !can_be_spelt(*each);
  });
  if (nodes.empty() || nodes.size() > most_nodes_spelt) return "";
  std::ranges::sort(nodes, {}, &Node::id);
  const Value& result = *result_of(*nodes.back());
  return PatternWriter(subject, std::move(nodes)).run(result);
}

}  // namespace onnx_lsp
