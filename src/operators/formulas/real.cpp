#include "onnx_lsp/operators/formulas/real.h"

#include <bit>
#include <cmath>

#include "onnx_lsp/model/protos.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Both 16-bit floats hold every integer up to this one exactly.
constexpr double largest_exact_half = 256;
/// A number of this magnitude or more may not fit in 64 bits.
constexpr double too_large_for_dim = 9e18;

constexpr int largest_denominator = 64;

Dim as_dim(double number) {
  return std::abs(number) < too_large_for_dim ? Dim(static_cast<std::int64_t>(number)) : Dim();
}

bool is_power_of_two(const Dim& dim) {
  const std::int64_t value = dim.integer().value_or(0);
  return value > 0 && std::has_single_bit(static_cast<std::uint64_t>(value));
}

}  // namespace

Real Real::of(const Dim& whole) { return ratio(whole, 1, Drift::None); }

Real Real::ratio(const Dim& top, const Dim& bottom, Drift drift) {
  Real real;
  if (!top.is_known() || !bottom.is_known() || bottom == 0) {
    real.top_ = bottom == 0 ? Dim() : top + bottom;
    return real;
  }
  const auto quotient = exact_div(top, bottom);
  real.top_ = quotient.value_or(top);
  real.bottom_ = quotient ? 1 : bottom;
  real.drift_ = drift == Drift::None && !is_power_of_two(real.bottom_) ? Drift::Rounded : drift;
  const auto value = real.top_.integer();
  return value && quotient && drift == Drift::None ? Real(static_cast<double>(*value)) : real;
}

Real Real::as_ratio() const {
  if (!number_) return *this;
  Real real;
  for (int bottom = 1; bottom <= largest_denominator && std::abs(*number_) * bottom <= largest_exact_float;
       ++bottom) {
    const double top = std::round(*number_ * bottom);
    const bool is_exact = top / bottom == *number_ && is_power_of_two(bottom);
    const bool is_just_above =
        static_cast<float>(top / bottom) == *number_ && *number_ > top / bottom && top > 0;
    if (!is_exact && !is_just_above) continue;
    real.top_ = as_dim(top);
    real.bottom_ = bottom;
    real.drift_ = is_exact ? Drift::None : Drift::Upwards;
    break;
  }
  return real;
}

std::string Real::text() const {
  if (number_)
    return static_cast<float>(*number_) == *number_ ? float_text(static_cast<float>(*number_))
                                                    : float_text(*number_);
  if (!top_.is_known() || bottom_ == 1) return top_.text();
  const auto bracketed = [](const Dim& dim) {
    return complexity(dim) <= 2 && dim.text().find_first_of("* ") == std::string::npos
               ? dim.text()
               : "(" + dim.text() + ")";
  };
  return bracketed(top_) + " / " + bracketed(bottom_);
}

Real Real::substitute(const std::function<Dim(const Dim& symbol)>& replace) const {
  Real result = *this;
  result.top_ = top_.substitute(replace);
  result.bottom_ = bottom_.substitute(replace);
  return result;
}

Real Real::rounded(int dtype) const {
  if (dtype == TensorProto::DOUBLE) return *this;
  if (dtype == TensorProto::FLOAT) return number_ ? Real(static_cast<float>(*number_)) : *this;
  // Both 16-bit floats hold the small integers; what else they round to is not followed.
  const bool is_half = dtype == TensorProto::FLOAT16 || dtype == TensorProto::BFLOAT16;
  return is_half && number_ && std::abs(*number_) <= largest_exact_half && *number_ == std::floor(*number_)
             ? *this
             : Real();
}

Dim Real::floor() const { return number_ ? as_dim(std::floor(*number_)) : floor_div(top_, bottom_); }

Dim Real::ceil() const {
  if (number_) return as_dim(std::ceil(*number_));
  return drift_ == Drift::Upwards ? Dim() : ceil_div(top_, bottom_);
}

Dim Real::truncated() const {
  if (number_) return as_dim(std::trunc(*number_));
  if (!top_.is_known() || (bottom_ == 1 && drift_ != Drift::Upwards) || at_most(0, floor())) return floor();
  return max(floor(), 0) + min(ceil(), 0);
}

Real Real::sqrt() const {
  if (number_) return Real(std::sqrt(*number_));
  if (!top_.is_formula() || bottom_ != 1 || drift_ != Drift::None || terms_of(top_).size() != 1) return {};
  const Term square = terms_of(top_).front();
  Term root{std::llround(std::sqrt(std::abs(static_cast<double>(square.coefficient))))};
  for (size_t at = 0; at < square.factors.size(); at += 2) root.factors.push_back(square.factors[at]);
  const Dim side = make_sum({root});
  return side * side == top_ && at_most(0, side) ? of(side) : Real();
}

Real operator+(const Real& a, const Real& b) {
  if (a.number_ && b.number_) return Real(*a.number_ + *b.number_);
  const Real x = a.as_ratio();
  const Real y = b.as_ratio();
  // A rounded quotient is an integer only if the true one is, and adding an integer keeps that so.
  const auto can_add = [](const Real& self, const Real& other) {
    return self.drift_ == Real::Drift::None ||
           (self.drift_ == Real::Drift::Rounded && other.bottom_ == 1 && other.drift_ == Real::Drift::None);
  };
  if (!can_add(x, y) || !can_add(y, x)) return {};
  return Real::ratio(x.top_ * y.bottom_ + y.top_ * x.bottom_, x.bottom_ * y.bottom_,
                     std::max(x.drift_, y.drift_));
}

Real operator*(const Real& a, const Real& b) {
  if (a.number_ && b.number_) return Real(*a.number_ * *b.number_);
  const Real x = a.as_ratio();
  const Real y = b.as_ratio();
  const auto can_scale = [](const Real& self, const Real& source, const Real& other) {
    return self.drift_ == Real::Drift::None ||
           (source.number_ && other.drift_ == Real::Drift::None && at_most(0, other.top_));
  };
  if (!can_scale(x, a, y) || !can_scale(y, b, x)) return {};
  return Real::ratio(x.top_ * y.top_, x.bottom_ * y.bottom_, std::max(x.drift_, y.drift_));
}

Real operator/(const Real& a, const Real& b) {
  if (a.number_ && b.number_) return Real(*a.number_ / *b.number_);
  const Real x = a.as_ratio();
  const Real y = b.as_ratio();
  if (x.drift_ != Real::Drift::None || y.drift_ != Real::Drift::None) return {};
  return Real::ratio(x.top_ * y.bottom_, x.bottom_ * y.top_, Real::Drift::None);
}

Real min(const Real& a, const Real& b) {
  if (!a.number() || !b.number()) return Real::of(min(a.whole(), b.whole()));
  return std::isunordered(*a.number(), *b.number()) ? Real() : a.number() < b.number() ? a : b;
}

Real max(const Real& a, const Real& b) {
  if (!a.number() || !b.number()) return Real::of(max(a.whole(), b.whole()));
  return std::isunordered(*a.number(), *b.number()) ? Real() : a.number() < b.number() ? b : a;
}

bool operator==(const Real& a, const Real& b) {
  if (a.number_ || b.number_) return a.number_ == b.number_;
  return a.top_ == b.top_ && a.bottom_ == b.bottom_ && a.drift_ == b.drift_;
}

}  // namespace onnx_lsp
