// The kernel's body, on the host, against the CPU's own kernels. Every buffer has its exact size,
// so that AddressSanitizer sees an access past it, and UBSan one that is misaligned.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "gpu/kernel_launch.h"
#include "kernel/copy.h"
#include "kernel/shuffle.h"

namespace blazarr::device {
namespace {

using Bytes = std::vector<std::byte>;
using Random = std::mt19937;

Bytes random_bytes(Random& random, std::size_t size) {
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

void run(const KernelLaunch& kernel) {
  Bytes table(kernel.table_size());
  kernel.write_table(table.data(), table.data());
  for (std::int64_t tile = kernel.tile_count(); tile-- > 0;) {
    for (std::int64_t thread = 0; thread < kTileThreads; ++thread) {
      run_thread(reinterpret_cast<const Job*>(table.data()), kernel.job_count(), tile, thread);
    }
  }
}

// A piece of any item size and alignment, with steps, reversals, transposes and lists.
struct RandomPiece {
  explicit RandomPiece(Random& random) {
    constexpr std::array kItemSizes = {1, 2, 3, 4, 8, 12, 16, 32};
    piece = Piece::element(kItemSizes.at(random() % kItemSizes.size()));
    chunk_size = user_size = piece.item_size;
    const std::size_t rank = random() % 4;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::int64_t count = 1 + random() % (rank == 1 ? 3000 : 12);
      piece.axes.push_back(PieceAxis::strided(count, chunk_size * (1 + random() % 4 / 3), 0));
      chunk_size = piece.axes.back().chunk_stride * count;
    }
    if (random() % 3 == 0) std::ranges::shuffle(piece.axes, random);
    for (PieceAxis& axis : piece.axes) {
      axis.user_stride = std::exchange(user_size, user_size * axis.count);
      if (random() % 5 == 0) {
        piece.user_offset += axis.in_user(axis.count - 1);
        axis.user_stride = -axis.user_stride;
      }
      if (random() % 4 == 0) list(axis, random);
    }
    const std::int64_t shift = random() % 3 == 0 ? random() % 16 : 0;
    piece.user_offset += shift;
    user_size += shift;
    piece.simplify();
  }

  void list(PieceAxis& axis, Random& random) {
    std::vector<std::int64_t> in_chunk(axis.count);
    std::vector<std::int64_t> in_user(axis.count);
    for (std::int64_t i = 0; i < axis.count; ++i) {
      in_chunk[i] = axis.in_chunk(i);
      in_user[i] = axis.in_user(i);
    }
    std::ranges::shuffle(in_chunk, random);
    axis.chunk_offsets = lists.emplace_back(std::move(in_chunk)).data();
    axis.user_offsets = lists.emplace_back(std::move(in_user)).data();
  }

  Piece piece;
  std::int64_t chunk_size = 0;
  std::int64_t user_size = 0;
  std::vector<std::vector<std::int64_t>> lists;
};

TEST(DeviceKernel, ScattersGathersAndFillsAsTheCpuDoesInOneLaunch) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const RandomPiece made(random);
    const Piece& piece = made.piece;
    const Bytes chunk = random_bytes(random, made.chunk_size);
    const Bytes user = random_bytes(random, made.user_size);
    const Bytes element = random_bytes(random, piece.item_size);
    std::array expected = {user, chunk, user};
    std::array actual = expected;
    copy_to_user(piece, chunk.data(), expected[0].data());
    copy_to_chunk(piece, user.data(), expected[1].data());
    fill_user(piece, element, expected[2].data());

    const LoopNest scattering(piece, Side::kChunk, Side::kUser);
    const LoopNest gathering(piece, Side::kUser, Side::kChunk);
    KernelLaunch kernel;
    kernel.copy(scattering, chunk.data(), actual[0].data());
    kernel.copy(gathering, user.data(), actual[1].data());
    kernel.fill(scattering, element, actual[2].data());
    run(kernel);
    ASSERT_TRUE(actual == expected) << round;
  }
}

TEST(DeviceKernel, PacksPartsInTheOrderOfTheWhole) {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    const RandomPiece made(random);
    const Bytes user = random_bytes(random, made.user_size);
    Bytes packed(made.piece.bytes());
    std::byte* next = packed.data();
    for_each_part(made.piece, random() % 3000, [&](const Piece& part) {
      const LoopNest nest(part, Side::kUser, Side::kPacked);
      KernelLaunch kernel;
      kernel.copy(nest, user.data(), std::exchange(next, next + part.bytes()));
      run(kernel);
    });
    Bytes expected(made.chunk_size);
    Bytes actual(made.chunk_size);
    std::vector<std::vector<std::int64_t>> lists;
    copy_to_chunk(made.piece, user.data(), expected.data());
    copy_to_chunk(with_packed_user(made.piece, lists), packed.data(), actual.data());
    ASSERT_TRUE(actual == expected) << round;
  }
}

TEST(DeviceKernel, ShufflesAndUnshufflesAsTheCpuDoes) {
  Random random(3);
  for (const std::size_t width : {2, 3, 4, 8, 17}) {
    for (const std::size_t count : {1, 255, 2049}) {
      const Bytes elements = random_bytes(random, width * count);
      Bytes planes(elements.size());
      shuffle(elements.data(), width, count, planes.data());
      Bytes shuffled(elements.size());
      Bytes unshuffled(elements.size());
      KernelLaunch kernel;
      kernel.rearrange(Action::kShuffle, elements.data(), shuffled.data(), elements.size(), width);
      kernel.rearrange(Action::kUnshuffle, planes.data(), unshuffled.data(), elements.size(),
                       width);
      run(kernel);
      ASSERT_TRUE(shuffled == planes && unshuffled == elements) << width << " " << count;
    }
  }
}

TEST(DeviceKernel, FindsTheOneByteThatIsNotTheFillValue) {
  Random random(4);
  for (int round = 0; round < 100; ++round) {
    const Bytes element = random_bytes(random, 1 + random() % 20);
    Bytes chunk(element.size() * (1 + random() % 2000));
    blazarr::fill(chunk, element);
    const bool changed = round % 2 == 1;
    if (changed) chunk[round % 4 == 1 ? chunk.size() - 1 : random() % chunk.size()] ^= std::byte{4};
    std::byte differs{0};
    KernelLaunch kernel;
    kernel.compare(chunk.data(), chunk.size(), element, &differs);
    run(kernel);
    ASSERT_EQ(differs != std::byte{0}, changed) << round;
  }
}

}  // namespace
}  // namespace blazarr::device
