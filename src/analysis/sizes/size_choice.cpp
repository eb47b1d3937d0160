// Chooses sizes at which a model runs.

#include <cmath>

#include "onnx_lsp/analysis/sizes/valid_sizes.h"

namespace onnx_lsp {
namespace {

/// Sizes for more symbols than this are not searched for.
constexpr size_t most_searched = 256;
/// A search tries no more than this many sizes for a symbol, and makes no more than this many tests in all.
constexpr size_t most_sizes_tried = 2048;
constexpr int most_tests = 200'000;
/// A value with more dynamic axes than this gets no more elements than one with this many.
constexpr int most_full_axes = 4;

/// Lists the sizes of a set, those nearest to `wanted` first. A size of 1 broadcasts, and so passes most
/// conditions without being what the model is meant for. It comes last unless it is wanted.
std::vector<std::int64_t> nearest(const SizeSet& sizes, std::int64_t wanted, size_t most = most_sizes_tried) {
  std::vector<std::int64_t> found;
  auto above = sizes.first_from(wanted);
  auto below = sizes.last_up_to(wanted - 1);
  while (found.size() < most && (above || below)) {
    const bool goes_up = above && (!below || *below == 1 || *above - wanted <= wanted - *below);
    found.push_back(goes_up ? *above : *below);
    if (goes_up) above = sizes.first_from(*above + 1);
    if (!goes_up) below = sizes.last_up_to(*below - 1);
  }
  return found;
}

/// Replaces each symbol that has a size by that size, and any other by an unknown.
Rename bound_by(const Bindings& sizes) {
  return [&sizes](const Dim& symbol) {
    const auto found = sizes.find(symbol.text());
    return found != sizes.end() ? Dim(found->second) : Dim();
  };
}

}  // namespace

/// One search for sizes. Its rules are the subjects, and then the other conditions.
class ValidSizes::Search {
 public:
  Search(const ValidSizes& valid, std::vector<Condition> conditions, std::int64_t batch_size,
         std::int64_t size)
      : valid_(valid), conditions_(std::move(conditions)), batch_size_(batch_size), size_(size) {}

  /// Gives each symbol the size that is nearest to `size` among those that it may have by itself.
  [[nodiscard]] Bindings each_near(std::int64_t size) const {
    Bindings sizes;
    for (const Symbol& symbol : valid_.symbols_)
      sizes[symbol.name] = nearest(own_sizes(symbol), wanted(symbol, size), 1).front();
    return sizes;
  }

  /// Finds sizes that are close to those that are wanted.
  std::optional<Bindings> find_close() {
    Bindings first = each_near(size_);
    if (allows(first)) return first;
    // Sizes that are tied together are most often equal, as the sides of an image are.
    for (const std::int64_t shared : nearest(SizeSet(2), size_)) {
      Bindings sizes = first;
      for (const Symbol& symbol : valid_.symbols_) {
        if (!symbol.is_batch) sizes[symbol.name] = wanted(symbol, shared);
      }
      if (allows(sizes)) return sizes;
    }
    // Otherwise some follow from the rest, as the length of a mask does from those of a cache and a prompt.
    tests_ = 0;
    for (std::int64_t size = size_; size > 0; size = size * 3 / 4) {
      if (auto sizes = repaired(each_near(size))) return sizes;
    }
    return std::nullopt;
  }

  /// Tries the sizes of one symbol after another.
  std::optional<Bindings> find_any() {
    std::vector<std::vector<std::int64_t>> candidates;
    for (const Symbol& symbol : valid_.symbols_) {
      auto& own = candidates.emplace_back(nearest(own_sizes(symbol), wanted(symbol, size_)));
      if (own_sizes(symbol).contains(1) && std::ranges::count(own, 1) == 0) own.back() = 1;
    }
    tests_ = 0;
    Bindings sizes;
    for (std::vector<size_t> tried{0}; tests_ < most_tests && !tried.empty();) {
      const size_t at = tried.size() - 1;
      if (tried[at] == candidates[at].size()) {
        sizes.erase(valid_.symbols_[at].name);
        tried.pop_back();
        continue;
      }
      sizes[valid_.symbols_[at].name] = candidates[at][tried[at]++];
      if (!allows(sizes)) continue;
      if (tried.size() == candidates.size()) return sizes;
      tried.push_back(0);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::int64_t wanted(const Symbol& symbol, std::int64_t size) const {
    if (symbol.is_batch) return batch_size_;
    if (symbol.axes > most_full_axes)
      size = static_cast<std::int64_t>(std::pow(size, static_cast<double>(most_full_axes) / symbol.axes));
    return std::clamp<std::int64_t>(size, 1, symbol.largest);
  }

  [[nodiscard]] const SizeSet& own_sizes(const Symbol& symbol) const {
    const Subject* subject = valid_.find(Dim::symbol(symbol.name));
    return subject != nullptr ? subject->sizes : all_sizes_;
  }

  [[nodiscard]] size_t rule_count() const { return valid_.subjects_.size() + conditions_.size(); }

  /// Whether sizes break a rule. One that has a symbol without a size is not broken.
  bool breaks(size_t rule, const Bindings& sizes) {
    ++tests_;
    if (rule < valid_.subjects_.size()) {
      const Subject& subject = valid_.subjects_[rule];
      const auto size = subject.formula.substitute(bound_by(sizes)).integer();
      return size && !subject.sizes.contains(*size);
    }
    const Condition here = conditions_[rule - valid_.subjects_.size()].substitute(bound_by(sizes));
    return here.is_known() && !here.always_holds();
  }

  /// Gives the first rule that sizes break, or the number of rules if they break none.
  size_t first_broken(const Bindings& sizes) {
    size_t rule = 0;
    while (rule < rule_count() && !breaks(rule, sizes)) ++rule;
    return rule;
  }

  bool allows(const Bindings& sizes) { return tests_ < most_tests && first_broken(sizes) == rule_count(); }

  /// Finds the size of one symbol that meets a rule and is nearest to what it has, while the others stay.
  [[nodiscard]] std::optional<std::int64_t> solution(size_t rule, const Symbol& symbol,
                                                     const Bindings& sizes) const {
    const Dim own = Dim::symbol(symbol.name);
    const Rename others = [&](const Dim& each) { return each == own ? own : bound_by(sizes)(each); };
    const std::int64_t now = sizes.at(symbol.name);
    if (rule < valid_.subjects_.size()) {
      const Subject& sum = valid_.subjects_[rule];
      const auto rest = (sum.formula.substitute(others) - own).integer();
      for (const std::int64_t total : rest ? nearest(sum.sizes, *rest + now) : std::vector<std::int64_t>()) {
        if (total > *rest && own_sizes(symbol).contains(total - *rest)) return total - *rest;
      }
      return std::nullopt;
    }
    const Condition condition = conditions_[rule - valid_.subjects_.size()].substitute(others);
    auto allowed =
        condition.is_known() && condition.symbols().size() == 1 ? SizeSet::solving(condition) : std::nullopt;
    if (allowed) allowed = allowed->intersection(own_sizes(symbol));
    return allowed && allowed->first_from(1) ? std::optional(nearest(*allowed, now, 1).front())
                                             : std::nullopt;
  }

  /// Mends one broken rule after another, each by the change of one symbol that has not been changed yet.
  std::optional<Bindings> repaired(Bindings sizes) {
    std::vector<const Symbol*> open;
    open.reserve(valid_.symbols_.size());
    for (const Symbol& symbol : valid_.symbols_) open.push_back(&symbol);
    for (size_t rule = first_broken(sizes); rule < rule_count(); rule = first_broken(sizes)) {
      // The best change is to no batch, then leaves the fewest rules broken, and then gives the largest size.
      std::optional<std::tuple<bool, size_t, std::int64_t>> least_cost;
      const Symbol* best = nullptr;
      for (const Symbol* symbol : open) {
        const auto size = ++tests_ < most_tests ? solution(rule, *symbol, sizes) : std::nullopt;
        if (!size) continue;
        const std::int64_t before = std::exchange(sizes[symbol->name], *size);
        size_t broken = 0;
        for (size_t each = 0; each < rule_count(); ++each) broken += breaks(each, sizes) ? 1 : 0;
        sizes[symbol->name] = before;
        const std::tuple cost(symbol->is_batch, broken, -*size);
        if (least_cost && *least_cost <= cost) continue;
        least_cost = cost;
        best = symbol;
      }
      if (!least_cost) return std::nullopt;
      sizes[best->name] = -std::get<2>(*least_cost);
      std::erase(open, best);
    }
    return sizes;
  }

  const ValidSizes& valid_;
  const std::vector<Condition> conditions_;
  const std::int64_t batch_size_;
  const std::int64_t size_;
  const SizeSet all_sizes_;
  int tests_ = 0;
};

Bindings ValidSizes::choose(std::int64_t batch_size, std::int64_t size) const {
  Search search(*this, others_, batch_size, size);
  if (symbols_.empty() || symbols_.size() > most_searched) return search.each_near(size);
  std::optional<Bindings> sizes;
  if (mask_excess_.is_formula()) {
    std::vector<Condition> conditions{{.zeros = {mask_excess_}}};
    conditions.insert(conditions.end(), others_.begin(), others_.end());
    sizes = Search(*this, std::move(conditions), batch_size, size).find_close();
  }
  if (!sizes) sizes = search.find_close();
  if (!sizes) sizes = search.find_any();
  return sizes ? *sizes : search.each_near(size);
}

}  // namespace onnx_lsp
