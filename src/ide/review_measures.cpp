#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/ide/review.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_sizes_listed = 6;

/// A count, of which some may not be known.
struct Amount {
  double known = 0;
  bool is_whole = true;
};

std::string scaled(double amount, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; amount >= step && std::next(unit) != units.end(); ++unit) amount /= step;
  return fmt::format("{:.{}f}{}", amount, unit == units.begin() ? 0 : 2, *unit);
}

std::string in_powers(double amount) { return scaled(amount, 1000, {"", " K", " M", " G", " T"}); }
std::string in_full(double amount) { return number_text(static_cast<std::int64_t>(amount)); }

Measure compared_measure(std::string name, Amount before, Amount after, std::string (*spell)(double)) {
  const auto text = [&](Amount each) {
    return each.is_whole ? spell(each.known) : each.known == 0 ? "unknown" : "at least " + spell(each.known);
  };
  const double percent = before.known > 0 ? 100 * (after.known / before.known - 1) : 0;
  const bool is_told = before.is_whole && after.is_whole && std::abs(percent) >= 0.5;
  return {std::move(name), text(before), text(after), is_told ? fmt::format("{:+.0f}%", percent) : ""};
}

/// Chooses a size for the symbols of both versions, so that each axis of an input has one size in both.
Bindings sizes_for(const Snapshot& before, const Snapshot& after) {
  Bindings sizes = after.valid_sizes().choose(1, shown_size);
  const auto size_of = [&](const Dim& size) {
    const auto chosen = sizes.find(size.text());
    return chosen != sizes.end() ? std::optional(chosen->second) : size.integer();
  };
  for (const Value* input : after.index().main().inputs) {
    const Value* old = input != nullptr ? before.index().main().find(input->name) : nullptr;
    if (old == nullptr) continue;
    const Dims was = before.facts(*old).shape.value_or(Dims());
    const Dims now = after.facts(*input).shape.value_or(Dims());
    for (size_t axis = 0; axis < std::min(was.size(), now.size()); ++axis) {
      const auto fixed = was[axis].integer();
      if (fixed && !now[axis].integer() && now[axis].is_known()) sizes[now[axis].text()] = *fixed;
      if (const auto size = size_of(now[axis]); size && !fixed && was[axis].is_known())
        sizes.try_emplace(was[axis].text(), *size);
    }
  }
  sizes.merge(before.valid_sizes().choose(1, shown_size));
  return sizes;
}

}  // namespace

std::string brief_bytes(double amount) {
  return scaled(amount, 1024, {" bytes", " KiB", " MiB", " GiB", " TiB"});
}

Measures measure_both(const Snapshot& before, const Snapshot& after) {
  const Bindings sizes = sizes_for(before, after);
  Bindings used;
  const auto amount = [&](const Tally& tally) {
    const Tally fixed = tally.substitute([&](const Dim& symbol) {
      const auto chosen = sizes.find(symbol.text());
      // A size that depends on data gets the usual sample size.
      return Dim(used[symbol.text()] = chosen != sizes.end() ? chosen->second : shown_size);
    });
    return Amount{fixed.estimate(shown_size), fixed.is_known()};
  };
  const auto amounts = [&](const Snapshot& snapshot) {
    const Costs costs = count_costs(snapshot.index(), snapshot.inference(), snapshot.modules());
    Amount peak{.is_whole = costs.unsized.empty()};
    for (const Moment& each : costs.peaks) peak.known = std::max(peak.known, amount(each.bytes).known);
    const auto nodes = std::ranges::count_if(
        snapshot.index().nodes(), [](const Node& each) { return each.proto->op_type() != "Constant"; });
    const Cost& total = costs.of_module.front();
    return std::array{Amount{static_cast<double>(nodes)}, amount(total.weight_bytes), amount(total.macs),
                      peak};
  };
  const auto was = amounts(before);
  const auto now = amounts(after);
  std::vector<std::string> listed;
  for (const auto& [name, size] : used | std::views::take(most_sizes_listed))
    listed.push_back(fmt::format("{}={}", printable(name), size));
  if (used.size() > most_sizes_listed) listed.emplace_back("…");
  return {{compared_measure("Nodes, without Constant", was[0], now[0], in_full),
           compared_measure("Weights", was[1], now[1], brief_bytes),
           compared_measure("Multiply-accumulates", was[2], now[2], in_powers),
           compared_measure("Peak of activations", was[3], now[3], brief_bytes)},
          fmt::to_string(fmt::join(listed, ", "))};
}

}  // namespace onnx_lsp
