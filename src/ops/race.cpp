#include "edgewise/race.h"

#include "cpu/sampling/sampling.h"
#include "cuda/sampling.h"
#include "ops/backend.h"
#include "ops/picker.h"
#include "ops/racing.h"
#include "ops/sampling_outputs.h"

namespace edgewise {
namespace {

TimeFilter filter_of(const Checker& check, const std::optional<Period>& period, int64_t count,
                     int64_t seeds) {
  if (!period) return {};
  TimeFilter filter{period->times.dtype, nullptr, count, nullptr, nullptr};
  check.require(size_of(filter.dtype) >= 4, "times must have 32 or 64 bits.");
  const DType wide = filter.has_integers() ? DType::kInt64 : DType::kFloat64;
  const Context place = host_or(check.context, period->times.device);
  filter.times =
      Checker{check.op, place}.matrix("the array of times", period->times, filter.dtype, count, 1);
  filter.before = check.matrix("the array of the seeds' times", period->before, wide, seeds, 1);
  filter.after = check.matrix("the array of the windows' starts", period->after, wide, seeds, 1);
  return filter;
}

}  // namespace

Picks race_neighbors(const Context& context, const char* caller, const PickRequest& request,
                     const Race& race, const AllocateIds& allocate) {
  const Checker check{caller, context};
  const auto& [adjacency, seeds, rule] = request;
  check.require(rule.choice < Choice::kLargest && !rule.tag_offsets, "this rule cannot race.");
  check.require(!race.thinning || (!rule.weights && race.thinning->rounds == 0),
                "thinning takes neither weights nor rounds.");
  const std::vector<CountProblem> problems = count_problems(check, {&request, 1});
  const int64_t far_ends = adjacency.format == Format::kCsc ? adjacency.num_src : adjacency.num_dst;
  const LaborRule thinning = race.thinning.value_or(LaborRule{});
  const RaceRules rules{filter_of(check, race.of_nodes, far_ends, seeds.rows()),
                        filter_of(check, race.of_edges, adjacency.num_edges(), seeds.rows()),
                        thinning.fanout,
                        variates_of(thinning),
                        race.shares_luck,
                        race.progress,
                        race.next_key};
  if (uses_cuda(check)) {
    if constexpr (cuda::kCompiled) {
      return cuda::sample_layer(context, {caller, {&request, 1}, problems, {}, {}, &rules},
                                checked(check, allocate))
          .picks;
    }
  }
  return cpu::race(context, caller, problems.front(), rules, checked(check, allocate));
}

}  // namespace edgewise
