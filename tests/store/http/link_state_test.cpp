#include "store/http/link_state.h"

#include <gtest/gtest.h>

#include "base/arithmetic.h"

namespace blazarr::remote {
namespace {

using namespace std::chrono_literals;

class Link : public testing::Test {
 protected:
  // As many downloads of 4 MiB as the window allows.
  void round_trip(LinkState::Seconds latency, double rate) {
    now += 100ms;
    for (int i = link.window(); i > 0; --i) {
      link.note_download({latency, LinkState::Seconds(4 * kMiB / rate), 4 * kMiB});
      link.note_success(now, true);
    }
  }

  LinkState link;
  LinkState::Clock::time_point now = LinkState::Clock::now();
};

TEST_F(Link, TheWindowGrowsOnlyWhileItIsFullAndRequestsStayQuick) {
  link.note_success(now, false);
  EXPECT_EQ(link.window(), 64);
  round_trip(30ms, 90e6);
  EXPECT_EQ(link.window(), 128);
  round_trip(30ms, 10e6);
  round_trip(30ms, 10e6);
  EXPECT_LT(link.window(), 132);
}

TEST_F(Link, RefusalsOfOneRoundHalveTheWindowOnceAndItReturnsSlowly) {
  const auto began = now;
  for (int i = 0; i < 50; ++i) link.note_throttled(began, now += 1ms);
  EXPECT_EQ(link.window(), 32);
  for (int i = 0; i < 4; ++i) round_trip(30ms, 90e6);
  EXPECT_NEAR(link.window(), 35, 1);
  now += 1min;
  round_trip(30ms, 90e6);
  EXPECT_GE(link.window(), 64);
}

TEST_F(Link, MinutesOfThrottlingAreOutlastedWhileAnyRequestSucceeds) {
  for (int second = 0; second < 600; ++second) {
    link.note_throttled(now, now + 1ms);
    now += 1s;
    if (second % 20 == 0) link.note_success(now, true);
    EXPECT_TRUE(second < 20 || link.makes_progress(now, now, 60s)) << second;
  }
  EXPECT_FALSE(link.makes_progress(now, now + 60s, 60s));
}

TEST_F(Link, RangesFollowLatencyAndRate) {
  round_trip(30ms, 95e6);
  EXPECT_EQ(link.range_bytes(), 8 * kMiB);
  round_trip(30ms, 10e6);
  EXPECT_EQ(link.range_bytes(), 2 * kMiB);
}

TEST_F(Link, OnlyAFewStragglersAreSentAgain) {
  EXPECT_FALSE(link.take_resend(1h, 0));
  round_trip(30ms, 25e6);
  EXPECT_FALSE(link.take_resend(2s, 40 * kMiB));
  int resends = 0;
  for (int i = 0; i < 64; ++i) resends += link.take_resend(2s, kKiB) ? 1 : 0;
  EXPECT_EQ(resends, 5);
}

}  // namespace
}  // namespace blazarr::remote
