#include "cuda/scan.cuh"
#include "ops/cell_list.h"
#include "ops/shortlist.h"

// A thread takes each point. The order within a slot depends on the run, but each point's
// neighbours are sorted, so the result does not.
namespace edgewise::cuda {
namespace {

/// What the host waits for. A kernel does nothing once an earlier one has found a fault.
struct Report {
  Word fault;
  Word pairs;

  __device__ void note(RadiusFault found) {
    if (found != RadiusFault::kNone) atomicMin(&fault, static_cast<Word>(found));
  }
  [[nodiscard]] __device__ bool has_fault() const { return fault != kNothing; }
};

struct ReadSizes {
  RadiusProblem problem;
  int64_t* sizes;
  Report* report;

  __device__ void operator()() const {
    const int64_t set = thread_index();
    if (set >= problem.sets) return;
    const int64_t size = problem.sizes.data == nullptr ? problem.count : id_at(problem.sizes, set);
    sizes[set] = min(max(size, int64_t{0}), problem.count);
    if (sizes[set] != size) report->note(RadiusFault::kSizes);
  }
};

/// The geometry is in float64, which takes two registers for each number.
template <class T>
struct Step {
  static constexpr int kRegisters = 255;
  CellList<T> list;
  Report* report;

  /// This thread's point, or -1 if it has nothing to do.
  [[nodiscard]] __device__ int64_t point() const {
    return thread_index() < list.problem.count && !report->has_fault() ? thread_index() : -1;
  }
};

template <class T>
struct PrepareBins : Step<T> {
  __device__ void operator()() const {
    const CellList<T>& list = this->list;
    const int64_t set = thread_index();
    if (set >= list.bins_count()) return;
    if (list.set_ends[list.problem.sets - 1] != list.problem.count) {
      this->report->note(RadiusFault::kSizes);
    }
    this->report->note(list.bins[set].prepare(list.problem, set));
  }
};

template <class T>
struct CountSlots : Step<T> {
  int64_t* slots;
  /// Each point's place within its slot.
  int64_t* places;

  __device__ void operator()() const {
    const int64_t id = this->point();
    if (id < 0) return;
    const RadiusFault fault = this->list.locate(id, slots[id]);
    this->report->note(fault);
    if (fault != RadiusFault::kNone) return;
    auto* count = reinterpret_cast<Word*>(this->list.slot_starts + slots[id] + 1);
    places[id] = static_cast<int64_t>(atomicAdd(count, Word{1}));
  }
};

template <class T>
struct FillSlots : Step<T> {
  const int64_t* slots;
  const int64_t* places;

  __device__ void operator()() const {
    const int64_t id = this->point();
    if (id >= 0) this->list.enter(id, this->list.slot_starts[slots[id]] + places[id]);
  }
};

/// Calls `found(key, length)` for each neighbour of a point, in no order. The length is given only
/// if there is a cap on neighbours.
template <class T, class Found>
__device__ void search(const CellList<T>& list, int64_t id, const Found& found) {
  const SetOfPoints set = list.set_of(id);
  const Bins& bins = *set.bins;
  const Placed from = list.place(set, id);
  const int64_t unwanted = list.unwanted_key(bins, id);
  list.for_candidates(set, from.in_bins, from.in_bins, [&](int64_t key, const Vector& position) {
    const Vector gap = position.plus(-1, from.position);
    if (gap.dot(gap) > bins.outer * bins.outer || key == unwanted) return;
    if (gap.dot(gap) < bins.inner * bins.inner) {
      found(key, T{0});
    } else if (const T length = list.length_to(bins, id, key); list.is_within(length)) {
      found(key, length);
    }
  });
}

template <class T>
struct CountPairs : Step<T> {
  int64_t* counts;

  __device__ void operator()() const {
    const CellList<T>& list = this->list;
    const int64_t at = this->point();
    if (at < 0) return;
    const int64_t id = list.members[at].id;
    int64_t count = 0;
    search(list, id, [&](int64_t /*key*/, T /*length*/) { ++count; });
    const int64_t cap = list.problem.max_neighbors;
    counts[id] = cap > 0 ? min(count, cap) : count;
  }
};

struct ReportPairs {
  const int64_t* total;
  Report* report;

  __device__ void operator()() const {
    if (thread_index() == 0) report->pairs = static_cast<Word>(*total);
  }
};

/// The outputs serve as workspace. It leaves keys among the destinations, and points as sources.
template <class T>
struct ListKeys : Step<T> {
  const int64_t* starts;
  RadiusPairs out;

  __device__ void operator()() const {
    const CellList<T>& list = this->list;
    const int64_t at = this->point();
    if (at < 0) return;
    const int64_t id = list.members[at].id;
    const int64_t count = starts[id + 1] - starts[id];
    if (count == 0) return;
    int64_t* keys = out.destinations + starts[id];
    int64_t* ranks = out.sources + starts[id];
    for (int64_t i = 0; i < count; ++i) keys[i] = 0;  // in case the points changed meanwhile
    Shortlist nearest(keys, ranks, count);
    search(list, id,
           [&](int64_t key, T length) { nearest.offer_in_any_order(key, rank_of(length)); });
    nearest.sort_by_position();
    for (int64_t i = 0; i < count; ++i) ranks[i] = id;
  }
};

template <class T>
struct WritePairs : Step<T> {
  int64_t pairs;
  RadiusPairs out;

  __device__ void operator()() const {
    const int64_t at = thread_index();
    if (at >= pairs) return;
    const int64_t key = out.destinations[at];
    this->list.write(out.sources[at], &key, 1, out, at);
  }
};

template <class T>
void find_pairs(const Checker& check, const RadiusProblem& problem,
                const AllocateVector& allocate) {
  const Launcher launcher(check.op, check.context);
  const int64_t count = problem.count;
  Step<T> step{};
  CellList<T>& list = step.list;
  list.problem = problem;
  list.set_ends = launcher.allocate<int64_t>(problem.sets);
  list.bins = launcher.allocate<Bins>(list.bins_count());
  list.wraps = launcher.allocate<Vector>(count);
  list.slot_starts = launcher.allocate<int64_t>(list.slot_count() + 1);
  list.members = launcher.allocate<Member>(count);
  step.report = launcher.allocate_ones<Report>(1);
  auto* slots = launcher.allocate<int64_t>(count);
  auto* places = launcher.allocate<int64_t>(count);
  auto* starts = launcher.allocate<int64_t>(count + 1);
  launcher.zero(list.slot_starts, list.slot_count() + 1);
  launcher.zero(starts, count + 1);

  launcher.launch({problem.sets}, ReadSizes{problem, list.set_ends, step.report});
  add_up(launcher, list.set_ends, problem.sets);
  launcher.launch({list.bins_count()}, PrepareBins<T>{step});
  launcher.launch({count}, CountSlots<T>{step, slots, places});
  add_up(launcher, list.slot_starts, list.slot_count() + 1);
  launcher.launch({count}, FillSlots<T>{step, slots, places});
  launcher.launch({count}, CountPairs<T>{step, starts + 1});
  add_up(launcher, starts, count + 1);
  launcher.launch({1}, ReportPairs{starts + count, step.report});
  const Report report = launcher.wait_for(step.report, 1)[0];
  if (report.fault != kNothing) refuse(check, static_cast<RadiusFault>(report.fault));

  const auto pairs = static_cast<int64_t>(report.pairs);
  const RadiusPairs out = allocate_pairs(check, problem, allocate, pairs);
  launcher.launch({pairs > 0 ? count : 0}, ListKeys<T>{step, starts, out});
  launcher.launch({pairs}, WritePairs<T>{step, pairs, out});
}

}  // namespace

void radius_pairs(const Checker& check, const RadiusProblem& problem,
                  const AllocateVector& allocate) {
  const auto find = problem.has_wide_points ? find_pairs<double> : find_pairs<float>;
  find(check, problem, allocate);
}

}  // namespace edgewise::cuda
