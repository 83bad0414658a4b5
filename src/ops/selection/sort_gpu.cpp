// Sort and top-k on a GPU.
//
//  - Short rows are sorted in a group's memory, as runs that are then merged in pairs.
//  - Long rows take a radix sort.
//  - For a small k, the row is cut into blocks. Its k best lie in the blocks that have the k best
//    of the blocks' best entries, so the problem repeats on those, and few entries are ever sorted.
//  - For a larger k, a radix select finds the k best, and only those are sorted.
#include <bit>
#include <cmath>

#include <plait/ops/reductions.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/selection/problems.hpp"

namespace plait::ops {
namespace {

// These four are as in the kernels.
struct SortingPlan {
  Walk<3> walk;
  std::array<std::int64_t, 3> steps;
  std::uint32_t length, k;
  DType type;
  std::uint32_t has_values;
  DType index_type;
  std::uint32_t flip;
};
struct SortStage {
  std::uint32_t is_input = 0, count = 0, is_last = 0, written = 0;
  std::uint32_t run = 0, kept = 0, runs = 1, blocks = 0;
};
struct Narrowing {
  std::uint32_t pass, passes, splits, span;
  std::array<std::uint32_t, 3> earlier = {}, digit = {};
};
struct RadixPass {
  std::uint32_t tiles, shift, word, is_first, is_last, unused;
};

constexpr std::uint32_t kPerThread = 8, kRecordWords = 264, kDigits = 256;
constexpr std::uint32_t kMostForBlocks = 256, kDeepestBlock = 64;

std::uint32_t parts(std::uint64_t whole, std::uint64_t part) {
  return static_cast<std::uint32_t>(divide_up(whole, part));
}

class GpuSort {
 public:
  GpuSort(Call& call, const Sorting& problem, Views views)
      : call_(call),
        list_(call.list()),
        views_(views),
        none_(nothing_of(views[1])),
        plan_{problem.rows.walk(),
              problem.along.strides,
              static_cast<std::uint32_t>(problem.along.extent),
              static_cast<std::uint32_t>(problem.k),
              problem.type,
              problem.has_values ? 1U : 0U,
              problem.index_type,
              problem.descending ? ~0U : 0U},
        rows_(plan_.walk.rows),
        bytes_(static_cast<std::uint32_t>(size_of(problem.type))),
        key_bytes_(problem.key_bytes),
        is_cuda_(call.traits().target.format == hal::Format::cuda),
        longest_run_(is_cuda_ ? 2048 : 1024) {}

  void record() {
    const Source input = {views_[0], plan_.length, true};
    const std::uint64_t length = plan_.length, k = plan_.k;
    if (k <= kMostForBlocks) {
      keep_best(input, true);
    } else if (length > 4 * longest_run_ && length >= 4 * k && k <= 1 << 20) {
      merge_sort(select_by_radix(), true);
    } else if (length <= longest_run_ << (key_bytes_ / 4) ||
               rows_ * length <= std::uint64_t{1} << (13 + std::min(key_bytes_, 6U)) ||
               !has_radix_sort()) {
      merge_sort(input, true);
    } else {
      radix_sort();
    }
  }

 private:
  /// Rows of the input, or of entries.
  struct Source {
    AnyBuffer view;
    std::uint32_t count;
    bool is_input = false;
  };

  const Kernel& kernel(KernelFile file, const char* entry, bool specialises = false) const {
    return call_.kernel(file, DType::opaque, entry, {}, InPlace::no, {.specialises = specialises});
  }
  // Its tiles take more group memory than Vulkan and WebGPU promise, though most devices have it.
  bool has_radix_sort() const {
    return call_.attachments().get<bool>("has radix sort", [&] {
      try {
        kernel("radix_sort", "move_by_digit");
      } catch (const Error& error) {
        if (error.code() != Errc::unsupported) throw;
        return std::make_shared<bool>(false);
      }
      return std::make_shared<bool>(true);
    });
  }
  Source make_entries(std::uint32_t count) const {
    return {list_.temporary(DType::u32, {rows_, count, bytes_ == 8 ? 4 : 2}), count};
  }
  Source output_of(const SortStage& stage) const {
    return stage.is_last != 0 ? Source{views_[1], 0} : make_entries(stage.written);
  }

  // Each of these three returns the k best entries of each row, in order. If `is_last` it writes
  // them to the outputs instead.
  Source keep_best(const Source& source, bool is_last) const {
    const std::uint32_t count = source.count, k = plan_.k;
    const bool is_much = count > 2 * longest_run_ || (count >= 128 && rows_ * count >= 1 << 19);
    if (!is_much || count < 8 * k) return merge_sort(source, is_last);
    // The two sorts that follow cost least together if they are equally long.
    const std::uint32_t deepest = std::min(kDeepestBlock, longest_run_ / k);
    const auto balanced = static_cast<std::uint32_t>(std::sqrt(double{1} * count * k));
    const std::uint32_t blocks =
        std::bit_ceil(std::max(parts(count, deepest), std::min(balanced, longest_run_)));
    SortStage stage = {source.is_input, count, is_last, k, 0, k, 1, blocks};
    const Source bests = make_entries(blocks);
    list_.dispatch(kernel("merge_sort", "best_of_blocks", true), threads_for(rows_, blocks),
                   source.view, bests.view, plan_, stage);
    stage.run = std::max(std::bit_ceil(parts(count, blocks) * k), kPerThread);
    return sort_runs(source, keep_best(bests, false).view, stage);
  }

  Source merge_sort(const Source& source, bool is_last) const {
    const auto stage_for = [&](const Source& from, std::uint32_t run, std::uint32_t merged) {
      const std::uint32_t runs = parts(from.count, merged), kept = std::min(plan_.k, merged);
      const std::uint32_t written =
          (runs - 1) * kept + std::min(kept, from.count - (runs - 1) * merged);
      return SortStage{from.is_input, from.count, is_last && runs == 1, written, run, kept, runs};
    };
    const std::uint32_t run = std::bit_ceil(std::clamp(source.count, kPerThread, longest_run_));
    SortStage stage = stage_for(source, run, run);
    Source sorted = sort_runs(source, none_, stage);
    while (stage.runs > 1) {
      stage = stage_for(sorted, stage.kept, 2 * stage.kept);
      const Source merged = output_of(stage);
      list_.dispatch(kernel("merge_sort", "merge_runs"), threads_for(rows_, sorted.count),
                     sorted.view, views_[0], merged.view, is_last ? views_[2] : none_, plan_,
                     stage);
      sorted = merged;
    }
    return sorted;
  }

  Source sort_runs(const Source& source, const AnyBuffer& winners, const SortStage& stage) const {
    Source sorted = output_of(stage);
    const std::uint64_t groups = divide_up(rows_ * stage.runs * stage.run, longest_run_);
    list_.dispatch(kernel("merge_sort", "sort_runs", true),
                   threads_for(groups, longest_run_ / kPerThread), source.view, winners, views_[0],
                   sorted.view, stage.is_last != 0 ? views_[2] : none_, plan_, stage);
    return sorted;
  }

  // The k best entries of each row, in no order.
  Source select_by_radix() const {
    std::vector<std::array<std::uint32_t, 3>> digits;
    for (std::uint32_t byte = 0; byte < bytes_; ++byte) {
      digits.emplace_back()[byte / 4] = 0xff000000U >> byte % 4 * 8;
    }
    for (std::uint32_t byte = parts(std::bit_width(plan_.length - 1), 8); byte-- > 0;) {
      digits.push_back({0, 0, 0xffU << byte * 8});
    }
    digits.emplace_back();
    constexpr std::uint64_t kChunk = kPerThread * kGroup, kEnoughGroups = 2048;
    const auto span = static_cast<std::uint32_t>(
        kChunk * std::clamp<std::uint64_t>(rows_ * plan_.length / kChunk / kEnoughGroups, 1, 64));
    Narrowing step = {0, static_cast<std::uint32_t>(digits.size()), parts(plan_.length, span),
                      span};
    threads_for(rows_ * step.passes, kRecordWords);  // Words are numbered in 32 bits.
    const auto records = list_.temporary<std::uint32_t>({rows_ * step.passes * kRecordWords});
    list_.fill(records, 0);
    Source best = make_entries(plan_.k);
    for (; step.pass < step.passes; ++step.pass) {
      step.earlier = std::exchange(step.digit, digits[step.pass]);
      list_.dispatch(kernel("merge_sort", "narrow_down"), threads_for(rows_ * step.splits, kGroup),
                     views_[0], records, best.view, plan_, step);
    }
    return best;
  }

  void radix_sort() const {
    const std::uint64_t threads = is_cuda_ ? 512 : 256, tile = threads * (is_cuda_ ? 16 : 24);
    const std::uint32_t tiles = parts(plan_.length, tile);
    threads_for(rows_ * tiles, tile);  // Keys are numbered in 32 bits.
    const Grid grid = threads_for(rows_ * tiles, threads);
    const auto words = [&] { return list_.temporary(DType::u32, {rows_ * tiles * tile}); };
    const AnyBuffer tallies = list_.temporary(DType::u32, {rows_, tiles, kDigits});
    const AnyBuffer sums = tallies.reinterpret(DType::i32);
    AnyBuffer keys = words(), positions = nothing_of(tallies), spare_keys, spare_positions;
    for (std::uint32_t byte = 0; byte < key_bytes_; ++byte) {
      // A narrow key lies at the top of its word. A wide one is sorted as two words in turn.
      constexpr std::uint32_t kMade = 2;
      const std::uint32_t word = byte % 4 != 0 ? kMade : bytes_ == 8 && byte == 0 ? 1 : 0;
      const RadixPass pass = {tiles, (byte + 8 - bytes_) % 4 * 8, word, byte == 0,
                              byte + 1 == key_bytes_};
      list_.dispatch(kernel("radix_sort", "count_digits"), grid, views_[0], positions, keys,
                     tallies, plan_, pass);
      prefix_sum(list_, sums, 1, sums);
      if (pass.is_last != 0) {
        spare_keys = views_[1];
        spare_positions = views_[2];
      } else if (byte < 2) {
        if (byte == 0) spare_keys = words();
        spare_positions = words();
      }
      list_.dispatch(kernel("radix_sort", "move_by_digit"), grid, keys, positions, tallies,
                     views_[0], spare_keys, spare_positions, plan_, pass);
      std::swap(keys, spare_keys);
      std::swap(positions, spare_positions);
    }
  }

  Call& call_;
  Commands& list_;
  Views views_;
  AnyBuffer none_;
  SortingPlan plan_;
  std::uint64_t rows_;
  std::uint32_t bytes_, key_bytes_;
  bool is_cuda_;
  std::uint32_t longest_run_;  ///< That a group sorts.
};

}  // namespace

void record_on_gpu(Call& call, const Sorting& problem, Views views) {
  GpuSort(call, problem, views).record();
}

}  // namespace plait::ops
