#include "onnx_lsp/runtime/output_gaps.h"

#include <numeric>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/observing.h"

namespace onnx_lsp {
namespace {

/// An output's elements count as at least this large, since the noise in one that is nearly 0 is no error.
constexpr double least_size = 1e-2;
/// A mask is written as an infinity or as the lowest float, so a number past this counts as infinite.
constexpr double as_good_as_infinite = 3e38;
constexpr std::int64_t measured_at_once = 4096;

/// Gives the median magnitude of a sample of the finite elements, or 1 if that is more.
double typical_magnitude(const TensorProto& tensor) {
  const std::int64_t count = TensorView::of(tensor).count();
  std::vector<double> sizes;
  // The step is odd, so that it does not follow one column of the usual widths.
  for (std::int64_t at = 0; at < count; at += (count / measured_at_once) | 1) {
    const double size = std::abs(real_at(tensor.raw_data(), tensor.data_type(), at));
    if (size < as_good_as_infinite) sizes.push_back(size);
  }
  if (sizes.empty()) return 1;
  const auto middle = sizes.begin() + (std::ssize(sizes) / 2);
  std::ranges::nth_element(sizes, middle);
  return std::max(1.0, *middle);
}

/// Sums the errors of the floats of one tensor.
class FloatErrors {
 public:
  FloatErrors(double typical, const RunRequest& request, OutputGap& gap)
      : typical_(typical), request_(request), gap_(gap) {}

  void add(double found, double expected) {
    if (std::isnan(expected)) return;
    gap_.is_compared = true;
    if (found != expected && std::abs(found) >= as_good_as_infinite &&
        std::abs(expected) >= as_good_as_infinite && (found < 0) == (expected < 0))
      found = expected;
    if (!std::isfinite(found) || !std::isfinite(expected)) {
      if (found != expected && gap_.mismatch.empty())
        gap_.mismatch =
            fmt::format("has {} where {} is expected", brief_number(found), brief_number(expected));
      return;
    }
    const double difference = std::abs(found - expected);
    const double scaled = difference / std::max(typical_, std::abs(expected));
    gap_.largest = std::max(gap_.largest, difference);
    gap_.has_outlier |= difference > request_.atol + (request_.rtol * std::abs(expected));
    squared_error_ += difference * difference;
    squared_size_ += (expected * expected) + (least_size * least_size);
    squared_scaled_error_ += scaled * scaled;
    ++count_;
    if (std::abs(found) >= as_good_as_infinite || std::abs(expected) >= as_good_as_infinite) return;
    product_ += found * expected;
    squared_found_ += found * found;
    squared_expected_ += expected * expected;
  }

  /// Does what `add` does for each pair of a whole block, in lanes that the compiler turns into vector
  /// instructions. Returns false, having added nothing, if an element is huge or not finite.
  bool add_block(std::span<const double> found, std::span<const double> expected) {
    constexpr size_t lanes = 4;
    if (found.size() % lanes != 0) return false;
    using Lanes = std::array<double, lanes>;
    Lanes largest{};
    Lanes excess{};
    Lanes errors{};
    Lanes scaled_errors{};
    Lanes products{};
    Lanes ours{};
    Lanes theirs{};
    const double typical = typical_;
    const double atol = request_.atol;
    const double rtol = request_.rtol;
    for (size_t row = 0; row < found.size(); row += lanes) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const double our = found[row + lane];
        const double their = expected[row + lane];
        const double size = std::abs(their);
        const double difference = std::abs(our - their);
        const double scaled = difference / (size > typical ? size : typical);
        const double over = difference - (atol + (rtol * size));
        largest[lane] = difference > largest[lane] ? difference : largest[lane];
        excess[lane] = over > excess[lane] ? over : excess[lane];
        errors[lane] += difference * difference;
        scaled_errors[lane] += scaled * scaled;
        products[lane] += our * their;
        ours[lane] += our * our;
        theirs[lane] += their * their;
      }
    }
    const auto sum = [](const Lanes& each) { return std::accumulate(each.begin(), each.end(), 0.0); };
    const double squares = sum(ours) + sum(theirs);
    if (std::isnan(squares) || squares >= as_good_as_infinite * as_good_as_infinite) return false;
    const auto count = static_cast<double>(found.size());
    gap_.is_compared = true;
    gap_.largest = std::max(gap_.largest, std::ranges::max(largest));
    gap_.has_outlier |= std::ranges::max(excess) > 0;
    squared_error_ += sum(errors);
    squared_size_ += sum(theirs) + (count * least_size * least_size);
    squared_scaled_error_ += sum(scaled_errors);
    count_ += count;
    product_ += sum(products);
    squared_found_ += sum(ours);
    squared_expected_ += sum(theirs);
    return true;
  }

  /// Two tensors of zeros are alike, and one of zeros is unlike any other.
  [[nodiscard]] double cosine() const {
    if (squared_error_ == 0) return 1;
    const double sizes = std::sqrt(squared_found_) * std::sqrt(squared_expected_);
    return sizes > 0 ? std::clamp(product_ / sizes, -1.0, 1.0) : 0;
  }

  /// A few huge elements, such as those of a mask, would hide any error in the rest from the norms alone.
  [[nodiscard]] double relative_error() const {
    return squared_error_ == 0
               ? 0
               : std::sqrt(std::fmax(squared_error_ / squared_size_, squared_scaled_error_ / count_));
  }

 private:
  const double typical_;
  const RunRequest& request_;
  OutputGap& gap_;
  double squared_error_ = 0;
  double squared_size_ = 0;
  double squared_scaled_error_ = 0;
  double count_ = 0;
  double product_ = 0;
  double squared_found_ = 0;
  double squared_expected_ = 0;
};

/// Counts how often the class that is found on top is also on top of those that are expected, where it may
/// tie with others.
TopClasses compare_tops(const TensorView& found, const TensorView& expected, size_t axis) {
  const std::int64_t classes = expected.shape[axis];
  if (classes < 2) return {};
  const std::int64_t inner = TensorView{.shape = expected.shape.subspan(axis + 1)}.count();
  TopClasses tops{.count = expected.count() / classes};
  // A step reads the classes of one place if they lie together, and else one class of all the places.
  std::vector<double> ours(inner == 1 ? classes : inner);
  std::vector<double> theirs(ours.size());
  struct Best {
    double found = -HUGE_VAL;
    double expected = -HUGE_VAL;
    double expected_of_found = -HUGE_VAL;

    void consider(double our, double their) {
      if (our > found) std::tie(found, expected_of_found) = std::pair(our, their);
      if (their > expected) expected = their;
    }
    [[nodiscard]] bool agrees() const { return expected_of_found == expected; }
  };
  std::vector<Best> places;
  for (std::int64_t first = 0, end = tops.count * classes; first < end;) {
    places.assign(inner, {});
    for (const std::int64_t stop = first + (classes * inner); first < stop; first += std::ssize(ours)) {
      read_numbers(found, first, {}, ours);
      read_numbers(expected, first, {}, theirs);
      for (size_t at = 0; at < ours.size(); ++at) places[inner == 1 ? 0 : at].consider(ours[at], theirs[at]);
    }
    tops.agreed += std::ranges::count_if(places, &Best::agrees);
  }
  return tops;
}

void compare_classes(const TensorView& found, const TensorView& expected, OutputGap& gap) {
  constexpr size_t image_rank = 4;
  gap.shape.assign(expected.shape.begin(), expected.shape.end());
  if (!gap.shape.empty()) gap.along_last = compare_tops(found, expected, gap.shape.size() - 1);
  if (gap.shape.size() >= image_rank) gap.along_channels = compare_tops(found, expected, 1);
}

void compare_floats(const TensorProto& found, const TensorProto& expected, const RunRequest& request,
                    OutputGap& gap) {
  FloatErrors errors(typical_magnitude(expected), request, gap);
  std::vector<double> ours;
  std::vector<double> theirs;
  for (std::int64_t first = 0, count = TensorView::of(found).count(); first < count;
       first += measured_at_once) {
    ours.resize(std::min(measured_at_once, count - first));
    theirs.resize(ours.size());
    read_numbers(TensorView::of(found), first, {}, ours);
    read_numbers(TensorView::of(expected), first, {}, theirs);
    if (errors.add_block(ours, theirs)) continue;
    for (size_t at = 0; at < ours.size(); ++at) errors.add(ours[at], theirs[at]);
  }
  gap.relative_error = std::max(gap.relative_error, errors.relative_error());
  gap.cosine = std::min(gap.cosine.value_or(1), errors.cosine());
}

void compare_exactly(const TensorProto& found, const TensorProto& expected, OutputGap& gap) {
  gap.is_compared = gap.has_exact = true;
  const int dtype = expected.data_type();
  const std::int64_t count = TensorView::of(expected).count();
  std::int64_t unequal = 0;
  for (int at = 0; at < expected.string_data_size(); ++at)
    unequal += found.string_data(at) != expected.string_data(at) ? 1 : 0;
  if (found.raw_data() != expected.raw_data() && is_complex(dtype)) unequal = count;
  for (std::int64_t at = 0, end = found.raw_data() == expected.raw_data() || is_complex(dtype) ? 0 : count;
       at < end; ++at) {
    const double distance = integer_distance(TensorView::of(found), TensorView::of(expected), at);
    unequal += distance > 0 ? 1 : 0;
    gap.largest = std::max(gap.largest, distance);
  }
  gap.unequal_share = std::max(gap.unequal_share, static_cast<double>(unequal) / static_cast<double>(count));
}

void compare_parts(std::span<const TensorProto> found, std::span<const TensorProto> expected,
                   const RunRequest& request, OutputGap& gap) {
  if (!std::ranges::equal(found, expected, {}, &TensorProto::doc_string, &TensorProto::doc_string)) {
    gap.is_compared = true;
    gap.mismatch = "holds other items than are expected";
    return;
  }
  const auto is_empty = [](const TensorProto& each) { return TensorView::of(each).count() == 0; };
  for (size_t at = 0; at < found.size(); ++at) {
    const TensorProto& ours = found[at];
    const TensorProto& theirs = expected[at];
    if (ours.data_type() != theirs.data_type() || !std::ranges::equal(ours.dims(), theirs.dims())) {
      gap.is_compared = true;
      gap.mismatch = fmt::format("has {} where {} is expected", array_type(ours), array_type(theirs));
    } else if (theirs.data_type() == TensorProto::UNDEFINED) {
      // The part is of a kind that the runner cannot read, such as a sparse tensor.
      continue;
    } else if (is_empty(theirs)) {
      gap.is_compared |= std::ranges::all_of(expected, is_empty);
    } else if (is_float(theirs.data_type())) {
      compare_floats(ours, theirs, request, gap);
      if (found.size() == 1) compare_classes(TensorView::of(ours), TensorView::of(theirs), gap);
    } else {
      compare_exactly(ours, theirs, gap);
    }
  }
}

/// Gives the tensors of the output that comes next, and moves past them.
std::span<const TensorProto> take_output(std::span<const TensorProto>& rest, const std::string& name) {
  const auto end = std::ranges::find_if(rest, [&](const TensorProto& each) { return each.name() != name; });
  const auto taken = rest.first(end - rest.begin());
  rest = rest.subspan(taken.size());
  return taken;
}

/// Outside training, a Dropout passes its input on.
bool draws_numbers(const Snapshot& snapshot, const Node& node, int depth = 0) {
  const std::string& op = node.proto->op_type();
  std::vector<const Scope*> scopes = node.bodies;
  if (node.callee != nullptr) scopes.push_back(node.callee);
  if (op == "Sampling" || !is_random(node)) return op == "Sampling";
  // A function that calls itself is an error, and is taken to be random.
  if (op != "Dropout")
    return scopes.empty() || depth > max_nesting || std::ranges::any_of(scopes, [&](const Scope* scope) {
             return std::ranges::any_of(
                 scope->nodes, [&](const Node* each) { return draws_numbers(snapshot, *each, depth + 1); });
           });
  const Value* is_training = node.inputs.size() > 2 ? node.inputs[2] : nullptr;
  if (is_training == nullptr) return false;
  const auto& contents = snapshot.facts(*is_training).contents;
  return !contents || *contents != Dims{0};
}

}  // namespace

std::string OutputGap::text() const {
  if (!mismatch.empty()) return mismatch;
  return unequal_share > 0 ? fmt::format("differs in {:.3g}% of its elements", 100 * unequal_share)
                           : fmt::format("has a relative error of {:.2g}", relative_error);
}

std::vector<OutputGap> compare_outputs(const fs::path& found, const fs::path& expected,
                                       const RunRequest& request) {
  const Tensors ours = read_tensors(found);
  const Tensors theirs = read_tensors(expected);
  std::vector<OutputGap> gaps;
  for (std::span our_rest(ours), their_rest(theirs); !their_rest.empty();) {
    OutputGap& gap = gaps.emplace_back(OutputGap{.name = their_rest.front().name()});
    compare_parts(take_output(our_rest, gap.name), take_output(their_rest, gap.name), request, gap);
  }
  return gaps;
}

absl::flat_hash_set<std::string> random_outputs(const Snapshot& snapshot) {
  const Scope& main = snapshot.index().main();
  absl::flat_hash_set<const Value*> random;
  const auto is_drawn = [&](const Value* value) { return value != nullptr && random.contains(value); };
  for (const Node* node : main.nodes) {
    if (draws_numbers(snapshot, *node) || (!random.empty() && std::ranges::any_of(reads(*node), is_drawn)))
      random.insert(node->outputs.begin(), node->outputs.end());
  }
  absl::flat_hash_set<std::string> names;
  for (const Value* output : main.outputs | std::views::filter(is_drawn)) names.emplace(output->name);
  return names;
}

}  // namespace onnx_lsp
