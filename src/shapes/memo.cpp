#include "onnx_lsp/shapes/memo.h"
#include <bit>
#include <span>
#include "onnx_lsp/model/index.h"

namespace onnx_lsp {
namespace {

/// A model with no repeats gains nothing, and should not pay much.
constexpr size_t most_remembered = 20'000;
constexpr size_t longest_attribute = 512;

template <class Plain>
void append(std::string& key, const Plain& plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof plain);
}

}  // namespace

FactsClass Memo::classify(const Facts& facts) {
  if (facts.kind != Kind::Tensor || facts.dtype == 0 || !facts.shape || facts.cause != nullptr) return 0;
  size_t hash =
      absl::HashOf(facts.dtype, facts.shape->size(), facts.contents != nullptr, facts.reals != nullptr);
  for (const Dims* dims : {&*facts.shape, facts.contents.get()}) {
    for (const Dim& dim : dims != nullptr ? std::span(*dims) : std::span<const Dim>()) {
      if (!dim.is_known()) return 0;
      hash = absl::HashOf(hash, dim.hash());
    }
  }
  for (const Real& real : facts.reals ? std::span(*facts.reals) : std::span<const Real>()) {
    if (!real.number()) return 0;
    hash = absl::HashOf(hash, std::bit_cast<std::uint64_t>(*real.number()));
  }
  if (const auto known = by_hash_.find(hash); known != by_hash_.end())
    return same_claims(this->facts(known->second), facts) ? known->second : 0;
  if (facts_.size() == most_remembered) return 0;
  facts_.push_back(facts);
  return by_hash_[hash] = facts_.size();
}

std::string_view Memo::key_of(const Node& node, const std::vector<FactsClass>& classes, bool is_certain) {
  if (node.schema == nullptr || !node.bodies.empty()) return {};
  key_.clear();
  append(key_, reinterpret_cast<std::uintptr_t>(node.schema));
  append(key_, std::array{node.proto->input_size(), node.proto->output_size(),
                          (is_certain ? 1 : 0) + (node.scope->opsets->empty() ? 2 : 0)});
  for (size_t at = 0; at < node.inputs.size(); ++at) {
    const Value* input = node.inputs[at];
    if (input != nullptr ? classes[input->id] == 0 || !is_ready(*input, node)
                         : !node.proto->input(static_cast<int>(at)).empty())
      return {};
    append(key_, input != nullptr ? classes[input->id] : 0);
    // libonnx is shown the contents of these alone.
    append(key_, input != nullptr &&
                     (input->initializer != nullptr ||
                      (input->producer != nullptr && input->producer->proto->op_type() == "Constant")));
  }
  for (const Value* output : node.outputs) append(key_, output != nullptr);
  for (const auto& attribute : node.proto->attribute()) {
    // Measuring a message writes its size into it, and other threads may be reading this one: protobuf allows
    // that.
    const size_t size = attribute.ByteSizeLong();
    if (!attribute.ref_attr_name().empty() || size > longest_attribute) return {};
    append(key_, static_cast<std::uint16_t>(size));
    key_.resize(key_.size() + size);
    std::ignore = attribute.SerializeWithCachedSizesToArray(
        reinterpret_cast<std::uint8_t*>(key_.data() + key_.size() - size));
  }
  return key_;
}

const Memo::Results* Memo::find(std::string_view key) const {
  const auto found = results_.find(key);
  return found != results_.end() ? &found->second : nullptr;
}

void Memo::remember(std::string_view key, const std::vector<Facts>& outputs) {
  if (results_.size() == most_remembered) return;
  Results results;
  for (const Facts& output : outputs) {
    if (results.emplace_back(classify(output)) == 0) return;
  }
  results_.try_emplace(key, std::move(results));
}

}  // namespace onnx_lsp
