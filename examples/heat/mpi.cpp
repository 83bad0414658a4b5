// The same solver across the ranks of mpirun; see docs/several-devices.md.
#include <fmt/format.h>
#include <mpi.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <mutex>
#include <thread>

#include "command_line.hpp"

namespace {

// Exchanges never meet each other, but one may meet the main thread's MPI_Abort.
std::mutex mpi_mutex;

void exchange(const heat::Rank& rank, std::span<const float> edges, std::span<float> halos) {
  const int above = rank.has_above() ? rank.index - 1 : MPI_PROC_NULL;
  const int below = rank.has_below() ? rank.index + 1 : MPI_PROC_NULL;
  const int side = static_cast<int>(edges.size() / 2);
  std::array<MPI_Request, 4> requests;
  std::unique_lock lock(mpi_mutex);
  MPI_Irecv(&halos[0], side, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&halos[side], side, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(&edges[0], side, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(&edges[side], side, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[3]);
  // MPI_Waitall would keep the lock, and spin on a core that the tiles may need.
  for (int done = 0;; lock.lock()) {
    MPI_Testall(requests.size(), requests.data(), &done, MPI_STATUSES_IGNORE);
    if (done != 0) return;
    lock.unlock();
    std::this_thread::yield();
  }
}

// Ends every rank, since the others may be waiting for this one's rows.
void abort_all(const heat::Rank& rank, const char* why) {
  fmt::print(stderr, "plait-heat-mpi: rank {}: {}\n", rank.index, why);
  // MPICH's launcher drops what it has not yet read from the pipe.
  int unread = 0;
  for (int tries = 0; tries < 1000 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread != 0;
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const std::lock_guard lock(mpi_mutex);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// Sets the line's exit status and message if this rank cannot start.
plait::Device prepare(heat::CommandLine& line, const heat::Rank& rank, int threading) {
  heat::Problem of_first = line.problem;
  MPI_Bcast(&of_first, sizeof of_first, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (line.exit_status) return {};
  try {
    if (threading < MPI_THREAD_SERIALIZED) {
      throw std::runtime_error("this MPI lacks MPI_THREAD_SERIALIZED, which host steps need");
    }
    if (line.problem != of_first) {
      throw std::runtime_error("--cells, --tiles, --rounds and --steps must be those of rank 0");
    }
    heat::check_split(line.problem, rank.count);
    return plait::Device::open(line.device);
  } catch (const std::exception& error) {
    line.exit_status = 1;
    line.message = fmt::format("plait-heat-mpi: rank {}: {}\n", rank.index, error.what());
    return {};
  }
}

int run(heat::CommandLine line, heat::Rank rank, int threading) {
  const plait::Device device = prepare(line, rank, threading);
  // If any rank cannot start, none does, and the first says why.
  int first_to_stop = line.exit_status ? rank.index : rank.count;
  MPI_Allreduce(MPI_IN_PLACE, &first_to_stop, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (first_to_stop != rank.count) {
    if (first_to_stop != rank.index) return 0;
    fmt::print(*line.exit_status == 0 ? stdout : stderr, "{}", line.message);
    return *line.exit_status;
  }

  rank.exchange = [rank](auto edges, auto halos) { exchange(rank, edges, halos); };
  heat::Solution solution = heat::solve(device, line.problem, rank);
  // Every exchange has finished, so this thread has MPI to itself again.
  MPI_Allreduce(MPI_IN_PLACE, &solution.residual, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &solution.seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &solution.checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank.index == 0) {
    fmt::print("ranks     {}\n", rank.count);
    heat::print(device, solution);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &threading);
  heat::Rank rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank.index);
  MPI_Comm_size(MPI_COMM_WORLD, &rank.count);
  int status = 1;
  try {
    status = run(heat::parse(argc, argv), rank, threading);
  } catch (const std::exception& error) {
    abort_all(rank, error.what());
  }
  MPI_Finalize();
  return status;
}
