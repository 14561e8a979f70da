#include <gradus/xtensor.hpp>

int main() {
  const gradus::Tensor x = gradus::ones({3, 2});
  // The reduction that crashes xtensor 0.24 without the flags of gradus::xtensor.
  const xt::xarray<float> array = gradus::as_xt<float>(x);
  return gradus::from_xt(xt::sum(array, {0}, xt::evaluation_strategy::immediate))[1].item() == 3 ? 0 : 1;
}
