// Starts and ends MPI, shares out a machine's cores, and ends the job if a rank fails.
#include <gradus/train/distributed/distributed.hpp>

#include <gradus/lib/runtime/system.hpp>
#include <gradus/lib/runtime/threads.hpp>
#include <gradus/train/distributed/collectives.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace gradus::distributed {
namespace {

struct Job {
  int rank = 0, size = 1;
  MPI_Comm communicator = MPI_COMM_NULL;
};
Job job;

/// This rank's part of the cores that it may run on, where each core is divided among the ranks that may.
/// The ranks of a machine share their container's quota too.
int fair_thread_count() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(job.communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const std::vector<int> allowed = os::allowed_cores();
  int ranks = 1, cores = allowed.empty() ? 0 : allowed.back() + 1;
  MPI_Comm_size(machine, &ranks);
  MPI_Allreduce(MPI_IN_PLACE, &cores, 1, MPI_INT, MPI_MAX, machine);
  std::vector<int> users(cores);
  for (const int core : allowed) users[core] = 1;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), cores, MPI_INT, MPI_SUM, machine);
  MPI_Comm_free(&machine);

  double share = 1e-6;  // so that three thirds make a core
  for (const int core : allowed) share += 1.0 / users[core];
  share = std::min(share, os::cgroup_limits().cores / ranks);
  return std::clamp(static_cast<int>(share), 1, get_num_threads());
}

[[noreturn]] void abort_job(const char* message) {
  std::fflush(stdout);
  std::fprintf(stderr, "rank %d: %s\n", job.rank, message);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::abort();
}

}  // namespace

MPI_Comm communicator() { return job.communicator; }

void run(const std::function<void()>& body) {
  int was_started = 0, has_ended = 0, threading = 0;
  MPI_Initialized(&was_started);  // by a program that uses MPI for more than this
  MPI_Finalized(&has_ended);
  if (!train::has_launcher() && was_started == 0) return body();
  if (has_ended != 0 || job.communicator != MPI_COMM_NULL)
    fail("distributed::run: a program can call it only once");

  if (was_started == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_dup(MPI_COMM_WORLD, &job.communicator);
  MPI_Comm_set_errhandler(job.communicator, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(job.communicator, &job.rank);
  MPI_Comm_size(job.communicator, &job.size);
  try {
    set_num_threads(fair_thread_count());
    if (job.rank > 0 && std::freopen("/dev/null", "w", stdout) == nullptr) fail("can't open /dev/null");
    body();
  } catch (const std::exception& error) {
    abort_job(error.what());
  } catch (...) {
    abort_job("an exception that is not a std::exception");
  }
  MPI_Comm_free(&job.communicator);
  job = {};
  if (was_started == 0) MPI_Finalize();
}

int rank() { return job.rank; }

int world_size() { return job.size; }

}  // namespace gradus::distributed
