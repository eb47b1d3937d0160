#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <cmath>
#include <cstring>

#include "onnx_lsp/analysis/statistics.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/deploy/weight_checks.h"
#include "onnx_lsp/model/codes/data.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;

/// A number of this size or more rounds to an infinity in float16.
constexpr double float16_overflow = 65520;
/// A number of this size or less rounds to zero in float16.
constexpr double float16_underflow = 0x1p-25;
/// A weight of fewer bytes than this is not worth sharing.
constexpr std::uint64_t smallest_duplicate = std::uint64_t{1} << 20;

/// What one reading finds in a tensor of floats.
struct Scan {
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
  std::int64_t negative_infinities = 0;
  /// The zeros are counted only where they are asked for.
  std::int64_t zeros = 0;
  /// The finite element that is furthest from zero, without its sign.
  double largest = 0;

  void add(double element) {
    nans += std::isnan(element) ? 1 : 0;
    infinities += std::isinf(element) ? 1 : 0;
    negative_infinities += std::isinf(element) && element < 0 ? 1 : 0;
    zeros += element == 0 ? 1 : 0;
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
};

/// Gives the largest magnitude among some floats, or a NaN if they have one. Without their signs, the bits of
/// floats sort as their magnitudes do, and integers are compared many at a time.
template <class Bits>
double largest_magnitude(std::string_view raw, int dtype) {
  constexpr size_t block = 64;
  Bits largest = 0;
  for (std::array<Bits, block> bits{}; !raw.empty(); raw.remove_prefix(std::min(raw.size(), sizeof bits))) {
    raw.size() >= sizeof bits ? std::memcpy(bits.data(), &raw.front(), sizeof bits)
                              : std::memcpy(bits.data(), &raw.front(), raw.size());
    for (const Bits each : bits)
      largest = std::max(largest, static_cast<Bits>(each & std::numeric_limits<Bits>::max()));
  }
  return real_at({reinterpret_cast<const char*>(&largest), sizeof largest}, dtype, 0);
}

void scan_piece(std::string_view raw, int dtype, bool counts_zeros, Scan& scan) {
  const double largest = counts_zeros         ? NAN
                         : dtype == T::FLOAT  ? largest_magnitude<std::int32_t>(raw, dtype)
                         : dtype == T::DOUBLE ? largest_magnitude<std::int64_t>(raw, dtype)
                         : dtype == T::FLOAT16 || dtype == T::BFLOAT16
                             ? largest_magnitude<std::int16_t>(raw, dtype)
                             : NAN;
  if (std::isfinite(largest)) return void(scan.largest = std::max(scan.largest, largest));
  for (size_t at = 0; at < raw.size() * CHAR_BIT / bit_width(dtype); ++at) scan.add(real_at(raw, dtype, at));
}

/// Gives the name that the schema has for the input of a use, in lower case, or an empty text.
std::string parameter_of(const Use& use) {
  const auto* schema = use.node->schema;
  return schema != nullptr && std::cmp_less(use.input, schema->inputs().size())
             ? absl::AsciiStrToLower(schema->inputs()[use.input].GetName())
             : "";
}

/// The scale of a normalisation is a weight like any other, and an operator that quantises has a zero point.
bool is_quantization_scale(const Use& use) {
  return absl::StrContains(parameter_of(use), "scale") &&
         std::ranges::any_of(use.node->schema->inputs(), [](const auto& each) {
           return absl::StrContainsIgnoreCase(each.GetName(), "zero_point");
         });
}

/// A result is divided by its scale, where an operand is only multiplied by its own.
bool is_scale_of_result(const Use& use) {
  return is_quantization_scale(use) &&
         std::ranges::any_of(use.node->schema->outputs(), [&](const auto& each) {
           return parameter_of(use) == absl::AsciiStrToLower(each.GetName()) + "_scale";
         });
}

bool is_used_by_layer(const Value& value) {
  return std::ranges::any_of(value.uses, [](const Use& use) {
    const Operator* record = use.node->record;
    return record != nullptr && (record->family == Family::Layer || record->family == Family::Normalization);
  });
}

/// Gives the floats of a Constant that has them as a number or a list.
std::optional<T> spelt_floats(const Value& value) {
  if (!value.is_constant() || value.producer == nullptr || value.producer->proto->attribute_size() != 1)
    return std::nullopt;
  const AttributeProto& attribute = value.producer->proto->attribute(0);
  T tensor;
  tensor.set_data_type(T::FLOAT);
  *tensor.mutable_float_data() = attribute.floats();
  if (attribute.has_f()) tensor.add_float_data(attribute.f());
  tensor.add_dims(tensor.float_data_size());
  return tensor;
}

class WeightCheck {
 public:
  WeightCheck(const Index& index, const ShouldStop& should_stop)
      : index_(index), should_stop_(should_stop), weights_(index.model()) {}

  Diagnostics run() {
    for (const Value& value : index_.values()) {
      if (const T* tensor = stored_tensor(value)) ++alike_[type_of(*tensor)];
    }
    for (const Value& value : index_.values()) {
      if (const T* tensor = stored_tensor(value)) {
        check(value, *tensor);
      } else if (const auto* sparse = stored_sparse_tensor(value)) {
        check(value, sparse->values());
      } else if (const auto floats = spelt_floats(value)) {
        check(value, *floats);
      }
    }
    return std::move(found_);
  }

 private:
  static std::string type_of(const T& tensor) {
    return fmt::format("{} {}", tensor.data_type(), fmt::join(tensor.dims(), " "));
  }

  Diagnostic& add(const Code& code, const Value& value, const std::string& what) {
    return found_.emplace_back(
        Diagnostic{code, fmt::format("{} {}", quote(value.name), what), value.definition()});
  }

  void check(const Value& value, const T& tensor) {
    const int dtype = tensor.data_type();
    const std::uint64_t size = byte_size(tensor).value_or(0);
    const bool may_be_duplicate = size >= smallest_duplicate && &tensor == stored_tensor(value) &&
                                  value.origin != Origin::Input && alike_[type_of(tensor)] > 1;
    if (!is_float(dtype) && !may_be_duplicate) return;
    // The data of a fragment is nowhere, and other data that is not there has a diagnostic of its own.
    try {
      weights_.probe(tensor);
    } catch (const Error&) {
      return;
    }
    const bool is_scale = std::ranges::any_of(value.uses, is_quantization_scale);
    Scan scan;
    Checksum checksum;
    try {
      stream_elements(weights_, tensor, [&](std::string_view raw) {
        if (should_stop_ && should_stop_()) throw Cancelled();
        if (is_float(dtype)) scan_piece(raw, dtype, is_scale, scan);
        if (may_be_duplicate) checksum.add(raw);
      });
    } catch (const Error& error) {
      add(codes::tensor_data, value, fmt::format("cannot be read: {}", error.what()));
      return;
    }
    report_non_finite(value, scan, element_count(tensor).value_or(0));
    if (bit_width(dtype) >= bit_width(T::FLOAT16)) report_range(value, scan);
    if (is_scale && scan.zeros > 0) report_zero_scale(value, scan);
    if (may_be_duplicate) report_duplicate(value, type_of(tensor) + checksum.text(), size);
  }

  void report_non_finite(const Value& value, const Scan& scan, std::int64_t count) {
    const std::string among = count > 1 ? fmt::format(" among its {} elements", number_text(count)) : "";
    // Exporters use a lone NaN or infinity to fill or to bound, and a negative infinity to mask.
    const bool may_be_meant = !is_used_by_layer(value) &&
                              (count == 1 || (scan.nans == 0 && scan.negative_infinities == scan.infinities));
    std::vector<std::string> kinds;
    if (scan.nans > 0) kinds.push_back(count_of(scan.nans, "NaN"));
    if (scan.infinities > 0) kinds.push_back(count_of(scan.infinities, "infinite number"));
    if (kinds.empty()) return;
    add(codes::weight_not_finite, value,
        fmt::format("holds {}{}{}", fmt::join(kinds, " and "), among,
                    may_be_meant ? ", perhaps on purpose" : ""))
        .severity = may_be_meant                               ? Severity::Info
                    : scan.nans > 0 || is_used_by_layer(value) ? Severity::Error
                                                               : Severity::Warning;
  }

  void report_range(const Value& value, const Scan& scan) {
    if (scan.largest >= float16_overflow)
      add(codes::float16_overflow, value,
          fmt::format("holds a number of size {:.6g}, and float16 ends at 65504", scan.largest));
    if (scan.largest > 0 && scan.largest <= float16_underflow)
      add(codes::float16_underflow, value,
          fmt::format("is at most {:.6g} in size, which float16 would turn into 0", scan.largest));
  }

  void report_zero_scale(const Value& value, const Scan& scan) {
    const bool divides = std::ranges::any_of(value.uses, is_scale_of_result);
    add(codes::zero_scale, value,
        fmt::format("is the scale of a quantisation and holds {}, {}", count_of(scan.zeros, "zero"),
                    divides ? "which is divided by" : "so all that it scales there is 0"))
        .severity = divides ? Severity::Error : Severity::Warning;
  }

  void report_duplicate(const Value& value, const std::string& contents, std::uint64_t size) {
    const Value& first = *first_with_.try_emplace(contents, &value).first->second;
    if (&first == &value) return;
    add(codes::duplicate_weight, value,
        fmt::format("holds the same {} bytes as {}", number_text(static_cast<std::int64_t>(size)),
                    quote(first.name)))
        .related = {{first.definition(), "the same data is here"}};
  }

  const Index& index_;
  const ShouldStop& should_stop_;
  WeightReader weights_;
  /// How many stored tensors have each dtype and shape.
  absl::flat_hash_map<std::string, int> alike_;
  /// The first weight that has each dtype, shape and checksum.
  absl::flat_hash_map<std::string, const Value*> first_with_;
  Diagnostics found_;
};

}  // namespace

Diagnostics check_weights(const Index& index, const ShouldStop& should_stop) {
  return WeightCheck(index, should_stop).run();
}

Diagnostics check_weight_files(const Model& model) {
  Diagnostics found;
  WeightReader weights(model);
  absl::flat_hash_set<std::string> causes;
  for_each_tensor(model, [&](const T& tensor, const std::string& name) {
    const auto reference = find_reference(tensor);
    if (!reference || reference->storage == Storage::Omitted) return;
    try {
      require_weight(weights, tensor);
    } catch (const Error& error) {
      if (causes.insert(error.what()).second)
        found.push_back({codes::external_data,
                         fmt::format("{}: {}", quote(name), error.what()),
                         {&tensor, Role::Data},
                         Severity::Error});
    }
  });
  return found;
}

}  // namespace onnx_lsp
