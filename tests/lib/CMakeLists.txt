find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_lib ${sources})
target_link_libraries(test_lib PRIVATE test_support GTest::gtest_main OpenMP::OpenMP_CXX hwy::hwy)
gtest_discover_tests(test_lib DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS lib)

add_test(NAME cores_under_proc_bind COMMAND test_lib --gtest_filter=AllowedCores.*)
set_tests_properties(cores_under_proc_bind PROPERTIES ENVIRONMENT OMP_PROC_BIND=true)

# The tests above use the machine's widest SIMD target. These use the narrower ones, where it has them.
foreach(simd avx2 portable)
  add_test(NAME kernels_on_${simd} COMMAND test_lib --gtest_filter=SimdTarget.*:Math.*:Kernels.*:Products.*:Random.*:Parallel.TheThreadCount*)
  add_test(NAME ops_on_${simd} COMMAND test_op_table --gtest_filter=EveryOp.Matches*)
  add_test(NAME pitfalls_on_${simd} COMMAND test_autograd --gtest_filter=Pitfalls.Vectors*)
  set_tests_properties(kernels_on_${simd} ops_on_${simd} pitfalls_on_${simd} PROPERTIES
                       ENVIRONMENT "GRADUS_SIMD=${simd};GRADUS_PRODUCTS=tile"
                       SKIP_REGULAR_EXPRESSION "this machine runs only")
endforeach()

# Every matrix product through the BLAS, as on a processor that the tile is not tuned for.
add_test(NAME products_on_blas COMMAND test_lib --gtest_filter=Products.*:Kernels.*:Parallel.TheThreadCount*)
add_test(NAME ops_on_blas COMMAND test_op_table --gtest_filter=EveryOp.Matches*)
add_test(NAME layers_on_blas COMMAND test_nn)
set_tests_properties(products_on_blas ops_on_blas layers_on_blas PROPERTIES ENVIRONMENT GRADUS_PRODUCTS=blas)

# bfloat16 products with the instruction emulated, so that their packing is tested on every processor.
add_test(NAME bfloat16_emulated COMMAND test_lib --gtest_filter=Bfloat16.*:Products.TheThreadCount*)
set_tests_properties(bfloat16_emulated PROPERTIES ENVIRONMENT "GRADUS_BFLOAT16=emulate;GRADUS_PRODUCTS=tile")
