// serve_graph MODEL.pt2 GRAPHS.bin RESULTS.bin
//
// Runs a model from dgl.export.save_package, whose one argument is a graph, on each graph of a file
// from save_graphs. The results go to the labels of another such file: "0/user" is the result
// "user" for graph 0. Python reads them with dgl.data.utils.load_labels.
#include <edgewise/torch.h>

#include <iostream>
#include <map>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: serve_graph MODEL.pt2 GRAPHS.bin RESULTS.bin\n";
    return 2;
  }
  const edgewise::ExportedModel model(argv[1]);
  std::map<std::string, at::Tensor> results;
  int number = 0;
  for (const edgewise::Graph& graph : edgewise::load_graphs(argv[2]).graphs) {
    for (const auto& [name, values] : model.run({graph})) {
      results[std::to_string(number) + '/' + name] = values;
    }
    ++number;
  }
  edgewise::save_graphs(argv[3], {}, results);
  return 0;
} catch (const c10::Error& error) {
  std::cerr << error.what_without_backtrace() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
