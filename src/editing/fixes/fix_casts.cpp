// The quick fix for an input of the wrong type.

#include <absl/strings/ascii.h>
#include <onnx/defs/schema.h>

#include "onnx_lsp/editing/fixes/fixing.h"
#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;

/// What a cast does to values, from the least harm to the most.
enum class Loss : std::uint8_t { None, Rounding, Range, Fractions, Magnitudes };

std::string_view warning_of(Loss loss) {
  switch (loss) {
    case Loss::None: return "";
    case Loss::Rounding: return ", which rounds";
    case Loss::Range: return ", which may overflow";
    case Loss::Fractions: return ", which drops fractions";
    default: return ", which keeps only whether it is zero";
  }
}

bool is_unsigned(int dtype) { return dtype_name(dtype).starts_with('U'); }

/// An integer counts as whole in FLOAT and DOUBLE, as it does when NumPy and PyTorch mix the two kinds.
Loss loss_of(int from, int to) {
  const bool is_wider = bit_width(to) > bit_width(from);
  if (from == to || from == T::BOOL) return Loss::None;
  if (to == T::BOOL) return Loss::Magnitudes;
  if (is_float(from) && is_float(to)) return is_wider ? Loss::None : Loss::Rounding;
  if (is_float(from)) return Loss::Fractions;
  if (is_float(to)) return is_wider || to == T::FLOAT || to == T::DOUBLE ? Loss::None : Loss::Rounding;
  return is_wider && (is_unsigned(from) || !is_unsigned(to)) ? Loss::None : Loss::Range;
}

bool is_number(const Facts& facts) {
  return facts.kind == Kind::Tensor && bit_width(facts.dtype) != 0 && !is_complex(facts.dtype);
}

struct CastTarget {
  int dtype;
  /// Whether one of the inputs has this dtype already.
  bool is_present;
  Loss loss = Loss::None;
};

class Casting {
 public:
  explicit Casting(Fixing& fix) : fix_(fix), node_(fix.node()) {
    for (int position = 0; position < node_.proto->input_size(); ++position) {
      if (node_.inputs[position] != nullptr && facts(position).has_type() &&
          share_type(*node_.schema, position, fix.fault.part.index))
        positions_.push_back(position);
    }
  }

  void run() {
    if (!std::ranges::all_of(positions_, [&](int position) { return is_number(facts(position)); })) return;
    std::vector<Fix> fitting;
    std::optional<Fix> promotion;
    for (const CastTarget& target : targets()) {
      if (!target.is_present && !fitting.empty()) continue;
      Fix way = cast_to(target);
      const auto after = fix_.trials.run(fix_.fault, way.changes);
      if (after && !after->mends_node()) continue;
      if (!after || std::ranges::none_of(after->elsewhere, is_type_fault)) {
        if (target.loss < Loss::Fractions) promotion.reset();
        fitting.push_back(std::move(way));
      } else if (fitting.empty() && !promotion && is_promotion(target) &&
                 std::ranges::count(after->elsewhere, codes::type_mismatch) > 0) {
        promotion = std::move(way);
      }
    }
    // A later node may mix the same two types. Truncating the floats would hide that fault and not mend it.
    if (promotion) fitting.insert(fitting.begin(), std::move(*promotion));
    fix_.offered = std::move(fitting);
  }

 private:
  [[nodiscard]] const Facts& facts(int position) const {
    return fix_.snapshot.facts(*node_.inputs[position]);
  }

  /// Whether the cast brings integers that are data, and not sizes, to the floats that they are mixed with.
  [[nodiscard]] bool is_promotion(const CastTarget& target) const {
    return target.is_present && is_float(target.dtype) && std::ranges::all_of(positions_, [&](int position) {
             return facts(position).dtype == target.dtype ||
                    (!is_float(facts(position).dtype) && !fix_.snapshot.is_shape(*node_.inputs[position]));
           });
  }

  /// The dtypes that the operator takes here, by what a cast to each loses.
  [[nodiscard]] std::vector<CastTarget> targets() const {
    std::vector<CastTarget> found;
    const std::vector<const Facts*> unknown_before(fix_.fault.part.index);
    const auto consider = [&](int dtype, bool is_present) {
      if (std::ranges::count(found, dtype, &CastTarget::dtype) > 0 || !is_number(Facts::tensor(dtype)) ||
          !fits_input(*node_.schema, unknown_before, Facts::tensor(dtype)))
        return;
      CastTarget& target = found.emplace_back(CastTarget{dtype, is_present});
      for (const int position : positions_)
        target.loss = std::max(target.loss, loss_of(facts(position).dtype, dtype));
    };
    for (const int position : positions_) consider(facts(position).dtype, true);
    for (const Value* result : node_.outputs) {
      if (result != nullptr) consider(fix_.snapshot.facts(*result).dtype, false);
    }
    if (!positions_.empty() && !is_float(facts(positions_.front()).dtype)) consider(T::INT64, false);
    for (const int dtype : {T::FLOAT, T::INT64, T::INT32, T::DOUBLE, T::FLOAT16, T::UINT8, T::INT8, T::BOOL})
      consider(dtype, false);
    std::ranges::stable_sort(found, {}, &CastTarget::loss);
    return found;
  }

  Fix cast_to(const CastTarget& target) {
    const std::string dtype = dtype_name(target.dtype);
    absl::flat_hash_map<std::string_view, std::string> results;
    std::vector<std::string> names;
    for (const int position : positions_) {
      if (facts(position).dtype == target.dtype) continue;
      const std::string& input = node_.proto->input(position);
      const auto [result, is_new] = results.try_emplace(input);
      if (is_new) {
        result->second = fix_.fresh_name(input + "_" + absl::AsciiStrToLower(dtype));
        fix_.changes.prepend(node_, cast_node(input, result->second, target.dtype));
        names.push_back(quote(input));
      }
      fix_.changes.change(node_).set_input(position, result->second);
    }
    const std::string subject =
        names.size() > 2 ? count_of(names.size(), "input") : fmt::to_string(fmt::join(names, " and "));
    return {fmt::format("Cast {} to {}{}", subject, dtype, warning_of(target.loss)),
            std::exchange(fix_.changes, {})};
  }

  Fixing& fix_;
  const Node& node_;
  /// The inputs that must have the type of the faulty one, which is among them.
  std::vector<int> positions_;
};

}  // namespace

void insert_casts(Fixing& fix) {
  if (fix.fault.part.role == Role::Input && fix.node().schema != nullptr) Casting(fix).run();
}

bool is_lossless(const Workaround& workaround) {
  // ONNX Runtime's ReduceMax for int64 is wrong on numbers from 2^31 to 2^32, which a uint32 may well hold.
  return loss_of(workaround.narrow, workaround.wide) == Loss::None &&
         workaround.narrow != TensorProto::UINT32;
}

void cast_around(Fixing& fix) {
  const Workaround& workaround = fix.fault.workaround;
  if (workaround.wide == 0) return;
  const Node& node = fix.node();
  const std::string suffix = "_" + absl::AsciiStrToLower(dtype_name(workaround.wide));
  const auto is_narrow = [&](const Value* value) {
    return value != nullptr && fix.snapshot.facts(*value).kind == Kind::Tensor &&
           fix.snapshot.facts(*value).dtype == workaround.narrow;
  };
  absl::flat_hash_map<const Value*, std::string> widened;
  for (int position = 0; position < node.proto->input_size(); ++position) {
    if (!is_narrow(node.inputs[position])) continue;
    const std::string& input = node.proto->input(position);
    const auto [wide, is_new] = widened.try_emplace(node.inputs[position]);
    if (is_new)
      fix.changes.prepend(node,
                          cast_node(input, wide->second = fix.fresh_name(input + suffix), workaround.wide));
    fix.changes.change(node).set_input(position, wide->second);
  }
  for (int position = 0; position < node.proto->output_size(); ++position) {
    if (!is_narrow(node.outputs[position])) continue;
    const std::string wide = fix.fresh_name(node.proto->output(position) + suffix);
    fix.changes.change(node).set_output(position, wide);
    fix.changes.append(node, cast_node(wide, node.proto->output(position), workaround.narrow));
  }
  fix.offer(fmt::format("Compute this {} in {}{}", printable(node.proto->op_type()),
                        dtype_name(workaround.wide),
                        warning_of(loss_of(workaround.narrow, workaround.wide))));
}

}  // namespace onnx_lsp
