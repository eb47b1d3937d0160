// Makes up the elements of an input, so that they fit the way that the model uses it.

#include <absl/strings/match.h>

#include <random>
#include <set>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/inputs/inputs.h"

namespace onnx_lsp {
namespace {

/// The uses of an input are followed through no more values than this.
constexpr size_t most_followed_uses = 256;
/// A Loop whose count is an input is run this often.
constexpr std::int64_t usual_trips = 3;
constexpr std::int64_t pixel_levels = 256;
/// Large positions and counts start here. Float16 holds every integer only up to 2,048.
constexpr std::int64_t large_integer = 4001;
constexpr std::int64_t small_integer = 9;
/// Large floats are this many times as large as usual, and small ones this many times as small.
constexpr double scale_step = 100;
/// The first of some large floats is this, as a few features of a transformer are far above the rest.
constexpr double outlier = 1000;

/// What the uses of an input ask of its integers.
struct InputNeeds {
  /// Each element must be below this, since it is an index.
  std::optional<std::int64_t> limit;
  /// Each element must be this number, for the reason beside it.
  std::optional<std::pair<std::int64_t, std::string_view>> exact;
};

class NeedFinder {
 public:
  NeedFinder(const Snapshot& snapshot, const Bindings& sizes) : snapshot_(snapshot), sizes_(sizes) {}

  InputNeeds run(const Value& input) {
    std::vector<const Value*> reached{&input};
    for (size_t at = 0; at < std::min(reached.size(), most_followed_uses); ++at) {
      for (const auto& [node, position] : reached[at]->uses) {
        if (node->schema != nullptr) consider(*node, position);
        const Value* next = node->callee != nullptr && std::cmp_less(position, node->callee->inputs.size())
                                ? node->callee->inputs[position]
                            : passes_on(*node, position) ? node->outputs.front()
                                                         : nullptr;
        if (next != nullptr && std::ranges::count(reached, next) == 0) reached.push_back(next);
      }
    }
    return needs_;
  }

 private:
  static bool passes_on(const Node& node, int position) {
    const std::string& op = node.proto->op_type();
    if (node.record == nullptr || node.outputs.empty() || op == "Shape") return false;
    return op == "Concat" || (op == "Where" && position > 0) ||
           (position == 0 && (op == "Cast" || node.record->family == Family::Movement));
  }

  [[nodiscard]] std::optional<std::int64_t> size(const Node& node, size_t input, std::int64_t axis) const {
    return size_at(
        size_on(NodeShapes(node, snapshot_.inference().facts).input(input), static_cast<int>(axis)), sizes_);
  }

  void limit_to(std::optional<std::int64_t> rows) {
    if (rows) needs_.limit = std::min(needs_.limit.value_or(*rows), *rows);
  }

  /// Gives the length of a GroupQueryAttention's keys, with its past.
  [[nodiscard]] std::int64_t total_length(const Node& node) const {
    enum : std::uint8_t { Query, PastKey = 3, Total = 6 };
    const auto& given = node.inputs.size() > Total && node.inputs[Total] != nullptr
                            ? snapshot_.facts(*node.inputs[Total]).contents
                            : nullptr;
    const auto known = given && given->size() == 1 ? size_at(given->front(), sizes_) : std::nullopt;
    return known.value_or(size(node, Query, 1).value_or(1) + size(node, PastKey, 2).value_or(0));
  }

  void consider(const Node& node, int position) {
    const auto& parameters = node.schema->inputs();
    const std::string_view role =
        std::cmp_less(position, parameters.size()) ? std::string_view(parameters[position].GetName()) : "";
    const std::string& op = node.proto->op_type();
    const auto rows_of = [&](std::string_view table) {
      return size(node,
                  std::ranges::find(parameters, table, &onnx::OpSchema::FormalParameter::GetName) -
                      parameters.begin(),
                  0);
    };
    const NodeShapes shapes(node, snapshot_.inference().facts);
    if (role == "indices" && op == "OneHot") {
      limit_to(size_at(
          size_on(shapes.output(), static_cast<int>(shapes.integer("axis", -1).integer().value_or(-1))),
          sizes_));
    } else if (role == "indices" && op.ends_with("ND")) {
      for (std::int64_t axis = 0; axis < std::min(size(node, 1, -1).value_or(1), max_rank); ++axis)
        limit_to(size(node, 0, axis + shapes.integer("batch_dims", 0).integer().value_or(0)));
    } else if (role == "indices") {
      limit_to(size(node, 0, shapes.integer("axis", shapes.integer("gather_axis", 0)).integer().value_or(0)));
    }
    if (role == "input_ids") limit_to(rows_of("word_embedding"));
    if (role == "segment_ids") limit_to(rows_of("segment_embedding"));
    if (role == "position_ids")
      limit_to(rows_of(op == "EmbedLayerNormalization" ? "position_embedding" : "cos_cache"));
    if (role == "labels" || role == "target") limit_to(size(node, 0, 1));
    if (role == "seqlens_k") needs_.exact = {total_length(node) - 1, "the total length less one"};
    if (role == "total_sequence_length") needs_.exact = {total_length(node), "the total length"};
    if (role == "sequence_lens" && op != "ReverseSequence")
      needs_.exact = {size(node, 0, shapes.integer("layout", 0) == 1 ? 1 : 0).value_or(1),
                      "the length of the sequence"};
    if (role == "max_length")
      needs_.exact = {size(node, 0, 1).value_or(1) + usual_trips, "a few tokens more than the prompt"};
    if (op == "Loop" && position == 0) needs_.exact = {usual_trips, "a Loop's count"};
  }

  const Snapshot& snapshot_;
  const Bindings& sizes_;
  InputNeeds needs_;
};

/// Whether a size or an amount of work may depend on the elements of an input. Only tame ones are safe there.
bool may_decide_a_size(const Snapshot& snapshot, const Value& input) {
  static const std::set<std::string_view> roles{
      "K",       "M",      "axes",  "axis", "delta", "depth", "limit", "pads", "output_shape",
      "repeats", "scales", "shape", "size", "sizes", "split", "start", "steps"};
  absl::flat_hash_set<const Value*> seen{&input};
  for (std::vector<const Value*> pending{&input}; !pending.empty();) {
    const Value& value = *pending.back();
    pending.pop_back();
    for (const auto& [node, position] : value.uses) {
      const std::string& op = node->proto->op_type();
      if (op == "Shape" || op == "Size") continue;
      const bool is_plain = node->schema != nullptr && node->schema->domain().empty() && node->bodies.empty();
      // A position is an index, and any other integer may tell an operator such as a search how much to do.
      if (!is_plain && !is_float(snapshot.facts(value).dtype) && !absl::StrContains(input.name, "position"))
        return true;
      if (is_plain &&
          (op == "ConstantOfShape" || (std::cmp_less(position, node->schema->inputs().size()) &&
                                       roles.contains(node->schema->inputs()[position].GetName()))))
        return true;
      for (const Value* next : node->outputs) {
        if (next != nullptr && seen.insert(next).second) pending.push_back(next);
      }
    }
  }
  return false;
}

/// The engine's own numbers are the same in every standard library, and those of its distributions are not.
std::mt19937_64 engine_for(const Value& input, std::uint64_t seed) {
  std::seed_seq seeds{seed, seed >> 32, static_cast<std::uint64_t>(input.position)};
  return std::mt19937_64(seeds);
}

/// Fills one tensor. Each public method says what it has filled it with.
class Filler {
 public:
  Filler(const Value& input, std::uint64_t seed, Spread spread, TensorProto& tensor)
      : tensor_(tensor),
        spread_(spread),
        count_(TensorView::of(tensor).count()),
        row_length_(tensor.dims().empty() ? 1 : *tensor.dims().rbegin()),
        random_(engine_for(input, seed)) {}

  std::string strings() {
    const std::array<const char*, 4> words{"a", "B", "the cat", "7"};
    for (std::int64_t at = 0; at < count_; ++at)
      tensor_.add_string_data(words[spread_ == Spread::Tame ? 0 : random_() % words.size()]);
    return spread_ == Spread::Tame ? "the word 'a'" : "a few words";
  }

  /// Each row keeps over half of its length, and the rows differ in how much they lose and on which side.
  std::string mask() {
    if (spread_ == Spread::Tame || row_length_ < 3)
      return fill(tensor_.data_type() == TensorProto::BOOL ? "true" : "ones", [](std::int64_t) { return 1; });
    const std::int64_t first_on_left = spread_ == Spread::Signed || spread_ == Spread::Large ? 0 : 1;
    return fill("ones, padded on either side", [&](std::int64_t at) {
      const std::int64_t row = at / row_length_;
      const std::int64_t column = at % row_length_;
      return (row % 2 == first_on_left ? column : row_length_ - 1 - column) >=
             (row + 1) % ((row_length_ + 1) / 2);
    });
  }

  /// One boolean chooses a branch, so it is false at some spreads and true at others.
  std::string booleans() {
    if (spread_ == Spread::Tame) return mask();
    return fill("true and false", [&](std::int64_t) {
      return count_ > 1 ? random_() % 2 == 0 : spread_ == Spread::Large || spread_ == Spread::Zero;
    });
  }

  std::string floats() {
    if (spread_ == Spread::Tame)
      return fill("random numbers from 0 to 1", [&](std::int64_t) { return fraction(); });
    if (spread_ == Spread::Zero) return fill("zeros", [](std::int64_t) { return 0; });
    const double scale = spread_ == Spread::Large   ? scale_step
                         : spread_ == Spread::Small ? 1 / scale_step
                                                    : 1;
    // This sum is shaped like a bell, with a mean of 0 and a deviation of 1.
    return fill(fmt::format("random numbers with a deviation of {:g}", scale), [&](std::int64_t at) {
      return spread_ == Spread::Large && at == 0 ? outlier
                                                 : scale * (2 * (fraction() + fraction() + fraction()) - 3);
    });
  }

  std::string integers(const InputNeeds& needs, bool are_positions) {
    if (needs.exact)
      return fill(fmt::format("{}, which is {}", needs.exact->first, needs.exact->second),
                  [&](std::int64_t) { return needs.exact->first; });
    const int dtype = tensor_.data_type();
    const std::int64_t largest = INT64_C(1)
                                 << std::min(bit_width(dtype) - (dtype == TensorProto::UINT8 ? 0 : 1), 62);
    const std::int64_t limit = std::clamp<std::int64_t>(needs.limit.value_or(largest), 1, largest);
    const std::int64_t first =
        spread_ == Spread::Large ? std::clamp<std::int64_t>(limit - row_length_, 0, large_integer) : 0;
    if (are_positions)
      return fill(fmt::format("positions from {}", first),
                  [&](std::int64_t at) { return (first + (at % row_length_)) % limit; });
    if (needs.limit)
      return fill(fmt::format("random indices below {}", limit),
                  [&](std::int64_t) { return random_() % limit; });
    if (dtype == TensorProto::UINT8)
      return fill("random bytes", [&](std::int64_t) { return random_() % pixel_levels; });
    if (spread_ == Spread::Tame || spread_ == Spread::Zero)
      return fill("ones", [](std::int64_t) { return 1; });
    const bool has_sign = spread_ == Spread::Signed && dtype != TensorProto::UINT16 &&
                          dtype != TensorProto::UINT32 && dtype != TensorProto::UINT64;
    // None is 0, since a division by that would crash the runtime.
    return fill("random integers", [&](std::int64_t) {
      const auto size = std::min(limit - 1, first + 1 + static_cast<std::int64_t>(random_() % small_integer));
      return has_sign && random_() % 2 == 0 ? -size : size;
    });
  }

 private:
  double fraction() {
    constexpr int bits = 24;
    return std::ldexp(static_cast<double>(random_() >> (64 - bits)), -bits);
  }

  template <class Element>
  std::string fill(std::string what, const Element& element) {
    tensor_.mutable_raw_data()->reserve(byte_size(tensor_).value_or(0));
    for (std::int64_t at = 0; at < count_; ++at) append_number(tensor_, static_cast<double>(element(at)));
    return what;
  }

  TensorProto& tensor_;
  const Spread spread_;
  const std::int64_t count_;
  const std::int64_t row_length_;
  std::mt19937_64 random_;
};

}  // namespace

std::string make_up(const Snapshot& snapshot, const Value& input, const Bindings& sizes,
                    const RunRequest& request, TensorProto& tensor) {
  const int dtype = tensor.data_type();
  const auto is_called = [&](std::string_view word) { return absl::StrContainsIgnoreCase(input.name, word); };
  // A mask of floats with many axes may be an image or a bias, and so also gets floats of other scales.
  const bool gets_floats = is_float(dtype) && tensor.dims_size() > 2 &&
                           (request.spread == Spread::Large || request.spread == Spread::Small);
  const bool is_mask = is_called("mask") && !is_called("masked") && !gets_floats;
  const bool are_positions = is_called("position") && tensor.dims_size() > 0;
  // An input that gives sizes is a short list.
  const bool stays_tame = request.spread == Spread::Tame ||
                          (!is_mask && dtype != TensorProto::BOOL && tensor.dims_size() <= 2 &&
                           TensorView::of(tensor).count() <= max_rank && may_decide_a_size(snapshot, input));
  Filler filler(input, request.seed, stays_tame ? Spread::Tame : request.spread, tensor);
  if (dtype == TensorProto::STRING) return filler.strings();
  if (is_mask) return filler.mask();
  if (dtype == TensorProto::BOOL) return filler.booleans();
  if (is_float(dtype)) return filler.floats();
  return filler.integers(NeedFinder(snapshot, sizes).run(input), are_positions);
}

}  // namespace onnx_lsp
