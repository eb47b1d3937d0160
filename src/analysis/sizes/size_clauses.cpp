// Puts a set of sizes into words: as ranges if it is a few of them, and otherwise by its remainders.

#include "onnx_lsp/analysis/sizes/valid_sizes.h"

namespace onnx_lsp {
namespace {

using Span = SizeSet::Span;
using Sizes = std::vector<std::int64_t>;

constexpr size_t most_ranges = 3;
/// A clause lists no more sizes or remainders than this.
constexpr size_t most_in_a_clause = 6;

std::string one_of(std::string_view subject, const Sizes& numbers, bool is_negated = false) {
  if (numbers.size() == 1) return fmt::format("{} {} {}", subject, is_negated ? "!=" : "==", numbers.front());
  return fmt::format("{} {} ({})", subject, is_negated ? "not in" : "in", fmt::join(numbers, ", "));
}

/// Spells the test that a number is in one of some spans, where it is from `least` to `most` anyway.
std::string within(std::string_view subject, const std::vector<Span>& spans, std::int64_t least,
                   std::int64_t most) {
  std::vector<std::string> alternatives;
  Sizes singles;
  for (const auto& [first, last] : spans) {
    if (first == last) {
      singles.push_back(first);
    } else {
      alternatives.push_back(first <= least ? fmt::format("{} <= {}", subject, last)
                             : last >= most ? fmt::format("{} >= {}", subject, first)
                                            : fmt::format("{} <= {} <= {}", first, subject, last));
    }
  }
  if (!singles.empty()) alternatives.push_back(one_of(subject, singles));
  return fmt::to_string(fmt::join(alternatives, " or "));
}

/// Gives the shortest start of a list of flags that the whole list repeats.
std::vector<bool> shortest_cycle(std::vector<bool> flags) {
  size_t length = 1;
  while (flags.size() % length != 0 || !std::equal(flags.begin() + length, flags.end(), flags.begin()))
    ++length;
  flags.resize(length);
  return flags;
}

std::string remainders_text(const std::vector<bool>& is_allowed) {
  const std::string subject = fmt::format("{{0}} % {}", is_allowed.size());
  Sizes allowed;
  Sizes others;
  std::vector<Span> spans;
  for (std::int64_t remainder = 0; remainder < std::ssize(is_allowed); ++remainder) {
    (is_allowed[remainder] ? allowed : others).push_back(remainder);
    if (!is_allowed[remainder]) continue;
    if (spans.empty() || spans.back().last + 1 < remainder) spans.push_back({remainder, remainder});
    spans.back().last = remainder;
  }
  if (allowed.size() <= std::min(most_in_a_clause, others.size())) return one_of(subject, allowed);
  return others.size() <= most_in_a_clause ? one_of(subject, others, true)
                                           : within(subject, spans, 0, std::ssize(is_allowed) - 1);
}

/// Describes a set by the remainders of its largest sizes. Smaller sizes with other remainders are
/// exceptions.
std::vector<Clause> periodic_clauses(const SizeSet& sizes, std::int64_t least) {
  const std::int64_t period = sizes.period();
  const std::int64_t first = sizes.first_from(1).value_or(1);
  const std::int64_t last = sizes.last_up_to(largest_size).value_or(1);
  std::vector<bool> is_usual(period);
  std::int64_t last_exception = 0;
  for (std::int64_t remainder = 0; remainder < period; ++remainder) {
    const std::int64_t own_last = sizes.last_with(remainder).value_or(0);
    is_usual[remainder] = own_last > 0 && own_last > last - period;
    if (!is_usual[remainder]) last_exception = std::max(last_exception, own_last);
  }
  is_usual = shortest_cycle(std::move(is_usual));
  const auto fits = [&](std::int64_t size) -> bool { return is_usual[size % std::ssize(is_usual)]; };

  std::vector<Clause> clauses;
  if (is_usual.size() > 1) {
    Clause& clause = clauses.emplace_back(remainders_text(is_usual));
    for (std::int64_t size = last; size > std::max(last - period, last_exception); --size) {
      if (!fits(size)) clause.ruled_out.push_back(size);
    }
    Sizes exceptions;
    for (auto size = sizes.first_from(1);
         size && *size <= last_exception && *size < first + (period * std::ssize(is_usual)) &&
         exceptions.size() <= most_in_a_clause;
         size = sizes.first_from(*size + 1)) {
      if (!fits(*size)) exceptions.push_back(*size);
    }
    const bool is_listed = !exceptions.empty() && exceptions.size() <= most_in_a_clause &&
                           exceptions.back() == last_exception && sizes.runs(1).front().last < last_exception;
    if (last_exception > 0)
      clause.pattern += " or " + (is_listed ? one_of("{0}", exceptions)
                                            : within("{0}", {{least, last_exception}}, least, largest_size));
  }
  // A bound is worth saying only if it rules out a size that the remainders allow.
  std::int64_t below = first - 1;
  while (below >= least && below > last_exception && !fits(below)) --below;
  if (below >= least) clauses.push_back({fmt::format("{{0}} >= {}", first), {below}});
  std::int64_t above = last + 1;
  while (!fits(above)) ++above;
  if (above <= largest_size) clauses.push_back({fmt::format("{{0}} <= {}", last), {above}});
  return clauses;
}

}  // namespace

std::vector<Clause> clauses_for(const SizeSet& sizes, std::int64_t least) {
  const std::vector<Span> runs = sizes.runs(most_ranges + 1);
  if (runs.size() > most_ranges) return periodic_clauses(sizes, least);
  Sizes edges;
  for (const auto& [first, last] : runs | std::views::reverse) {
    if (last < largest_size) edges.push_back(last + 1);
    if (first > least) edges.push_back(first - 1);
  }
  if (edges.empty()) return {};
  const auto [first, last] = runs.front();
  // The two ends of one range have nodes of their own.
  if (runs.size() == 1 && edges.size() == 2 && first < last)
    return {{fmt::format("{{0}} >= {}", first), {first - 1}}, {fmt::format("{{0}} <= {}", last), {last + 1}}};
  return {{within("{0}", runs, least, largest_size), std::move(edges)}};
}

}  // namespace onnx_lsp
