#include "os/brisk_mutex.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>
#include <vector>

namespace plait {
namespace {

TEST(BriskMutex, ExcludesAndWakesEveryThread) {
  constexpr int kThreads = 16, kTurns = 2000;
  BriskMutex mutex;
  int count = 0;
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        const std::lock_guard lock(mutex);
        const int seen = count;
        if (turn % 500 == 0) std::this_thread::yield();  // So that others fall asleep.
        count = seen + 1;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(count, kThreads * kTurns);
}

TEST(BriskMutex, WakesEnlistedThreadsInTheirOrderOnceItIsFree) {
  BriskMutex mutex;
  std::vector<BriskMutex::Sleeper> sleepers(8);
  std::vector<std::size_t> order, expected(sleepers.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<std::thread> threads(sleepers.size());
  for (std::size_t at = 0; at < threads.size(); ++at) {
    threads[at] = std::thread([&, at] {
      sleepers[at].sleep();
      mutex.lock_after_sleep();
      order.push_back(at);
      mutex.unlock();
    });
  }
  mutex.lock();
  for (BriskMutex::Sleeper& sleeper : sleepers) mutex.enlist(sleeper);
  EXPECT_FALSE(BriskMutex::Sleeper().sleep(deadline_after(std::chrono::milliseconds(2))));
  EXPECT_TRUE(order.empty());
  mutex.unlock();
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(order, expected);
}

}  // namespace
}  // namespace plait
