#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include <chrono>
#include <reproc++/reproc.hpp>

#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/process.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

/// A cancellation or the limit on time is noticed within this time.
constexpr reproc::milliseconds patience(50);
constexpr int kill_signal = 9;
/// Of what libraries print in the runner, about this much is kept, and the start of its last line is shown.
constexpr size_t longest_log = 16 << 10;
constexpr size_t longest_last_words = 300;

}  // namespace

struct RunnerProcess::Child {
  Child();
  /// Appends what the runner has written to a stream. Returns false at the end of that stream.
  bool read(reproc::stream stream, std::string& bytes);
  std::string cause_of_end(std::string& log);

  reproc::process process;
};

RunnerProcess::RunnerProcess() = default;
RunnerProcess::~RunnerProcess() = default;

RunnerProcess::Child::Child() {
  reproc::options options;
  options.redirect.err.type = reproc::redirect::pipe;
  options.stop = {{reproc::stop::kill, reproc::infinite}};
  options.nonblocking = true;
  if (const std::error_code error =
          process.start(std::vector<std::string>{own_executable().string(), runner_argument}, options))
    throw Error("cannot start the runner: {}", words_for(error));
}

bool RunnerProcess::Child::read(reproc::stream stream, std::string& bytes) {
  std::array<std::uint8_t, size_t{1} << 16> buffer;
  const auto [count, error] = process.read(stream, buffer.data(), buffer.size());
  if (!error) bytes.append(reinterpret_cast<const char*>(buffer.data()), count);
  return !error || error == std::errc::operation_would_block || error == std::errc::interrupted;
}

std::optional<RunnerProcess::Interruption> RunnerProcess::ask(const Json& request, double time_limit,
                                                              const ShouldStop& should_stop,
                                                              const Take& take) {
  using Clock = std::chrono::steady_clock;
  absl::Cleanup end_runner = [&] { child_.reset(); };
  const bool is_new = !child_;
  if (is_new) child_ = std::make_unique<Child>();
  const std::string outgoing = packed(request);
  std::string_view unsent = outgoing;
  std::string incoming;
  std::string log;
  for (auto last_heard = Clock::now();;) {
    if (should_stop && should_stop()) throw Cancelled();
    if (time_limit > 0 && std::chrono::duration<double>(Clock::now() - last_heard).count() > time_limit)
      return Interruption{.has_timed_out = true};
    const auto [events, error] = child_->process.poll(
        reproc::event::out | reproc::event::err | (unsent.empty() ? 0 : reproc::event::in), patience);
    if ((events & reproc::event::in) != 0) {
      const auto [count, failure] =
          child_->process.write(reinterpret_cast<const std::uint8_t*>(unsent.data()), unsent.size());
      unsent.remove_prefix(!failure ? count : failure == std::errc::broken_pipe ? unsent.size() : 0);
    }
    if ((events & reproc::event::err) != 0)
      child_->read(reproc::stream::err, log.erase(0, log.size() - std::min(log.size(), longest_log)));
    if ((error && error != std::errc::interrupted) ||
        ((events & reproc::event::out) != 0 && !child_->read(reproc::stream::out, incoming)))
      break;
    while (const auto message = take_message(incoming)) {
      if (message->contains("error"))
        throw Error(message->value("remedy", Remedy::None), "{}", message->at("error").get<std::string>());
      if (message->contains("done")) {
        std::move(end_runner).Cancel();
        return std::nullopt;
      }
      if (!message->contains("share")) last_heard = Clock::now();
      take(*message);
    }
  }
  if (is_new) return Interruption{.cause = child_->cause_of_end(log)};
  std::move(end_runner).Invoke();
  return ask(request, time_limit, should_stop, take);
}

std::string RunnerProcess::Child::cause_of_end(std::string& log) {
  const int status =
      process.stop({{reproc::stop::wait, reproc::milliseconds(1000)}, {reproc::stop::kill, reproc::infinite}})
          .first;
  read(reproc::stream::err, log);
  absl::StripTrailingAsciiWhitespace(&log);
  const std::string words =
      log.empty() ? ""
                  : "; it last said " + quote(shortened(log.substr(log.rfind('\n') + 1), longest_last_words));
  if (status == signal_status + kill_signal)
    return "the runner was killed, which the system does when memory runs out" + words;
  if (const std::string_view crash = crash_of(status); !crash.empty())
    return fmt::format("ONNX Runtime crashed with {}{}", crash, words);
  return status > signal_status
             ? fmt::format("the runner was killed by signal {}{}", status - signal_status, words)
             : fmt::format("the runner ended with the status {} and no results{}", status, words);
}

}  // namespace onnx_lsp
