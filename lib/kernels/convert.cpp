#include <gradus/lib/kernels/convert.hpp>

#include <cstring>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/convert.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class To, class From>
void convert_row(int64_t count, void* out, const void* const* in, Constants /*unused*/) {
  const auto* from = static_cast<const Plain<From>*>(in[0]);
  if constexpr (std::same_as<To, From>) {
    std::memmove(out, from, count * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i) static_cast<Plain<To>*>(out)[i] = Scalar::convert<To>(from[i]);
  }
}

RowKernel find_conversion(DType to, DType from) {
  return with_type(to, [from]<class To>(To) {
    return with_type(from, []<class From>(From) -> RowKernel { return convert_row<To, From>; });
  });
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(find_conversion);

RowKernel conversion(DType to, DType from) { return GRADUS_DISPATCH(find_conversion)(to, from); }

}  // namespace gradus::kernel
#endif
