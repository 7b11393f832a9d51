#include <numeric>
#include <optional>
#include <vector>

#include "cuda/numbering.cuh"
#include "cuda/race.cuh"
#include "cuda/sampling.h"
#include "cuda/scan.cuh"
#include "ops/picker.h"
#include "ops/sampling_outputs.h"

// Samples one layer from all relations. The host must learn how many picks and nodes there are
// before it can ask for the outputs. Where fan-outs bound the picks, they are made and numbered in
// workspace first, so that one wait tells it both.
namespace edgewise::cuda {
namespace {

/// Each takes about 60 bytes of workspace.
constexpr int64_t kMostPicksAhead = int64_t{1} << 23;
/// A fault is reported as its seed times this, minus its PickFault.
constexpr Word kFaults = 8;
/// The report starts with a sum and a fault for each request.
constexpr int64_t kPerRequest = 2;

/// Makes the counts, which follow a free slot, fit for summing.
struct TakeFaults {
  int64_t* offsets;
  int64_t seeds;
  Word* fault;

  __device__ void operator()() const {
    const int64_t slot = thread_index();
    if (slot > seeds) return;
    const int64_t count = slot == 0 ? 0 : offsets[slot];
    if (count < 0) atomicMin(fault, ((slot - 1) * kFaults) - count);
    offsets[slot] = count < 0 ? 0 : min(count, int64_t{kLargestSum});
  }
};

template <class To>
struct Copy {
  const int64_t* from;
  int64_t count;
  To* to;

  __device__ void operator()() const {
    if (thread_index() < count) to[thread_index()] = from[thread_index()];
  }
};

class Layer {
 public:
  Layer(const Context& context, const LayerProblem& problem, const AllocateIds& allocate)
      : context_(&context),
        problem_(problem),
        allocate_(&allocate),
        launcher_(problem.caller, context),
        idtype_(problem.requests.front().seeds.dtype),
        numbers_at_(kPerRequest * std::ssize(problem.requests)),
        report_size_(numbers_at_ + NodeNumbers::report_size(problem.seeds)),
        report_(launcher_.allocate_ones<Word>(report_size_)) {}

  Block sample() {
    count();
    const std::optional<std::vector<int64_t>> rooms = rooms_ahead();
    if (!rooms) {
      allocate_picks(launcher_.wait_for(report_, numbers_at_));
      const std::vector<PickProblem> made =
          pick(block_.picks.counts, block_.picks.positions, block_.picks.nodes);
      if (problem_.seeds.empty()) return block_;
      const NodeNumbers numbers = number(made);
      return finish(numbers, launcher_.wait_for(report_, report_size_));
    }
    const int64_t room = std::reduce(rooms->begin(), rooms->end());
    const std::vector<PickProblem> made = pick(*rooms, workspace(room), workspace(room));
    const NodeNumbers numbers = number(made);
    const std::vector<Word> report = launcher_.wait_for(report_, report_size_);
    allocate_picks(report);
    auto* positions = static_cast<int64_t*>(block_.picks.positions.data);
    for (std::size_t i = 0; i < made.size(); ++i) {
      const int64_t count = block_.picks.counts[i];
      launcher_.launch({count}, Copy<int64_t>{made[i].positions, count, positions});
      positions += count;
    }
    return finish(numbers, report);
  }

 private:
  /// Writes the offsets, and reports their sums and the faults.
  void count() {
    int64_t slots = 0;
    for (const CountProblem& each : problem_.counts) slots += each.num_seeds + 1;
    block_.picks.offsets = (*allocate_)(DType::kInt64, slots);
    auto* offsets = static_cast<int64_t*>(block_.picks.offsets.data);
    Word* report = report_;
    for (CountProblem each : problem_.counts) {
      const int64_t seeds = each.num_seeds;
      each.counts = offsets + 1;
      if (problem_.race == nullptr) {
        run(*context_, each);
      } else {
        count_in_race(launcher_, each, *problem_.race);
      }
      launcher_.launch({seeds + 1}, TakeFaults{offsets, seeds, report + 1});
      add_up(launcher_, each.counts, seeds);
      launcher_.launch({1, kWarp}, Copy<Word>{offsets + seeds, 1, report});
      offsets += seeds + 1;
      report += kPerRequest;
    }
  }

  /// The most picks that each request can have, if working ahead on that many spares a wait.
  [[nodiscard]] std::optional<std::vector<int64_t>> rooms_ahead() const {
    if (problem_.seeds.empty()) return std::nullopt;
    std::vector<int64_t> rooms;
    int64_t left = kMostPicksAhead;
    for (const CountProblem& each : problem_.counts) {
      const int64_t fanout = each.num_seeds == 0 ? 0 : each.picker.fanout;
      if (fanout < 0 || (fanout > 0 && each.num_seeds > left / fanout)) return std::nullopt;
      left -= rooms.emplace_back(each.num_seeds * fanout);
    }
    return rooms;
  }

  [[nodiscard]] View workspace(int64_t count) const {
    return {launcher_.allocate<int64_t>(count), DType::kInt64, context_->device, 1, {count}};
  }

  /// Gives each request its room in the arrays, and picks into the start of that.
  [[nodiscard]] std::vector<PickProblem> pick(const std::vector<int64_t>& rooms,
                                              const View& positions, const View& nodes) const {
    std::vector<PickProblem> made;
    const auto* offsets = static_cast<const int64_t*>(block_.picks.offsets.data);
    int64_t start = 0;
    for (std::size_t i = 0; i < rooms.size(); ++i) {
      const CountProblem& each = problem_.counts[i];
      made.push_back({each.picker,
                      each.seeds,
                      {{offsets, true}, each.num_seeds, rooms[i]},
                      static_cast<int64_t*>(positions.data) + start,
                      ids_out(slice(nodes, start, rooms[i]))});
      if (rooms[i] > 0 && problem_.race == nullptr) {
        run(*context_, made.back());
      } else if (rooms[i] > 0) {
        pick_in_race(launcher_, made.back(), *problem_.race);
      }
      offsets += each.num_seeds + 1;
      start += rooms[i];
    }
    return made;
  }

  [[nodiscard]] NodeNumbers number(const std::vector<PickProblem>& made) const {
    std::vector<PendingList> lists;
    for (std::size_t i = 0; i < made.size(); ++i) {
      const Rows& slots = made[i].slots;
      lists.push_back({problem_.far_types[i],
                       {made[i].nodes.data, made[i].nodes.wide},
                       slots.edges,
                       static_cast<const int64_t*>(slots.offsets.data) + slots.count});
    }
    return {launcher_, problem_.seeds, lists, report_ + numbers_at_};
  }

  void allocate_picks(const std::vector<Word>& report) {
    Picks& picks = block_.picks;
    for (std::size_t i = 0; i < problem_.requests.size(); ++i) {
      const Word fault = report[(kPerRequest * i) + 1];
      if (fault != kNothing) refuse(problem_.requests[i], fault);
      picks.counts.push_back(static_cast<int64_t>(report[kPerRequest * i]));
      if (picks.counts.back() > most_picks(idtype_)) refuse_count(problem_.caller, idtype_);
    }
    const int64_t total = std::reduce(picks.counts.begin(), picks.counts.end());
    picks.positions = (*allocate_)(DType::kInt64, total);
    picks.nodes = (*allocate_)(idtype_, total);
  }

  [[noreturn]] void refuse(const PickRequest& request, Word fault) const {
    const void* seed = slice(request.seeds, static_cast<int64_t>(fault / kFaults), 1).data;
    const int64_t node = idtype_ == DType::kInt64
                             ? launcher_.wait_for(static_cast<const int64_t*>(seed), 1)[0]
                             : launcher_.wait_for(static_cast<const std::int32_t*>(seed), 1)[0];
    refuse_seed(problem_.caller, request, node, -static_cast<int64_t>(fault % kFaults));
  }

  Block finish(const NodeNumbers& numbers, std::span<const Word> report) {
    block_.sources = numbers.finish(report.subspan(numbers_at_), *allocate_).nodes;
    int64_t start = 0;
    for (std::size_t i = 0; i < block_.picks.counts.size(); ++i) {
      const int64_t count = block_.picks.counts[i];
      numbers.write(i, count, ids_out(slice(block_.picks.nodes, start, count)));
      start += count;
    }
    return block_;
  }

  const Context* context_;
  LayerProblem problem_;
  const AllocateIds* allocate_;
  Launcher launcher_;
  DType idtype_;
  int64_t numbers_at_;
  int64_t report_size_;
  Word* report_;
  Block block_;
};

}  // namespace

Block sample_layer(const Context& context, const LayerProblem& problem,
                   const AllocateIds& allocate) {
  return Layer(context, problem, allocate).sample();
}

}  // namespace edgewise::cuda
