// forces MODEL.pt2 < STRUCTURE
//
// Prints the energy, the forces and the stress of a periodic structure, from a model that takes
// atomic numbers, positions and a cell, such as one from examples/export_matgl.py.
//
// STRUCTURE holds numbers alone: three lines with the lattice vectors, and then a line for each
// atom, with its atomic number and its position.
#include <edgewise/torch.h>
#include <torch/types.h>

#include <iostream>
#include <iterator>
#include <stdexcept>
#include <vector>

namespace {

struct Structure {
  torch::Tensor numbers;
  torch::Tensor positions;
  torch::Tensor cell;
};

Structure read_structure(std::istream& input) {
  const std::vector<float> values{std::istream_iterator<float>(input), {}};
  if (!input.eof() || values.size() < 9 + 4 || (values.size() - 9) % 4 != 0) {
    throw std::invalid_argument("A structure is 9 numbers for the cell, and 4 for each atom.");
  }
  const torch::Tensor all = torch::tensor(values);
  const torch::Tensor atoms = all.slice(0, 9).view({-1, 4});
  return {atoms.select(1, 0).to(torch::kLong), atoms.slice(1, 1), all.slice(0, 0, 9).view({3, 3})};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: forces MODEL.pt2 < STRUCTURE\n";
    return 2;
  }
  const auto [numbers, positions, cell] = read_structure(std::cin);
  const edgewise::ExportedModel model(argv[1]);
  std::cout.precision(9);
  for (const auto& [name, result] : model.run({numbers, positions, cell})) {
    for (const torch::Tensor& row : torch::atleast_2d(result).unbind()) {
      std::cout << name;
      for (const torch::Tensor& value : row.unbind()) std::cout << ' ' << value.item<double>();
      std::cout << '\n';
    }
  }
  return 0;
} catch (const c10::Error& error) {
  std::cerr << error.what_without_backtrace() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
