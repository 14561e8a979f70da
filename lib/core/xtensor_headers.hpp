// The xtensor headers that gradus uses. They moved into folders in version 0.26.
#pragma once

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/generators/xbuilder.hpp>
#include <xtensor/views/xstrided_view.hpp>
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xexpression_traits.hpp>
#include <xtensor/xstorage.hpp>

// These versions take a dynamic shape, svector<size_t, 4>, for a fixed one of rank 4, and crash. Older
// compilers have a flag against that (cmake/xtensor.cmake).
#if defined(__clang__) && __clang_major__ >= 20
template <class Size, std::size_t Capacity>
struct xt::detail::xtype_for_shape<xt::svector<Size, Capacity> > {
  template <class T, layout_type Layout>
  using type = xarray<T, Layout>;
};
#endif

#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xbuilder.hpp>
#include <xtensor/xmath.hpp>
#include <xtensor/xnoalias.hpp>
#include <xtensor/xstrided_view.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>
#endif
