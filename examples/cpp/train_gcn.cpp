// GCN for node classification, set up as in Kipf and Welling (2017) and in examples/gcn.py.
#include <edgewise/torch.h>
#include <getopt.h>
#include <torch/optim/adam.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using edgewise::Graph;
using edgewise::nn::GraphConv;
using edgewise::nn::GraphConvOptions;
using torch::Tensor;

constexpr const char* kUsage =
    "usage: train_gcn [--device cpu|cuda|cuda:N] [--seeds N] [--epochs N] [FILE]\n"
    "FILE is from save_graphs. Its first graph has the node features feat, label, train_mask,\n"
    "val_mask and test_mask. Without it, a built-in graph of communities is used.";

struct Arguments {
  std::string device = "cpu";
  int seeds = 1;
  int epochs = 200;
  bool help = false;
  std::optional<std::string> file;
};

int positive(const std::string& text) {
  int value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 1) {
    throw std::invalid_argument("--seeds and --epochs take a whole number of at least 1");
  }
  return value;
}

Arguments parse_arguments(int argc, char** argv) {
  const std::array<option, 5> options{{{"device", required_argument, nullptr, 'd'},
                                       {"seeds", required_argument, nullptr, 's'},
                                       {"epochs", required_argument, nullptr, 'e'},
                                       {"help", no_argument, nullptr, 'h'},
                                       {}}};
  Arguments parsed;
  for (int key = 0; (key = getopt_long(argc, argv, "h", options.data(), nullptr)) != -1;) {
    if (key == '?') throw std::invalid_argument(kUsage);
    if (key == 'd') parsed.device = optarg;
    if (key == 's') parsed.seeds = positive(optarg);
    if (key == 'e') parsed.epochs = positive(optarg);
    if (key == 'h') parsed.help = true;
  }
  if (argc - optind > 1) throw std::invalid_argument(kUsage);
  if (optind < argc) parsed.file = argv[optind];
  return parsed;
}

/// Four communities. A node's own features say little about which one it is in.
Graph built_in_graph() {
  constexpr int64_t kNodes = 1000;
  constexpr int64_t kClasses = 4;
  torch::manual_seed(0);
  const Tensor nodes = torch::arange(kNodes);
  const Tensor src = nodes.repeat(4);
  const Tensor anyone = torch::randint_like(src, kNodes);
  const Tensor classmate = anyone - anyone % kClasses + src % kClasses;
  const Tensor dst = torch::where(torch::rand(src.sizes()) < 0.8, classmate, anyone);

  Graph graph(torch::cat({src, dst}), torch::cat({dst, src}), kNodes);
  const Tensor label = nodes % kClasses;
  graph.ndata().set("label", label);
  graph.ndata().set("feat", torch::randn({kNodes, 16}) + torch::one_hot(label, 16));
  graph.ndata().set("train_mask", nodes < 100);
  graph.ndata().set("val_mask", (nodes >= 100) & (nodes < 300));
  graph.ndata().set("test_mask", nodes >= 300);
  return graph;
}

/// The nodes that a mask marks, and their labels.
struct Split {
  Split(const Graph& graph, const std::string& mask) {
    const Tensor marks = graph.ndata()[mask];
    const Tensor classes = graph.ndata()["label"];
    if (marks.dim() != 1 || classes.dim() != 1 || classes.is_floating_point()) {
      throw std::invalid_argument("label and " + mask + " must hold one whole number per node");
    }
    nodes = marks.nonzero().squeeze(1);
    labels = classes.index_select(0, nodes).to(torch::kLong);
    if (nodes.numel() == 0 || labels.min().item<int64_t>() < 0) {
      throw std::invalid_argument(mask + " must mark some nodes, and none with a negative label");
    }
  }

  [[nodiscard]] Tensor loss(const Tensor& logits) const {
    return torch::cross_entropy_loss(logits.index_select(0, nodes), labels);
  }

  [[nodiscard]] double accuracy(const Tensor& logits) const {
    const Tensor right = logits.index_select(0, nodes).argmax(1) == labels;
    return right.to(torch::kDouble).mean().item<double>();
  }

  Tensor nodes;
  Tensor labels;
};

/// Dropout on the input. A dropped zero is still zero, so only the other entries draw numbers.
class WordDropout {
 public:
  explicit WordDropout(const Tensor& features)
      : features_(features.to(torch::kFloat).contiguous()),
        places_(features_.flatten().nonzero().squeeze(1)),
        values_(features_.take(places_)),
        dropped_(torch::zeros_like(features_)) {}

  Tensor operator()(bool training) const {
    return training ? dropped_.put_(places_, torch::dropout(values_, 0.5, true)) : features_;
  }

 private:
  Tensor features_;
  Tensor places_;
  Tensor values_;
  Tensor dropped_;
};

struct Gcn : torch::nn::Module {
  Gcn(int64_t in_feats, int64_t classes)
      : first(GraphConvOptions(in_feats, 16).bias(false).activation(torch::relu)),
        second(GraphConvOptions(16, classes).bias(false)) {
    register_module("first", first);
    register_module("second", second);
  }

  Tensor forward(const Graph& graph, const Tensor& features) {
    return second(graph, torch::dropout(first(graph, features), 0.5, is_training()));
  }

  GraphConv first;
  GraphConv second;
};

struct Outcome {
  double accuracy;
  double seconds_per_epoch;
};

Outcome train(const Graph& graph, int epochs) {
  const Tensor features = graph.ndata()["feat"];
  if (features.dim() != 2) throw std::invalid_argument("feat must hold one vector per node");
  const WordDropout words(features);
  const Split training(graph, "train_mask");
  const Split validation(graph, "val_mask");
  const Split test(graph, "test_mask");
  Gcn model(features.size(1), graph.ndata()["label"].max().item<int64_t>() + 1);
  model.to(graph.device());
  torch::optim::Adam optimizer(model.parameters(), 0.01);
  const auto objective = [&](const Split& split, const Tensor& logits) {
    return split.loss(logits) + 5e-4 / 2 * model.first->weight.square().sum();
  };

  Tensor logits;
  std::vector<double> history;
  const auto start = std::chrono::steady_clock::now();
  while (std::ssize(history) < epochs) {
    model.train();
    optimizer.zero_grad();
    objective(training, model.forward(graph, words(true))).backward();
    optimizer.step();

    model.eval();
    const torch::NoGradGuard no_grad;
    logits = model.forward(graph, words(false));
    history.push_back(objective(validation, logits).item<double>());
    // Stop once the validation loss is above its mean over the ten epochs before.
    const auto last = history.end() - 1;
    if (history.size() > 11 && *last > std::accumulate(last - 10, last, 0.0) / 10) break;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {test.accuracy(logits), elapsed.count() / static_cast<double>(history.size())};
}

void run(const Arguments& arguments) {
  const torch::Device device = edgewise::require_device(arguments.device);
  Graph graph = arguments.file
                    ? edgewise::load_graphs(*arguments.file, std::vector<int64_t>{0}).graphs[0]
                    : built_in_graph();
  graph = edgewise::add_self_loop(edgewise::remove_self_loop(graph)).to(device);
  double total = 0;
  for (int seed = 0; seed < arguments.seeds; ++seed) {
    torch::manual_seed(seed);
    const Outcome outcome = train(graph, arguments.epochs);
    std::printf("seed %d: test accuracy %.1f, %.2f ms per epoch on %s\n", seed,
                100 * outcome.accuracy, 1e3 * outcome.seconds_per_epoch, device.str().c_str());
    total += 100 * outcome.accuracy;
  }
  if (arguments.seeds > 1) std::printf("mean %.2f\n", total / arguments.seeds);
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments = parse_arguments(argc, argv);
  if (arguments.help) {
    std::puts(kUsage);
  } else {
    run(arguments);
  }
  return 0;
} catch (const c10::Error& error) {
  std::fprintf(stderr, "%s\n", error.what_without_backtrace());
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
