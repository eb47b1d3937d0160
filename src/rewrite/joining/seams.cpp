#include "onnx_lsp/rewrite/joining/seams.h"

#include "onnx_lsp/rewrite/joining/steps.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Sources = std::vector<std::optional<size_t>>;

/// The ways to pair more ports than this are not counted, and a message lists no more of them.
constexpr size_t most_ports = 8;

bool can_feed(const Facts& source, const Facts& input) {
  if (source.kind == Kind::Unknown || input.kind == Kind::Unknown) return true;
  return source.kind == input.kind &&
         (source.dtype == input.dtype || source.dtype == 0 || input.dtype == 0) &&
         !shapes_conflict(source, input) &&
         (!source.element || !input.element || can_feed(*source.element, *input.element));
}

std::string ports_text(const std::vector<Port>& ports, const std::vector<size_t>& chosen) {
  std::string text;
  for (const size_t at : chosen | std::views::take(most_ports))
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", quote(ports[at].name),
                        describe(ports[at].facts.without_contents()));
  return chosen.empty() ? "nothing" : text + (chosen.size() > most_ports ? ", …" : "");
}

/// Finds the pairings of outputs with inputs of their types that have the most pairs.
struct Pairings {
  const std::vector<Port>& earlier;
  const std::vector<Port>& inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> wanted;
  Sources best;
  size_t most_pairs = 0;
  size_t ways = 0;

  void search(size_t next, size_t pairs, Sources& sources) {
    if (ways > 1 && std::min(pairs + wanted.size() - next, outputs.size()) <= most_pairs) return;
    if (next == wanted.size()) {
      if (pairs > most_pairs) std::tie(best, most_pairs, ways) = std::tuple(sources, pairs, 0);
      ways += pairs == most_pairs ? 1 : 0;
      return;
    }
    for (const size_t output : outputs) {
      if (std::ranges::count(sources, output) > 0 ||
          !can_feed(earlier[output].facts, inputs[wanted[next]].facts))
        continue;
      sources[wanted[next]] = output;
      search(next + 1, pairs + 1, sources);
      sources[wanted[next]].reset();
    }
    search(next + 1, pairs, sources);
  }
};

void pair_by_type(const std::vector<Port>& earlier, const std::vector<Port>& inputs, Sources& sources) {
  Pairings pairings{earlier, inputs};
  for (size_t at = 0; at < earlier.size(); ++at) {
    if (earlier[at].part == earlier.back().part && !earlier[at].is_input &&
        std::ranges::count(sources, at) == 0)
      pairings.outputs.push_back(at);
  }
  for (size_t at = 0; at < inputs.size(); ++at) {
    if (!sources[at] && !inputs[at].has_default) pairings.wanted.push_back(at);
  }
  if (pairings.outputs.size() == 1 && pairings.wanted.size() == 1)
    return void(sources[pairings.wanted.front()] = pairings.outputs.front());
  const std::string ports =
      fmt::format("{} gives {}, and {} takes {}", earlier.back().part, ports_text(earlier, pairings.outputs),
                  inputs.front().part, ports_text(inputs, pairings.wanted));
  const auto fit = [&](size_t output, size_t input) {
    return can_feed(earlier[output].facts, inputs[input].facts);
  };
  std::erase_if(pairings.wanted, [&](size_t input) {
    return std::ranges::none_of(pairings.outputs, [&](size_t output) { return fit(output, input); });
  });
  std::erase_if(pairings.outputs, [&](size_t output) {
    return std::ranges::none_of(pairings.wanted, [&](size_t input) { return fit(output, input); });
  });
  if (pairings.wanted.empty()) throw Refusal("no output fits an input: " + ports);
  if (std::max(pairings.outputs.size(), pairings.wanted.size()) <= most_ports) pairings.search(0, 0, sources);
  if (pairings.ways == 1) return void(sources = pairings.best);
  Refusal refusal("the parts fit in more than one way: " + ports + "; say which output feeds which input");
  refusal.remedy = Remedy::Connect;
  throw std::move(refusal);
}

}  // namespace

std::string Port::text() const {
  return fmt::format("the {} {} of {}", is_input ? "input" : "output", quote(name), part);
}

Refusal seam_mismatch(const Port& source, const Port& input) {
  return Refusal(fmt::format("{} is {}, and cannot feed {}, which is {}", source.text(),
                             describe(source.facts.without_contents()), input.text(), describe(input.facts)));
}

Sources find_sources(const std::vector<Port>& earlier, const std::vector<Port>& inputs,
                     NamePairs& connections) {
  if (inputs.empty()) throw Refusal(fmt::format("the part after {} has no input", earlier.back().part));
  Sources sources(inputs.size());
  const auto nearest = [&](absl::FunctionRef<bool(const Port&)> is_it) -> std::optional<size_t> {
    const auto found = std::find_if(earlier.rbegin(), earlier.rend(), is_it);
    return found != earlier.rend() ? std::optional<size_t>(earlier.rend() - found - 1) : std::nullopt;
  };
  for (size_t at = 0; at < inputs.size(); ++at) {
    const Port& input = inputs[at];
    for (auto each = connections.begin(); each != connections.end() && !sources[at];) {
      if (is_named(each->second, input.part, input.name))
        sources[at] = nearest([&](const Port& port) { return is_named(each->first, port.part, port.name); });
      each = sources[at] ? connections.erase(each) : std::next(each);
    }
  }
  for (size_t at = 0; at < inputs.size(); ++at) {
    if (!sources[at])
      sources[at] = nearest([&](const Port& port) {
        return !port.is_input && !port.is_consumed && port.name == inputs[at].name;
      });
  }
  if (std::ranges::none_of(sources,
                           [&](const auto& each) {
                             return each && !earlier[*each].is_input &&
                                    earlier[*each].part == earlier.back().part;
                           }) &&
      std::ranges::count(sources, std::optional<size_t>()) > 0)
    pair_by_type(earlier, inputs, sources);
  for (size_t at = 0; at < inputs.size(); ++at) {
    const Port& input = inputs[at];
    if (!sources[at] && !input.has_default)
      sources[at] = nearest([&](const Port& port) {
        return port.is_input && !port.has_default && port.name == input.name &&
               can_feed(port.facts, input.facts);
      });
    if (sources[at] && !can_feed(earlier[*sources[at]].facts, input.facts))
      throw seam_mismatch(earlier[*sources[at]], input);
  }
  return sources;
}

}  // namespace onnx_lsp
