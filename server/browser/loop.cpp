#include "browser/loop.h"

#include <cstdio>
#include <deque>
#include <future>

#include "browser/host.h"
#include "lsp/workspace/workers.h"

namespace onnx_lsp {

struct Workers::Queue {
  /// Whether one of the strand's tasks has started, and has not ended.
  bool is_busy = false;
};

/// There is one server in a module, so its tasks are in `Loop`.
struct Workers::Pool {};

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Long work stops this often, for the messages that have come.
constexpr auto reading_period = 25ms;
/// With nothing to do, the loop looks at its timers and its condition this often.
constexpr std::chrono::duration<double, std::milli> idle_period = 250ms;

struct Task {
  Workers::Strand strand;
  std::function<void()> run;
};

struct Timer {
  Clock::time_point due;
  std::function<void()> run;
};

class Loop {
 public:
  void read_if_due() {
    if (!is_reading_ && Clock::now() - last_read_ >= reading_period) wait_and_read(0);
  }

  void work_until(const std::function<bool()>& is_done) {
    while (!is_done()) {
      read_if_due();
      start_due_timers();
      if (!run_next_task()) wait_and_read(idle_period.count());
    }
  }

  /// Runs the tasks that are waiting, unless a task is running, which some of them may have to follow.
  void run_all_tasks() {
    while (running_ == 0 && run_next_task()) {
    }
  }

  std::function<void()> read_messages;
  std::deque<Task> tasks;
  std::vector<Timer> timers;

 private:
  void wait_and_read(double milliseconds) {
    host_wait(milliseconds);
    if (!std::exchange(is_reading_, true)) {
      read_messages();
      is_reading_ = false;
    }
    last_read_ = Clock::now();
  }

  void start_due_timers() {
    std::erase_if(timers, [&](const Timer& each) {
      const bool is_due = each.due <= Clock::now();
      if (is_due) tasks.push_back({nullptr, each.run});
      return is_due;
    });
  }

  /// A task of no strand goes first. So a request gets its snapshot before any later task of a strand, such
  /// as a save, would wait for that.
  bool run_next_task() {
    auto next = std::ranges::find(tasks, nullptr, &Task::strand);
    if (next == tasks.end())
      next = std::ranges::find_if(tasks, [](const Task& each) { return !each.strand->is_busy; });
    if (next == tasks.end()) return false;
    const Task task = std::move(*next);
    tasks.erase(next);
    ++running_;
    if (task.strand) task.strand->is_busy = true;
    try {
      task.run();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "onnx-lsp: internal error: %s\n", error.what());
    }
    if (task.strand) task.strand->is_busy = false;
    --running_;
    return true;
  }

  Clock::time_point last_read_;
  bool is_reading_ = false;
  /// The number of tasks that have started and not ended. All but the last of them are waiting.
  int running_ = 0;
};

Loop& loop() {
  static Loop only;
  return only;
}

}  // namespace

void set_reader(std::function<void()> read_messages) { loop().read_messages = std::move(read_messages); }
void work_until(const std::function<bool()>& is_done) { loop().work_until(is_done); }

bool has_been_set(const std::atomic<bool>& flag) {
  loop().read_if_due();
  return flag;
}

Workers::Workers() = default;
Workers::~Workers() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static): the other host's workers have state
Workers::Strand Workers::make_strand() { return std::make_shared<Queue>(); }
void Workers::post(std::function<void()> task) { post(nullptr, std::move(task)); }
void Workers::post(const Strand& strand, std::function<void()> task) {
  loop().tasks.push_back({strand, std::move(task)});
}

void Workers::call(const Strand& strand, std::function<void()> task) {
  std::packaged_task<void()> packaged(std::move(task));
  std::future<void> done = packaged.get_future();
  post(strand, [&] { packaged(); });
  work_until([&] { return done.wait_for(0s) == std::future_status::ready; });
  done.get();
}

void Workers::repeat(std::chrono::milliseconds period, std::function<void()> task) {
  loop().timers.push_back({Clock::now() + period, [this, period, task = std::move(task)] {
                             task();
                             repeat(period, task);
                           }});
}

void Workers::wait_until_idle(std::chrono::milliseconds /*at_most*/) { loop().run_all_tasks(); }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace onnx_lsp
