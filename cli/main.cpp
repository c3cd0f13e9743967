#include <csignal>
#include <cstdio>

#include "blazarr/blazarr.h"
#include "commands.h"
#include "output.h"

namespace blazarr::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// A second signal ends the program at once.
void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

int run_command(const Command& command) {
  const CommonArguments& common = command.common;
  configure({.threads = common.threads,
             .memory = common.memory ? std::optional(parse_size(*common.memory)) : std::nullopt});
  const Interruptible interruptible([] {
    if (interrupted != 0) throw CancelledError("interrupted");
  });
  std::optional<Profile> profile;
  if (common.trace) profile.emplace();
  const int status =
      std::visit([&](const auto& arguments) { return run(common, arguments); }, command.arguments);
  if (profile && common.trace) profile->save(*common.trace);
  finish_output();
  return status;
}

int fail(std::string_view message, int status) {
  std::fflush(stdout);
  print_note("blazarr: " + std::string(message));
  return status;
}

int run_program(int count, const char* const* words) {
  try {
    const std::variant<Command, int> parsed = parse_command_line(count, words);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    catch_interrupts();
    return run_command(std::get<Command>(parsed));
  } catch (const CancelledError& error) {
    return fail(error.cause(), kInterrupted);
  } catch (const ArgumentError& error) {
    return fail(error.what(), kWrongUsage);
  } catch (const IndexError& error) {
    return fail(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", kFailure);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailure);
  }
}

}  // namespace
}  // namespace blazarr::cli

int main(int count, char** words) { return blazarr::cli::run_program(count, words); }
