#include <gradus/train/distributed/distributed.hpp>

int main() {
  int ranks = 0;
  gradus::distributed::run([&] { ranks = gradus::distributed::world_size(); });
  return ranks == 1 ? 0 : 1;
}
