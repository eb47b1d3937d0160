#include "onnx_lsp/ide/search.h"
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_found = 200;
/// A search for the start of a shape finds this many values of each whole shape, and this many in all.
constexpr size_t most_of_one_shape = 50;
constexpr size_t most_by_start = 2000;

/// A shape that is sought.
struct SoughtSizes : std::vector<std::string> {
  /// Whether the shape may go on. VS Code sends only a query's first word, and matches the rest itself.
  bool is_start = false;
};

std::string unspaced(std::string_view text) { return absl::StrReplaceAll(text, {{" ", ""}}); }

std::optional<SoughtSizes> read_shape_query(std::string_view query) {
  if (query.size() < 2 || query.find_first_of("[{(") != 0) return std::nullopt;
  SoughtSizes sizes;
  sizes.emplace_back();
  int depth = 0;
  for (const char each : unspaced(query.substr(1))) {
    depth += (absl::StrContains("[{(", each) ? 1 : 0) - (absl::StrContains("]})", each) ? 1 : 0);
    if (depth < 0) break;
    each == ',' && depth == 0 ? void(sizes.emplace_back()) : sizes.back().push_back(each);
  }
  sizes.is_start = depth >= 0;
  if (sizes.back().empty()) sizes.pop_back();
  return sizes;
}

/// A number matches a formula unless that contradicts what the other numbers say of its symbols.
bool has_shape(const Facts& facts, const SoughtSizes& sizes) {
  if (!facts.shape || facts.shape->size() < sizes.size() ||
      (facts.shape->size() > sizes.size() && !sizes.is_start))
    return false;
  std::map<std::string, Dim> bound;
  std::vector<std::pair<Dim, std::int64_t>> claims;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim& dim = (*facts.shape)[axis];
    if (std::int64_t size = 0; absl::SimpleAtoi(sizes[axis], &size) && dim.is_known()) {
      if (dim.integer() && dim != size) return false;
      claims.emplace_back(dim, size);
      if (dim.is_formula() && dim.symbols().front() == dim) bound[dim.text()] = size;
    } else if (const std::string text = unspaced(dim.text()); sizes.is_start && axis + 1 == sizes.size()
                                                                  ? !text.starts_with(sizes[axis])
                                                                  : text != sizes[axis]) {
      return false;
    }
  }
  return std::ranges::none_of(claims, [&](const auto& claim) {
    const Dim size = claim.first.substitute(
        [&](const Dim& symbol) { return bound.try_emplace(symbol.text(), symbol).first->second; });
    return differ(size, claim.second);
  });
}

/// The operator of a value's producer, with the node's name or its module if that is what holds the query.
std::optional<std::string> producer_match(const Snapshot& snapshot, const Value& value,
                                          std::string_view query, const std::vector<bool>& matching_modules) {
  if (value.producer == nullptr) return std::nullopt;
  const NodeProto& node = *value.producer->proto;
  if (absl::StrContainsIgnoreCase(node.op_type(), query)) return node.op_type();
  if (absl::StrContainsIgnoreCase(node.name(), query)) return node.op_type() + " " + node.name();
  const Module& module = snapshot.modules().of(*value.producer);
  if (!matching_modules[module.id]) return std::nullopt;
  const std::string path = module.path();
  return node.op_type() + " in " +
         (absl::StrContainsIgnoreCase(path, query) ? path : absl::StrReplaceAll(path, {{"/", "."}}));
}

/// Gives the name that a compact view has for a value. It is empty for a literal, and in any other text.
std::string_view short_name(const Snapshot& snapshot, const Value& value) {
  const auto place = snapshot.is_compact() ? snapshot.map().find(value.definition()) : std::nullopt;
  const std::string_view text = place ? snapshot.text().slice(*place) : "";
  return is_identifier(text.substr(0, text.find('.'))) ? text : "";
}

}  // namespace

std::vector<SearchResult> search(const Snapshot& snapshot, std::string_view query) {
  query = absl::StripAsciiWhitespace(query);
  const auto sizes = read_shape_query(query);
  const std::vector<bool> modules = snapshot.modules().matching(query);
  std::vector<SearchResult> found;
  absl::flat_hash_map<std::string, size_t> counts;
  for (const Scope& scope : snapshot.index().scopes()) {
    if (scope.function != nullptr && found.size() < most_found &&
        absl::StrContainsIgnoreCase(scope.path(), query))
      found.push_back(
          {printable(scope.path()), "function", snapshot.locate(Part{scope.function, Role::Name}), true});
  }
  for (const Value& value : snapshot.index().values()) {
    if (found.size() == (sizes && sizes->is_start ? most_by_start : most_found)) break;
    std::string label(value.name);
    if (sizes) {
      if (!has_shape(snapshot.facts(value), *sizes)) continue;
      const std::string shape = dims_text(*snapshot.facts(value).shape);
      if (sizes->is_start && ++counts[shape] > most_of_one_shape) continue;
      // A client shows only the labels that hold the query.
      label += " " +
               (sizes->is_start && unspaced(shape).starts_with(unspaced(query)) ? shape : std::string(query));
    } else if (!absl::StrContainsIgnoreCase(label, query)) {
      const auto reason = producer_match(snapshot, value, query, modules);
      const std::string_view shown = short_name(snapshot, value);
      if (absl::StrContainsIgnoreCase(shown, query)) {
        label = fmt::format("{} ({})", shown, label);
      } else if (reason) {
        label += " = " + *reason;
      } else {
        continue;
      }
    }
    found.push_back({printable(label), describe(snapshot.facts(value)), snapshot.locate(value.definition())});
  }
  return found;
}

std::vector<FlowStep> upstream(const Snapshot& snapshot, const Value& value) {
  std::vector<FlowStep> steps;
  absl::flat_hash_set<const Value*> seen;
  for (const Value* input :
       value.producer != nullptr ? reads(*value.producer) : std::vector<const Value*>()) {
    if (seen.insert(input).second) steps.push_back({input, snapshot.locate(input->definition())});
  }
  return steps;
}

std::vector<FlowStep> downstream(const Snapshot& snapshot, const Value& value) {
  std::vector<FlowStep> steps;
  absl::flat_hash_set<const Node*> seen;
  const auto add = [&](const Node* node, const Part& use) {
    if (node == nullptr || !seen.insert(node).second) return;
    for (const Value* output : node->outputs) {
      if (output != nullptr) steps.push_back({output, snapshot.locate(use)});
    }
  };
  for (const Use& use : value.uses) add(use.node, {use.node->proto, Role::Input, use.input});
  for (const auto& [scope, position] : value.returns)
    add(scope->owner, {scope->proto(), Role::Output, position});
  return steps;
}

}  // namespace onnx_lsp
