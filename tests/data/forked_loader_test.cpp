// A child that is forked in the middle of an epoch goes on without its parent's workers.
#include <gradus/data/data.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <sys/wait.h>
#include <unistd.h>

namespace gradus::test {
namespace {

TEST(ForkedLoader, GivesTheRestOfItsEpochAndEnds) {
  for (const int64_t batches_to_take : {0, 20}) {
    std::optional<data::DataLoader> loader(std::in_place, data::TensorDataset(arange(30)),
                                           data::DataLoaderOptions{.num_workers = 2});
    loader->next();
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);  // ends a child that hangs
      bool right = true;
      for (int64_t i = 1; i <= batches_to_take; ++i)
        right = right && loader->next().inputs.item<int64_t>() == i;
      loader.reset();
      _exit(right ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(loader->next().inputs.item(), 1);
  }
}

}  // namespace
}  // namespace gradus::test
