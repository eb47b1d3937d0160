#include "onnx_lsp/report/diff.h"
#include <absl/strings/str_split.h>
#include "onnx_lsp/analysis/correspondence.h"
#include "onnx_lsp/analysis/statistics.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Change = Difference::Change;
using Entries = std::map<std::string, std::string>;
using NameViews = absl::flat_hash_set<std::string_view>;

constexpr size_t longest_compared_excerpt = 120;
/// A list with more elements than this is compared element by element, and is not spelt out.
constexpr int longest_spelt_list = 12;

std::string arrow(std::string_view before, std::string_view after) {
  return fmt::format("{} → {}", before, after);
}
std::string compared_tensor_type(const TensorProto& tensor) {
  return fmt::format("{} [{}]", dtype_name(tensor.data_type()), fmt::join(tensor.dims(), ", "));
}
std::string node_subject(const Node& node) {
  return fmt::format("{} ({})", node.label(), printable(operator_name(*node.proto)));
}

std::string excerpt(const std::string& text) { return printable(shortened(text, longest_compared_excerpt)); }

/// Spells a change to a text. If the two start alike for long, both are shown from just before they part.
std::string changed_part(const std::string& before, const std::string& after) {
  constexpr size_t context = 20;
  const size_t shared = std::ranges::mismatch(before, after).in1 - before.begin();
  size_t start = shared + context > longest_compared_excerpt ? shared - context : 0;
  while (start > 0 && is_utf8_continuation(before[start])) --start;
  const std::string cut = start > 0 ? "…" : "";
  return arrow(cut + excerpt(before.substr(start)), cut + excerpt(after.substr(start)));
}

Entries opset_entries(const Opsets& opsets) {
  Entries entries;
  for (const auto& opset : opsets)
    entries["opset " + quote(canonical_domain(opset.domain()))] = std::to_string(opset.version());
  return entries;
}

Entries header_entries(const onnx::ModelProto& model) {
  Entries entries = opset_entries(model.opset_import());
  entries.insert({{"ir_version", std::to_string(model.ir_version())},
                  {"producer_name", quote(model.producer_name())},
                  {"producer_version", quote(model.producer_version())},
                  {"domain", quote(model.domain())},
                  {"model_version", std::to_string(model.model_version())}});
  for (const auto& entry : model.metadata_props())
    entries["metadata " + quote(entry.key())] = text_string(entry.value());
  return entries;
}

class ModelComparison {
 public:
  /// How far the elements of tensors are read.
  enum class Reading : std::uint8_t { None, UntilOneDiffers, All };

  ModelComparison(const Snapshot& before, const Snapshot& after, const DiffSettings& settings,
                  Reading reading)
      : before_(before),
        after_(after),
        settings_(settings),
        reading_(reading),
        alignment_(before.index(), after.index()),
        old_weights_(before.model()),
        new_weights_(after.model()) {}

  std::vector<Difference> run() {
    for (const Snapshot* snapshot : {&before_, &after_}) {
      for (const Diagnostic& each : snapshot->diagnostics()) {
        if (each.part.role == Role::Type) faulty_.insert(each.part.owner);
      }
    }
    entries("model", header_entries(before_.model().proto()), header_entries(after_.model().proto()));
    for (const Scope& old : before_.index().scopes()) {
      const Scope* scope = alignment_.of(old);
      scope_ = scope != nullptr ? scope->path() : "";
      if (scope != nullptr) compare(old, *scope);
      if (scope == nullptr && old.function != nullptr) add(Change::Removed, "function", quote(old.path()));
    }
    scope_.clear();
    for (const Scope& scope : after_.index().scopes()) {
      if (scope.function != nullptr && alignment_.of(scope) == nullptr)
        add(Change::Added, "function", quote(scope.path()));
    }
    return std::move(found_);
  }

 private:
  Difference& add(Change change, std::string_view kind, std::string subject, std::string detail = "") {
    return found_.emplace_back(Difference{change, kind, scope_, std::move(subject), std::move(detail)});
  }

  void entries(std::string_view kind, const Entries& before, const Entries& after) {
    for (const auto& [key, value] : before) {
      const auto now = after.find(key);
      if (now == after.end()) add(Change::Removed, kind, key, excerpt(value));
      if (now != after.end() && now->second != value)
        add(Change::Changed, kind, key, changed_part(value, now->second));
    }
    for (const auto& [key, value] : after) {
      if (!before.contains(key)) add(Change::Added, kind, key, excerpt(value));
    }
  }

  /// Whether the value is reported as an initializer, as a weight in a Constant node is too.
  static bool is_weight(const Value& value) {
    return value.origin == Origin::Initializer ||
           (is_weight_in_node(value) && stored_tensor(value) != nullptr);
  }

  /// The value of the same name in the other model, if one of the two is an initializer and the other is the
  /// result of a Constant node.
  [[nodiscard]] const Value* stored_otherwise(const Value& value) const {
    const Scope* other = alignment_.of(*value.scope);
    if (other == nullptr || alignment_.of(value) != nullptr || stored_tensor(value) == nullptr)
      return nullptr;
    const auto named = other->names.find(value.name);
    const bool is_found = named != other->names.end() && alignment_.of(*named->second) == nullptr &&
                          named->second->origin != value.origin && named->second->origin != Origin::Input &&
                          value.origin != Origin::Input && stored_tensor(*named->second) != nullptr;
    return is_found ? named->second : nullptr;
  }

  [[nodiscard]] const Value* partner_of(const Value& value) const {
    const Value* partner = alignment_.of(value);
    return partner != nullptr ? partner : stored_otherwise(value);
  }

  /// The partner of a value that is stored, unless the other model computes what it uses in its place.
  [[nodiscard]] const Value* stored_partner_of(const Value& value) const {
    const Value* partner = partner_of(value);
    const bool are_stored =
        partner != nullptr && stored_tensor(value) != nullptr && stored_tensor(*partner) != nullptr;
    return are_stored || !alignment_.is_replaced(value) ? partner : nullptr;
  }

  /// Whether the node is a Constant whose changes are reported as those of a weight.
  [[nodiscard]] bool stands_for_weight(const Node& node) const {
    const Value* result = node.outputs.size() == 1 ? node.outputs.front() : nullptr;
    if (result == nullptr || stored_tensor(*result) == nullptr) return false;
    const Value* partner = stored_partner_of(*result);
    return partner == nullptr
               ? is_weight(*result)
               : stored_tensor(*partner) != nullptr && (is_weight(*result) || is_weight(*partner));
  }

  void compare(const Scope& old, const Scope& scope) {
    interface(old, scope);
    for (const Value* value : side_by_side(old.values, scope.values)) {
      const bool is_old = value->scope == &old;
      const Value* partner = stored_partner_of(*value);
      if (!is_old && partner != nullptr &&
          (value->producer == nullptr || stands_for_weight(*value->producer)))
        initializers(*partner, *value);
      if (partner == nullptr && is_weight(*value))
        add(is_old ? Change::Removed : Change::Added, "initializer", quote(value->name),
            describe((is_old ? before_ : after_).facts(*value)));
    }
    for (const Node* node : side_by_side(old.nodes, scope.nodes)) {
      if (stands_for_weight(*node)) continue;
      const bool is_old = node->scope == &old;
      const Node* partner = alignment_.of(*node);
      if (partner == nullptr) add(is_old ? Change::Removed : Change::Added, "node", node_subject(*node));
      if (partner != nullptr && !is_old) compare(*partner, *node);
    }
    declarations(scope);
  }

  /// Merges the nodes or the values of two scopes, so that each new one follows what it replaces.
  template <class Item>
  [[nodiscard]] std::vector<const Item*> side_by_side(std::vector<const Item*> old,
                                                      const std::vector<const Item*>& now) const {
    old.insert(old.end(), now.begin(), now.end());
    std::ranges::stable_sort(old, {}, [&](const Item* each) { return alignment_.place_of(*each); });
    return old;
  }

  [[nodiscard]] bool are_partners(const Value* old, const Value* value) const {
    return old == nullptr || value == nullptr ? old == value : partner_of(*old) == value;
  }

  static std::string rewired(const Value* was, const Value* now) {
    const auto name = [](const Value* value) { return value != nullptr ? quote(value->name) : "none"; };
    return name(was) == name(now) ? name(now) + " is produced differently" : arrow(name(was), name(now));
  }

  static Entries signature(const Repeated<onnx::ValueInfoProto>& values) {
    Entries found;
    for (const auto& each : values) found[quote(each.name())] = text_type(each.type());
    return found;
  }

  /// The main graph's values are known outside by their names, and any other's by their positions.
  void interface(const Scope& old, const Scope& scope) {
    if (&scope == &after_.index().main()) {
      main_values("input", old.graph->input(), scope.graph->input());
      main_values("output", old.graph->output(), scope.graph->output());
      for (const Value* output : scope.outputs) {
        const Value* named = output != nullptr ? old.find(output->name) : nullptr;
        if (named != nullptr && named->is_output && !are_partners(named, output))
          add(Change::Changed, "output", quote(output->name), "another node produces it");
      }
      return;
    }
    if (old.inputs.size() != scope.inputs.size())
      add(Change::Changed, "input", "count",
          arrow(std::to_string(old.inputs.size()), std::to_string(scope.inputs.size())));
    for (size_t at = 0; at < std::max(old.outputs.size(), scope.outputs.size()); ++at) {
      const Value* was = value_at(old.outputs, at);
      const Value* now = value_at(scope.outputs, at);
      if (!are_partners(was, now)) add(Change::Changed, "output", std::to_string(at), rewired(was, now));
    }
    if (scope.function == nullptr) return;
    entries("function", opset_entries(*old.opsets), opset_entries(*scope.opsets));
    const auto parameters = [](const Scope& each) {
      Entries found;
      for (const auto& name : each.function->attribute()) found["attribute " + quote(name)];
      return found;
    };
    entries("function", parameters(old), parameters(scope));
    attributes("function", "default", old.function->attribute_proto(), scope.function->attribute_proto());
  }

  void main_values(std::string_view kind, const Repeated<onnx::ValueInfoProto>& before,
                   const Repeated<onnx::ValueInfoProto>& after) {
    const size_t known = found_.size();
    entries(kind, signature(before), signature(after));
    if (found_.size() == known &&
        !std::ranges::equal(before, after, {}, &onnx::ValueInfoProto::name, &onnx::ValueInfoProto::name))
      add(Change::Changed, kind, "order");
  }

  void initializers(const Value& old, const Value& value) {
    const std::string subject = quote(value.name);
    if (stored_tensor(old) != nullptr && stored_tensor(value) != nullptr) {
      tensors("initializer", subject, "", *stored_tensor(old), *stored_tensor(value));
    } else if (old.sparse_initializer != nullptr && value.sparse_initializer != nullptr) {
      sparse("initializer", subject, "", *old.sparse_initializer, *value.sparse_initializer);
    } else if (old.initializer != nullptr || value.initializer != nullptr ||
               old.sparse_initializer != nullptr || value.sparse_initializer != nullptr) {
      add(value.initializer != nullptr ? Change::Added : Change::Removed, "initializer", subject);
    }
  }

  void sparse(std::string_view kind, const std::string& subject, const std::string& part,
              const onnx::SparseTensorProto& old, const onnx::SparseTensorProto& tensor) {
    if (!std::ranges::equal(old.dims(), tensor.dims()))
      add(Change::Changed, kind, subject, part + "another shape");
    tensors(kind, subject, part + "values: ", old.values(), tensor.values());
    tensors(kind, subject, part + "indices: ", old.indices(), tensor.indices());
  }

  /// The tensors differ in their dtypes, which is still worth saying if their data cannot be read.
  void add_largest(Difference& difference, const TensorProto& old, const TensorProto& tensor) {
    try {
      difference.largest = distance(old_weights_, old, new_weights_, tensor).largest;
      difference.detail += fmt::format(", largest absolute difference {:.6g}", *difference.largest);
    } catch (const Error& error) {
      difference.detail += fmt::format("; the elements were not compared, since {}", error.what());
    }
  }

  [[nodiscard]] bool is_tolerated(double largest) const {
    return settings_.tolerance > 0 && largest <= settings_.tolerance;
  }

  static bool is_omitted(const TensorProto& tensor) {
    return find_reference(tensor).value_or(Reference()).storage == Storage::Omitted;
  }

  void tensors(std::string_view kind, const std::string& subject, const std::string& part,
               const TensorProto& old, const TensorProto& tensor) {
    const bool has_data = reading_ != Reading::None &&
                          has_data_to_compare(old, settings_.reads_external_data) &&
                          has_data_to_compare(tensor, settings_.reads_external_data);
    if (compared_tensor_type(old) != compared_tensor_type(tensor)) {
      Difference& added = add(Change::Changed, kind, subject,
                              part + arrow(compared_tensor_type(old), compared_tensor_type(tensor)));
      if (has_data && are_comparable(old, tensor)) add_largest(added, old, tensor);
      return;
    }
    if (!has_data) return;
    const Distance found = distance(old_weights_, old, new_weights_, tensor);
    if (found.differing == 0 || (is_float(tensor.data_type()) && is_tolerated(found.largest))) return;
    if (reading_ == Reading::UntilOneDiffers) reading_ = Reading::None;
    const auto was = display_elements(old);
    const auto now = display_elements(tensor);
    const bool has_numbers = bit_width(tensor.data_type()) != 0;
    Difference& added =
        add(Change::Changed, kind, subject,
            part +
                (was && now ? arrow(excerpt(*was), excerpt(*now))
                            : fmt::format("{} of {} elements differ", found.differing,
                                          element_count(tensor).value_or(0))) +
                (has_numbers ? fmt::format(", largest absolute difference {:.6g}", found.largest) : ""));
    if (has_numbers) added.largest = found.largest;
  }

  void attributes(std::string_view kind, const std::string& subject, const Repeated<AttributeProto>& before,
                  const Repeated<AttributeProto>& after,
                  const std::function<bool(const AttributeProto&)>& goes_without_saying = {}) {
    // A node's graphs are compared as scopes, and a function's defaults are not.
    const auto spelt = [&](const AttributeProto* each) {
      if (each != nullptr && kind == "function") return text_attribute(*each);
      return each == nullptr ? "none"
             : element_of(each->type()) == AttributeProto::GRAPH
                 ? count_of(each->has_g() ? 1 : each->graphs_size(), "graph")
                 : short_attribute_repr(*each);
    };
    const auto compare = [&](const std::string& name) {
      const AttributeProto* old = find_attribute(before, name);
      const AttributeProto* now = find_attribute(after, name);
      if ((old == nullptr || now == nullptr) && goes_without_saying &&
          goes_without_saying(old != nullptr ? *old : *now))
        return;
      const std::string part = printable(name) + ": ";
      const bool are_alike = old != nullptr && now != nullptr && old->type() == now->type() &&
                             old->ref_attr_name() == now->ref_attr_name();
      if (old != nullptr && now != nullptr && is_long_list(*old) && is_omitted(now->t()))
        return tensors(kind, subject, part, omitted_list(*old), now->t());
      if (old != nullptr && now != nullptr && is_long_list(*now) && is_omitted(old->t()))
        return tensors(kind, subject, part, old->t(), omitted_list(*now));
      if (are_alike && now->has_t()) return tensors(kind, subject, part, old->t(), now->t());
      if (are_alike && now->has_sparse_tensor())
        return sparse(kind, subject, part, old->sparse_tensor(), now->sparse_tensor());
      if (are_alike && !now->tensors().empty() && now->tensors_size() == old->tensors_size()) {
        for (int at = 0; at < now->tensors_size(); ++at)
          tensors(kind, subject, part, old->tensors(at), now->tensors(at));
      } else if (are_alike && std::max(list_length(*old), list_length(*now)) > longest_spelt_list) {
        const auto change = compare_lists(*old, *now);
        if (change &&
            (now->type() != AttributeProto::FLOATS || !change->second || !is_tolerated(*change->second)))
          add(Change::Changed, kind, subject, part + change->first).largest = change->second;
      } else if (spelt(old) != spelt(now)) {
        add(Change::Changed, kind, subject, part + changed_part(spelt(old), spelt(now)));
      }
    };
    for (const auto& each : before) compare(each.name());
    for (const auto& each : after) {
      if (find_attribute(before, each.name()) == nullptr) compare(each.name());
    }
  }

  void compare(const Node& old, const Node& node) {
    const std::string subject = node_subject(node);
    const auto operator_of = [](const Node& each) {
      return operator_name(canonical_domain(each.proto->domain()), each.proto->op_type(),
                           each.proto->overload());
    };
    if (node.callee != nullptr ? alignment_.of(*node.callee) != old.callee || old.callee == nullptr
                               : operator_of(old) != operator_of(node))
      add(Change::Changed, "node", subject, arrow(printable(operator_of(old)), printable(operator_of(node))));
    for (size_t at = 0; at < std::max(old.inputs.size(), node.inputs.size()); ++at) {
      const Value* was = value_at(old.inputs, at);
      const Value* now = value_at(node.inputs, at);
      if (!are_partners(was, now))
        add(Change::Changed, "node", subject, fmt::format("input {}: {}", at, rewired(was, now)));
    }
    const auto results = [](const Node& each) {
      return count_of(each.outputs.size() - std::ranges::count(each.outputs, nullptr), "output");
    };
    if (results(old) != results(node))
      add(Change::Changed, "node", subject, arrow(results(old), results(node)));
    for (size_t at = 0; at < std::max(old.outputs.size(), node.outputs.size()); ++at) {
      const Value* was = value_at(old.outputs, at);
      const Value* now = value_at(node.outputs, at);
      const auto named = [](const Value* each) { return each != nullptr ? quote(each->name) : "none"; };
      // Where as many outputs are taken as before, they may still be others.
      if (was != nullptr && now != nullptr ? !are_partners(was, now)
                                           : was != now && results(old) == results(node))
        add(Change::Changed, "node", subject,
            fmt::format("output {}: {}", at, arrow(named(was), named(now))));
    }
    attributes(
        "node", subject, old.proto->attribute(), node.proto->attribute(),
        [&](const AttributeProto& each) { return is_redundant(old, each) && is_redundant(node, each); });
  }

  /// Placeholders such as `unk__7` are renumbered too, so only a name that has an input's symbol counts.
  static std::string declared(const NameViews& symbols, const Value& value) {
    if (value.declarations.empty() || !value.declarations.front()->has_type()) return "none";
    return describe(facts_of(value.declarations.front()->type(), [&](const std::string& name) {
      const auto is_symbol = [&](std::string_view word) { return symbols.contains(word); };
      const std::vector<std::string_view> words = absl::StrSplit(name, absl::ByAnyChar(" +-*/%(),"));
      const bool counts =
          !name.starts_with("unk__") && (is_symbol(name) || std::ranges::any_of(words, is_symbol));
      return counts ? Dim::symbol(name) : Dim();
    }));
  }

  [[nodiscard]] bool is_misdeclared(const Value& value) const {
    return !value.declarations.empty() && faulty_.contains(value.declarations.front());
  }

  /// One changed input changes the declarations of all that follows it, so only the first few are named.
  void declarations(const Scope& scope) {
    constexpr size_t most_named = 3;
    size_t count = 0;
    for (const Value* value : scope.values) {
      const Value* old = alignment_.of(*value);
      const bool is_interface =
          &scope == &after_.index().main() && (value->is_output || value->origin == Origin::Input);
      if (old == nullptr || is_interface) continue;
      const std::string was = declared(old_symbols_, *old);
      const std::string now = declared(new_symbols_, *value);
      // A declaration that only one has is no difference if it is right.
      if (was == now ||
          ((was == "none" || now == "none") && !is_misdeclared(*old) && !is_misdeclared(*value)))
        continue;
      if (++count <= most_named) add(Change::Changed, "value", quote(value->name), changed_part(was, now));
    }
    if (count > most_named)
      add(Change::Changed, "value", "types",
          fmt::format("{} more are declared differently", count - most_named));
  }

  const Snapshot& before_;
  const Snapshot& after_;
  const DiffSettings settings_;
  Reading reading_;
  const Correspondence alignment_;
  WeightReader old_weights_;
  WeightReader new_weights_;
  const NameViews old_symbols_{before_.inference().symbols.begin(), before_.inference().symbols.end()};
  const NameViews new_symbols_{after_.inference().symbols.begin(), after_.inference().symbols.end()};
  /// The declarations that contradict what is inferred.
  absl::flat_hash_set<const void*> faulty_;
  std::string scope_;
  std::vector<Difference> found_;
};

}  // namespace

bool has_data_to_compare(const TensorProto& tensor, bool reads_external_data) {
  const auto reference = find_reference(tensor);
  return !reference || (reference->storage != Storage::Omitted &&
                        (reads_external_data || reference->storage != Storage::External));
}

std::vector<Difference> diff(const Snapshot& before, const Snapshot& after, const DiffSettings& settings) {
  return ModelComparison(before, after, settings, ModelComparison::Reading::All).run();
}

bool differ_at_most_in_metadata(const Snapshot& before, const Snapshot& after, const DiffSettings& settings) {
  using enum ModelComparison::Reading;
  return std::ranges::all_of(std::array{None, UntilOneDiffers}, [&](ModelComparison::Reading reading) {
    return std::ranges::all_of(ModelComparison(before, after, settings, reading).run(), is_of_metadata);
  });
}

}  // namespace onnx_lsp
