#include <edgewise/error.h>
#include <edgewise/graph_file.h>
#include <edgewise/spmm.h>

#include <array>
#include <cstdio>

int main() try {
  using namespace edgewise;
  std::array indptr{0, 2, 3};
  std::array sources{0, 1, 0};
  std::array x{1.0F, 10.0F};
  std::array<float, 2> sums{};
  const auto view = [](auto& values, DType dtype) {
    return View{values.data(), dtype, {}, 1, {std::ssize(values)}};
  };
  const Adjacency csc{
      Format::kCsc, view(indptr, DType::kInt32), view(sources, DType::kInt32), {}, 2, 2};
  spmm({}, csc, {Combine::kCopy, {view(x, DType::kFloat32)}, {}}, Reduce::kSum,
       view(sums, DType::kFloat32));
  std::printf("%g %g\n", sums[0], sums[1]);
  const io::Reader reader("absent.bin", io::Reader::Kind::kGraphs, {});
  return 1;
} catch (const edgewise::Error& error) {
  std::puts(error.what());
  return 0;
}
