#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "json.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// A runner, as the process that asks sees it. That is this executable started again, or in a browser a
/// worker that has ONNX Runtime. It starts at the first request, serves the later ones too, and is killed
/// when this object is destroyed.
class RunnerProcess {
 public:
  /// Why a request was not served to its end.
  struct Interruption {
    bool has_timed_out = false;
    /// Says how the runner has ended, unless it was stopped for time.
    std::string cause;
  };
  using Take = std::function<void(const Json&)>;
  struct Child;

  RunnerProcess();
  ~RunnerProcess();

  /// Sends a request, and gives `take` each message that comes of it. The runner is stopped once it has found
  /// nothing for `time_limit` seconds, unless that is 0. Throws `Error` if the runner cannot start or cannot
  /// serve the request, and `Cancelled` when `should_stop` says to.
  ///
  /// An earlier model may have harmed the runner. So if a runner that is not new crashes, the request is sent
  /// again, and `take` sees its messages from their start.
  std::optional<Interruption> ask(const Json& request, double time_limit, const ShouldStop& should_stop,
                                  const Take& take);

 private:
  std::unique_ptr<Child> child_;
};

}  // namespace onnx_lsp
