// Tunes glibc's allocator. Those of Windows and macOS are used as they are.

#include "onnx_lsp/support/platform.h"

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#endif

namespace onnx_lsp {

#ifdef __GLIBC__

/// Grows the heap by what a large model needs, and asks for huge pages there. Else a third of a command's
/// time goes to the kernel, which hands out small pages one by one. No page is taken until it is used.
static void start_on_huge_pages() {
  constexpr int growth = 48 << 20;
  constexpr size_t page = 64 << 10;
  constexpr size_t more_than_is_free = 1 << 20;
  mallopt(M_TOP_PAD, growth);
  void* const start = aligned_alloc(page, more_than_is_free);
  madvise(start, growth, MADV_HUGEPAGE);
  free(start);
}

void prepare_heap(bool is_long_lived) {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  if (is_long_lived) {
    // Snapshots are built on any thread. With a heap for each, what one frees is of no use to the next.
    mallopt(M_ARENA_MAX, 1);
    return;
  }
  start_on_huge_pages();
  // Each time that a heap grows, the other threads wait for their pages.
  mallopt(M_TOP_PAD, 8 << 20);
}

void return_free_memory() { malloc_trim(0); }

#else

void prepare_heap(bool /*is_long_lived*/) {}
void return_free_memory() {}

#endif

}  // namespace onnx_lsp
