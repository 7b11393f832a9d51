#include "edgewise/dropout.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/dropout.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "ops/check.h"

namespace edgewise {

static_assert(Twister::kWords == cpu::kTwisterWords);

Twister draw_mask(Twister twister, double chance, const Buffer& mask) {
  const Context host{};
  const Checker check{"draw_mask", host};
  check.require(!mask.device.is_cuda(), "the mask must be on the CPU.");
  check.require(chance >= 0 && chance <= 1, "the chance must be from 0 to 1, but is ", chance, '.');
  check.require(twister.used >= 0 && twister.used <= Twister::kWords, "the state is not valid.");
  if (mask.bytes == 0) return twister;
  advise_huge_pages(mask.data, mask.bytes);
  const auto threshold = static_cast<std::uint64_t>(std::ceil(chance * 0x1p53));
  twister.used = cpu::with_isa([](auto isa) { return &cpu::draw_bytes<isa.value>; })(
      twister.words.data(), twister.used, threshold, static_cast<std::uint8_t*>(mask.data),
      mask.bytes);
  return twister;
}

void apply_mask(const Context& context, const View& values, const Buffer& mask, double scale,
                const View& out) {
  const Checker check{"apply_mask", context};
  check.require_cpu();
  const DType dtype = check.float_type("values", values);
  const int64_t count = values.rows() * values.width();
  check.require(!mask.device.is_cuda() && mask.bytes == count,
                "the mask must have a byte for each value, on the CPU.");
  const cpu::Masking problem{dtype,
                             check.matrix("values", values, dtype, values.rows(), values.width()),
                             static_cast<const std::uint8_t*>(mask.data), scale,
                             check.matrix("out", out, dtype, values.rows(), values.width())};
  advise_huge_pages(problem.out, count * size_of(dtype));
  constexpr int64_t kRun = 256;
  const auto kernel = cpu::with_isa([](auto isa) { return &cpu::mask_values<isa.value>; });
  cpu::for_ranges(context, (count + kRun - 1) / kRun, kRun, [&](cpu::Range runs) {
    kernel(problem, {runs.begin * kRun, std::min(runs.end * kRun, count)});
  });
}

}  // namespace edgewise
