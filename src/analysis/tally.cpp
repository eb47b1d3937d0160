#include "onnx_lsp/analysis/tally.h"

namespace onnx_lsp {

void Tally::add_term(const Dim& monomial, std::int64_t coefficient) {
  std::int64_t* sum = &constant_;
  auto place = terms_.end();
  if (monomial.is_formula()) {
    place = std::ranges::lower_bound(terms_, monomial.hash(), {},
                                     [](const Entry& each) { return each.monomial.hash(); });
    if (place == terms_.end() || place->monomial != monomial) place = terms_.insert(place, {monomial, 0});
    sum = &place->coefficient;
  }
  const auto total = (Dim(*sum) + coefficient).integer();
  *sum = total.value_or(*sum);
  // No later subtraction makes up for an overflow.
  if (!total) lacking_ = INT_MAX;
  if (*sum == 0 && place != terms_.end()) terms_.erase(place);
}

void Tally::add(const Dim& amount, int times) {
  if (!amount.is_known()) return void(lacking_ += times);
  for (const Term& term : terms_of(amount))
    add_term(make_sum({Term{1, term.factors}}), term.coefficient * times);
}

void Tally::add(const Tally& other) {
  for (const Entry& each : other.terms_) add_term(each.monomial, each.coefficient);
  add_term(1, other.constant_);
  lacking_ += other.lacking_;
}

Dim Tally::dim() const {
  Terms terms{Term{constant_}};
  for (const Entry& each : terms_)
    terms.push_back({each.coefficient, terms_of(each.monomial).front().factors});
  return make_sum(std::move(terms));
}

std::string Tally::text() const {
  if (const Dim whole = dim(); whole.is_known()) return whole.text();
  std::vector<Entry> sorted = terms_;
  std::ranges::sort(sorted,
                    [](const Entry& a, const Entry& b) { return compare(a.monomial, b.monomial) < 0; });
  std::string text;
  for (const Entry& each : sorted)
    text += (text.empty() ? "" : " + ") + (each.monomial * each.coefficient).text();
  return constant_ == 0 ? text : fmt::format("{} + {}", text, constant_);
}

double Tally::estimate(std::int64_t size) const {
  auto total = static_cast<double>(constant_);
  for (const Entry& each : terms_) {
    const auto value = each.monomial.substitute([&](const Dim&) { return size; }).integer();
    total += static_cast<double>(each.coefficient) * static_cast<double>(value.value_or(INT64_MAX));
  }
  return total;
}

bool Tally::is_within(const Tally& other) const {
  if (constant_ > other.constant_) return false;
  auto ours = terms_.begin();
  auto theirs = other.terms_.begin();
  while (ours != terms_.end() || theirs != other.terms_.end()) {
    const bool is_ours = theirs == other.terms_.end() ||
                         (ours != terms_.end() && ours->monomial.hash() <= theirs->monomial.hash());
    const Dim& monomial = (is_ours ? ours : theirs)->monomial;
    const std::int64_t mine = is_ours ? ours++->coefficient : 0;
    const std::int64_t limit =
        theirs != other.terms_.end() && theirs->monomial == monomial ? theirs++->coefficient : 0;
    if (mine > limit || (mine < limit && !at_most(0, monomial))) return false;
  }
  return true;
}

}  // namespace onnx_lsp
