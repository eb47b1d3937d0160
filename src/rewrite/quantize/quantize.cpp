#include "onnx_lsp/rewrite/quantize/quantize.h"

#include "onnx_lsp/rewrite/budget.h"
#include "onnx_lsp/rewrite/quantize/plan.h"
#include "onnx_lsp/rewrite/run_timer.h"

namespace onnx_lsp {
namespace {

/// A search fits its result to the inputs that it tries, so it needs this share of the budget on those.
constexpr double needed_share = 0.9;
/// Calibrated ranges fit other inputs less well, so with those it goes on to this share while that costs
/// little.
constexpr double wanted_share = 0.3;
constexpr double little_slower = 1.15;
/// Layers go back to float if the model then takes less than this share of its time.
constexpr double clearly_faster = 0.96;
/// The time of a shorter run is mostly the runtime's own overhead, and decides nothing.
constexpr double least_telling_seconds = 1e-3;

/// The gains of all layers are measured with about this many multiply-adds, which take a minute.
constexpr double macs_for_gains = 2e12;

/// Takes one layer back, to float or only to a weight in int8.
struct Retreat {
  size_t layer;
  LayerForm form;
  /// The error that it takes away, as measured with this layer alone quantised.
  double error = 0;
};

class QuantizationSearch {
 public:
  QuantizationSearch(Draft::State stage, const Trying& trying)
      : trying_(trying), plan_(std::move(stage), trying), start_(plan_.fullest()) {}

  Attempt run() {
    Verifier* verifier = trying_.verifier;
    if (verifier == nullptr || !verifier->can_measure())
      return finished(start_, trying_.checked(plan_.written(start_.forms)));
    trade_off_.budget = verifier->allowed_error(trying_.model);
    timer_.emplace(trying_.host, verifier->first_inputs());
    trade_off_.seconds_before = timer_->seconds_of(trying_.model.model());
    leave_out_what_is_slower();
    const bool has_bargains = std::ranges::count(start_.forms, LayerForm::Static) > 0;
    const ErrorAims aims{
        trade_off_.budget * needed_share, trade_off_.budget * (has_bargains ? wanted_share : needed_share),
        [&](const std::vector<bool>& is_taken) {
          return !is_time_telling() || seconds_of(after(is_taken)) <= little_slower * seconds_of(start_);
        }};
    if (error_of(start_) > aims.wanted) {
      search_.emplace(find_retreats(aims));
      search_->reach(aims, [&](const std::vector<bool>& is_taken) { return error_of(after(is_taken)); });
    }
    return judged();
  }

 private:
  /// What is known of one choice of forms.
  struct Measured {
    std::optional<double> error;
    std::optional<double> seconds;
  };

  [[nodiscard]] double measure(std::span<const LayerForm> forms, size_t sets) {
    return trying_.measured(plan_.written(forms), sets);
  }

  double error_of(const LayerChoices& choices) {
    std::optional<double>& error = measured_[choices.forms].error;
    if (!error) error = measure(choices.forms, sets_for_errors);
    return *error;
  }

  [[nodiscard]] bool is_time_telling() const {
    return trade_off_.seconds_before.value_or(0) >= least_telling_seconds;
  }

  /// Timing a choice again can only lower its figure.
  double seconds_of(const LayerChoices& choices, bool is_again = false) {
    std::optional<double>& seconds = measured_[choices.forms].seconds;
    if (trade_off_.seconds_before && (!seconds || is_again))
      seconds = std::min(seconds.value_or(INFINITY),
                         timer_->seconds_of(plan_.written(choices.forms).model).value_or(INFINITY));
    return seconds.value_or(INFINITY);
  }

  /// Has the layers of a kind compute in float, if the model is faster so.
  void prefer_float_if_faster(LayerChoices& choices,
                              absl::FunctionRef<bool(const WeightedLayer&)> is_of_kind) {
    if (!is_time_telling()) return;
    LayerChoices other = choices;
    for (size_t at = 0; at < other.forms.size(); ++at) {
      if (multiplies_integers(other.forms[at]) && is_of_kind(plan_.layers()[at]))
        other.set(at, LayerForm::Stored, "it is slower in int8");
    }
    if (other.forms == choices.forms) return;
    // A busy machine slows whichever model it meets, so the result has to hold over several turns.
    for (const bool is_again : {false, true, true}) {
      const double seconds = seconds_of(choices, is_again);
      if (std::isinf(seconds) || seconds_of(other, is_again) >= clearly_faster * seconds) return;
    }
    choices = std::move(other);
  }

  /// One layer's time is lost in the noise, and depends on its neighbours' layouts, so whole kinds are tried.
  void leave_out_what_is_slower() {
    constexpr std::int64_t few_channels = 16;
    const auto is_convolution = [](const WeightedLayer& each) { return each.kind == LayerKind::Convolution; };
    prefer_float_if_faster(
        start_, [&](const auto& each) { return is_convolution(each) && each.inputs() < few_channels; });
    prefer_float_if_faster(start_, [](const auto& each) { return each.groups > 1; });
    prefer_float_if_faster(start_, is_convolution);
    prefer_float_if_faster(start_, std::not_fn(is_convolution));
  }

  /// Measures the squared error that each of some layers brings when it alone has its form.
  std::vector<double> gains_of(const std::vector<size_t>& layers, std::span<const LayerForm> forms) {
    double macs = 1;
    for (const WeightedLayer& each : plan_.layers()) macs += plan_.macs_of(each);
    const auto sets = static_cast<size_t>(
        std::clamp<double>(macs_for_gains / macs / trying_.most_attempts, 2, sets_for_gains));
    const auto error_with_only = [&](size_t begin, size_t end) {
      std::vector only(forms.size(), LayerForm::Float);
      for (const size_t layer : std::span(layers).subspan(begin, end - begin)) only[layer] = forms[layer];
      return measure(only, sets);
    };
    const std::vector<double> gains = measure_gains(layers.size(), error_with_only, trying_.most_attempts);
    std::vector<double> by_layer(forms.size());
    for (size_t at = 0; at < layers.size(); ++at) by_layer[layers[at]] = gains[at];
    return by_layer;
  }

  /// A layer can go back to a weight in int8, which costs time or in int4 bytes, and then to float.
  std::vector<Restoration> find_retreats(const ErrorAims& aims) {
    LayerChoices stored = start_;
    std::vector<size_t> beyond_stored;
    std::vector<size_t> all;
    double macs = 1;
    double elements = 0;
    for (size_t at = 0; at < start_.forms.size(); ++at) {
      if (start_.forms[at] == LayerForm::Float) continue;
      all.push_back(at);
      if (std::exchange(stored.forms[at], LayerForm::Stored) != LayerForm::Stored)
        beyond_stored.push_back(at);
      macs += plan_.macs_of(plan_.layers()[at]);
      elements += static_cast<double>(plan_.layers()[at].elements());
    }
    const std::vector<double> whole_gains = gains_of(beyond_stored, start_.forms);
    // Where the weights alone are well within the aim, none need go back, and no run is spent on them.
    const std::vector<double> weight_gains = error_of(stored) > aims.wanted * 0.6
                                                 ? gains_of(all, stored.forms)
                                                 : std::vector<double>(stored.forms.size());
    std::vector<Restoration> restorations;
    for (const size_t at : all) {
      const double bytes_share = static_cast<double>(plan_.layers()[at].elements()) / elements;
      const double cost = start_.forms[at] == LayerForm::Packed   ? bytes_share
                          : start_.forms[at] == LayerForm::Stored ? 0
                                                                  : plan_.macs_of(plan_.layers()[at]) / macs;
      if (start_.forms[at] != LayerForm::Stored) {
        restorations.push_back({std::max(0.0, whole_gains[at] - weight_gains[at]), cost});
        retreats_.push_back({at, LayerForm::Stored, std::sqrt(whole_gains[at])});
      }
      restorations.push_back({weight_gains[at], cost + bytes_share});
      retreats_.push_back({at, LayerForm::Float, std::sqrt(std::max(whole_gains[at], weight_gains[at]))});
    }
    return restorations;
  }

  [[nodiscard]] LayerChoices after(const std::vector<bool>& is_taken) const {
    LayerChoices choices = start_;
    for (size_t at = 0; at < is_taken.size(); ++at) {
      if (is_taken[at])
        choices.set(retreats_[at].layer, retreats_[at].form, reason_of_error(retreats_[at].error));
    }
    return choices;
  }

  /// Checks the result on all inputs, with those that the search has not seen, and retreats until it passes.
  Attempt judged() {
    std::optional<Attempt> best;
    do {
      LayerChoices choices = search_ ? after(search_->restored()) : start_;
      if (!choices.quantizes_any()) break;
      if (choices.forms != start_.forms)
        prefer_float_if_faster(choices, [](const WeightedLayer&) { return true; });
      Attempt attempt = trying_.checked(plan_.written(choices.forms));
      if (!attempt.check.fault) return finished(choices, std::move(attempt));
      if (!best || attempt.check.error <= best->check.error) best = std::move(attempt);
      if (!search_) search_.emplace(find_retreats({}));
    } while (search_->go_further());
    if (!best) best = trying_.checked(plan_.written(least_quantized().forms));
    if (!best->check.fault) return finished(least_quantized(), std::move(*best));
    if (best->check.is_only_too_far())
      best->check.fault = Refusal(fmt::format(
          "no quantised model stays within an error of {:.2g}; the least that was reached is {:.2g}",
          trade_off_.budget, best->check.error));
    return std::move(*best);
  }

  /// Finds the choice with the least error of those that were measured and quantise something.
  [[nodiscard]] LayerChoices least_quantized() const {
    LayerChoices best = after(std::vector<bool>(retreats_.size(), true));
    double least = INFINITY;
    best.forms = start_.forms;
    for (const auto& [forms, measured] : measured_) {
      if (!measured.error || *measured.error >= least || !LayerChoices{forms}.quantizes_any()) continue;
      least = *measured.error;
      best.forms = forms;
    }
    return best;
  }

  [[nodiscard]] bool stays_float(size_t layer, LayerForm form) const {
    return form == LayerForm::Float ||
           (form == LayerForm::Stored &&
            (plan_.layers()[layer].kind != LayerKind::Embedding || plan_.fullest().forms[layer] != form));
  }

  void add_points(const LayerChoices& chosen) {
    error_of(chosen);
    // The original was timed first, when the machine may have been busier.
    if (std::optional<double>& before = trade_off_.seconds_before)
      before = std::min(*before, timer_->seconds_of(trying_.model.model()).value_or(*before));
    for (const auto& [forms, measured] : measured_) {
      if (!measured.error || std::isinf(*measured.error)) continue;
      TradeOffPoint point{.error = *measured.error, .is_chosen = forms == chosen.forms};
      for (size_t at = 0; at < forms.size(); ++at) point.float_nodes += stays_float(at, forms[at]) ? 1 : 0;
      if (const double seconds = seconds_of({forms}); std::isfinite(seconds))
        point.time = seconds / *trade_off_.seconds_before;
      if (point.is_chosen && point.time) trade_off_.seconds_after = measured.seconds;
      trade_off_.points.push_back(point);
    }
    std::ranges::sort(trade_off_.points, {},
                      [](const auto& each) { return std::pair(each.float_nodes, -each.error); });
  }

  Attempt finished(const LayerChoices& choices, Attempt attempt) {
    if (timer_) add_points(choices);
    for (size_t at = 0; at < choices.forms.size(); ++at) {
      const WeightedLayer& layer = plan_.layers()[at];
      // A recurrent node has two weights, and is listed once.
      if (!stays_float(at, choices.forms[at]) || (at > 0 && plan_.layers()[at - 1].node == layer.node))
        continue;
      const bool is_stored =
          choices.forms[at] == LayerForm::Stored && layer.elements() >= least_elements_quantized;
      trade_off_.kept.push_back(
          float_node(*layer.node, choices.reasons[at] + (is_stored ? "; its weight is int8" : "")));
    }
    attempt.trade_off = std::move(trade_off_);
    return attempt;
  }

  const Trying& trying_;
  QuantizationPlan plan_;
  /// The forms that the search for a small enough error starts from.
  LayerChoices start_;
  std::optional<RunTimer> timer_;
  std::map<std::vector<LayerForm>, Measured> measured_;
  std::vector<Retreat> retreats_;
  std::optional<BudgetSearch> search_;
  TradeOff trade_off_;
};

}  // namespace

Attempt quantized(Draft::State stage, const Trying& trying) {
  return QuantizationSearch(std::move(stage), trying).run();
}

}  // namespace onnx_lsp
