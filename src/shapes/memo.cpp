#include "onnx_lsp/shapes/memo.h"

#include <atomic>
#include <climits>

namespace onnx_lsp {
namespace {

/// A memo has room for this many entries, and for a few more for each of the model's values.
constexpr size_t least_capacity = 4096;
constexpr size_t capacity_per_value = 4;

constexpr size_t longest_attribute = 512;

template <class Plain>
void append(std::string& key, const Plain& plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof plain);
}

bool is_unknown(const Dim& dim) { return !dim.is_known(); }

/// Gives the facts of a class, with the causes of their unknowns taken in turn from `next_cause`.
template <class NextCause>
Facts with_causes(const FactsClasses::Entry& entry, const NextCause& next_cause) {
  Facts facts = entry.facts;
  facts.cause = next_cause();
  if (!entry.is_whole)
    replace_dims(facts, is_unknown, [&](const Dim&) { return Dim::unknown(next_cause()); });
  return facts;
}

}  // namespace

void Memo::start_run(const Index& index) {
  capacity_ = least_capacity + (capacity_per_value * index.values().size());
  classes_.start_run(capacity_);
  static std::atomic<std::uint64_t> runs = 0;
  run_ = ++runs;
}

void Memo::finish_run() {
  if (std::max(classes_.size(), results_.size()) <= capacity_ / 2) return;
  // A run that used a result met each class that the result names, so none that is kept loses one.
  classes_.forget_unused();
  absl::erase_if(results_, [&](const auto& known) { return known.second.last_run != run_; });
}

bool Memo::add_attribute(const AttributeProto& attribute) {
  // Measuring a message writes its size into it, and other threads may be reading this one: protobuf allows
  // that.
  const size_t size = attribute.ByteSizeLong();
  if (size > longest_attribute) return false;
  append(key_, static_cast<std::uint16_t>(size));
  key_.resize(key_.size() + size);
  std::ignore = attribute.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(key_.data() + key_.size() - size));
  return true;
}

bool Memo::add_causes(const Facts& facts, FactsClass number, std::string& places) {
  const auto add = [&](const Node* cause) {
    const size_t place = std::ranges::find(causes_, cause) - causes_.begin();
    if (place == causes_.size() && place <= CHAR_MAX) causes_.push_back(cause);
    places += static_cast<char>(place);
  };
  add(facts.cause);
  if (!classes_[number].is_whole) {
    for_each_dim(facts, [&](const Dim& dim) {
      if (is_unknown(dim)) add(dim.cause());
    });
  }
  return causes_.size() <= CHAR_MAX;
}

bool Memo::consider(const Node& node, std::span<const Input> inputs, bool is_certain,
                    absl::FunctionRef<std::optional<NodeFacts::Attributes>()> attributes) {
  key_.clear();
  symbols_.clear();
  leasts_.clear();
  causes_.assign({nullptr, &node});
  append(key_, reinterpret_cast<std::uintptr_t>(node.schema));
  append(key_, std::array{node.proto->input_size(), node.proto->output_size(), node.proto->attribute_size(),
                          (is_certain ? 1 : 0) + (node.scope->opsets->empty() ? 2 : 0)});
  for (size_t at = 0; at < inputs.size(); ++at) {
    const auto& [facts, number] = inputs[at];
    const Value* value = node.inputs[at];
    if (facts != nullptr && number == 0) return false;
    append(key_, number);
    append(key_, std::array{node.proto->input(static_cast<int>(at)).empty(),
                            value != nullptr && value->is_constant()});
    if (facts == nullptr) continue;
    if (!add_causes(*facts, number, key_)) return false;
    for (const AtomPtr& symbol : classes_[number].symbols) {
      symbols_.push_back(symbol);
      append(key_, leasts_.emplace_back(symbol->least));
    }
  }
  for (const Value* output : node.outputs) append(key_, output != nullptr);
  bool has_references = false;
  for (const auto& attribute : node.proto->attribute()) {
    if (!add_attribute(attribute)) return false;
    has_references |= !attribute.ref_attr_name().empty();
  }
  if (!has_references) return true;
  const auto resolved = attributes();
  // What a call gives has the function's name for it, and not the node's.
  return resolved && std::ranges::all_of(*resolved, [&](const auto& each) {
           append(key_, each.first.size());
           key_ += each.first;
           return add_attribute(*each.second);
         });
}

bool Memo::recall(absl::FunctionRef<void(size_t, Facts, FactsClass)> take) {
  const auto found = results_.find(key_);
  if (found == results_.end()) return false;
  auto& [classes, causes, last_run, has_condition] = found->second;
  if (has_condition && last_run != run_) return false;
  last_run = run_;
  const char* place = causes.data();
  const auto next_cause = [&] { return causes_[static_cast<unsigned char>(*place++)]; };
  for (size_t position = 0; position < classes.size(); ++position) {
    const FactsClasses::Entry& entry = classes_.restate(classes[position], symbols_);
    take(position, with_causes(entry, next_cause), entry.is_whole ? classes[position] : 0);
  }
  return true;
}

void Memo::remember(const std::vector<Facts>& outputs, bool has_condition) {
  const bool has_raised_a_symbol = !std::ranges::equal(symbols_, leasts_, {}, &Atom::least);
  if (has_raised_a_symbol || results_.size() >= capacity_) return;
  const size_t given_causes = causes_.size();
  const auto is_given = [&](const AtomPtr& symbol) {
    return std::ranges::find(symbols_, symbol) != symbols_.end();
  };
  Results results{.last_run = run_, .has_condition = has_condition};
  for (const Facts& output : outputs) {
    const FactsClass number = results.classes.emplace_back(classify(output));
    if (number == 0 || !std::ranges::all_of(classes_[number].symbols, is_given)) return;
    add_causes(output, number, results.causes);
  }
  if (causes_.size() == given_causes) results_.insert_or_assign(key_, std::move(results));
}

}  // namespace onnx_lsp
