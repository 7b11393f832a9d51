#include "cuda/hubs.cuh"
#include "cuda/sampling.h"

// A thread takes each walk, and a launch each step, whose relation is among its arguments. The
// threads of a warp join in the step of one that stands on a hub with weights.
namespace edgewise::cuda {
namespace {

constexpr int kWalkBlock = 64;

struct WalkState {
  Walker walker;
  /// A walker that has met a fault stays at that node.
  int64_t fault;
};

struct PlainStep {
  Picker relation;
  double stop;

  [[nodiscard]] __device__ const Picker& picker() const { return relation; }

  template <class Edges>
  __device__ int64_t operator()(Walker& walker, int64_t /*step*/, int64_t& fault) const {
    return plain_step<Edges>(relation, stop, walker, fault);
  }
};

struct Start {
  WalkProblem problem;
  WalkState* states;

  __device__ void operator()() const {
    const int64_t walk = thread_index();
    if (walk < problem.walks) states[walk] = {start_walk(problem, walk), 0};
  }
};

template <class Choose>
struct TakeStep {
  [[maybe_unused]] static constexpr int kRegisters = 128;

  WalkProblem problem;
  Choose choose;
  int64_t step;
  WalkState* states;
  Word* first_failed;

  __device__ void operator()() const {
    const int64_t walk = thread_index();
    const bool is_under_way = walk < problem.walks && states[walk].fault == 0;
    WalkState own = is_under_way ? states[walk] : WalkState{};
    const Picker& picker = choose.picker();
    const bool moves = is_under_way && (own.walker.node >= 0 || step == 0);
    const bool is_shared = moves && is_weighted_hub(picker, Row(picker, own.walker.node));
    own.walker.position = -1;
    if (moves && !is_shared) take<Row>(own);
    for (unsigned left = lanes_where(is_shared); left != 0; left &= left - 1) {
      WalkState shared = from_lane(lowest_lane(left), own);
      take<WeightedHub>(shared);
      if (lane_index() == lowest_lane(left)) own = shared;
    }
    if (!is_under_way) return;
    if (own.fault == 0) {
      advance(problem, picker.graph, walk, step, own.walker);
    } else {
      atomicMin(first_failed, static_cast<Word>(walk));
    }
    states[walk] = own;
  }

  template <class Edges>
  __device__ void take(WalkState& state) const {
    state.walker.position = choose.template operator()<Edges>(state.walker, step, state.fault);
  }
};

template <class ChooserOf>
void walk(const char* op, const Context& context, const WalkProblem& problem,
          const ChooserOf& chooser_of) {
  const Launcher launcher(op, context);
  const Grid grid{problem.walks, kWalkBlock};
  auto* states = launcher.allocate<WalkState>(problem.walks);
  Word* first_failed = launcher.allocate_ones<Word>(1);
  launcher.launch(grid, Start{problem, states});
  for (int64_t step = 0; step < problem.steps; ++step) {
    using Kernel = TakeStep<decltype(chooser_of(step))>;
    launcher.launch(grid, Kernel{problem, chooser_of(step), step, states, first_failed});
  }
  const Word failed = launcher.wait_for(first_failed, 1)[0];
  if (failed == kNothing) return;
  const WalkState state = launcher.wait_for(states + failed, 1)[0];
  refuse_walk(op, state.walker.node, state.fault);
}

}  // namespace

void random_walk(const Context& context, const WalkProblem& problem,
                 std::span<const Picker> relations, Ids metapath, const double* stop) {
  walk("random_walk", context, problem,
       [&](int64_t step) { return PlainStep{relations[id_at(metapath, step)], stop[step]}; });
}

void node2vec_walk(const Context& context, const WalkProblem& problem,
                   const SecondOrderStep& choose) {
  walk("node2vec_walk", context, problem, [&](int64_t /*step*/) { return choose; });
}

}  // namespace edgewise::cuda
