// Watchers of descriptors, signals and paths.
#include "loop_support.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

namespace fs = std::filesystem;

namespace {

void put(const std::string& path, const std::string& text,
         std::ios::openmode mode = std::ios::trunc) {
    std::ofstream(path, std::ios::out | mode) << text;
}

/// Gives the changes since it was last asked, with the names of their paths.
class PathLog {
public:
    explicit PathLog(const std::string& path)
        : _watcher(loop().watchPath(path, [this](const actorrt::PathEvent& event) {
              const char* names[] = {"Created ", "Changed ", "Removed ", "Overflow "};
              _journal.add(names[static_cast<int>(event.change)] +
                           fs::path(event.path).filename().string());
          })) {}

    std::string take() {
        settle();
        return std::exchange(_journal, {}).text();
    }

    /// For a change that only a retry finds.
    std::string await() {
        runUntil([&] { return !_journal.text().empty(); });
        return take();
    }

private:
    Journal _journal;
    Watcher _watcher;
};

/// Gives what has been added to the file since it was last asked.
class Tail {
public:
    explicit Tail(const std::string& path)
        : _watcher(loop().followFile(path, [this](std::string_view bytes) { _text += bytes; })) {}

    std::string take() {
        settle();
        return std::exchange(_text, {});
    }

    std::string await() {
        runUntil([&] { return !_text.empty(); });
        return take();
    }

private:
    std::string _text;
    Watcher _watcher;
};

/// Has modes apply to this thread, even if it is root's.
void obeyModes() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[2]{};
    CHECK_EQ(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective = 0;
    CHECK_EQ(syscall(SYS_capset, &header, sets), 0);
}

void setMode(const std::string& path, mode_t mode) {
    CHECK_EQ(chmod(path.c_str(), mode), 0);
}

void repoint(const std::string& link, const std::string& target) {
    fs::create_symlink(target, link + ".new");
    fs::rename(link + ".new", link);
}

/// Shifts `file` to `file.1`, that to `file.2` and so on, and makes a new one.
void rotate(const std::string& file, const std::string& text) {
    const auto name = [&](int age) { return age == 0 ? file : file + "." + std::to_string(age); };
    for (int age = 8; age >= 0; --age)
        std::rename(name(age).c_str(), name(age + 1).c_str());
    put(file, text);
}

int filesOpenIn(const TemporaryDirectory& directory) {
    int count = 0;
    std::error_code ignored;
    const std::string prefix = fs::canonical(directory.path());
    for (const auto& entry : fs::directory_iterator("/proc/self/fd"))
        count += fs::read_symlink(entry, ignored).string().rfind(prefix, 0) == 0;
    return count;
}

} // namespace

TEST(readiness_is_told_for_as_long_as_it_lasts) {
    Pipe pipe;
    int calls = 0;
    const auto watcher = loop().watchFd(pipe.in, Ready::Read, [&](Ready ready) {
        CHECK(ready == Ready::Read);
        ++calls;
    });
    CHECK_EQ(loop().poll(), 0);
    pipe.out.send("ab");
    CHECK_EQ(loop().poll() + loop().poll(), 2);
    pipe.in.receive(2);
    CHECK_EQ(loop().poll(), 0);
    pipe.out.close();
    CHECK_EQ(loop().poll(), 1);
    CHECK_EQ(calls, 3);
}

TEST(several_watchers_share_a_descriptor) {
    Connection connection;
    const Journal journal;
    const auto reader = loop().watchFd(connection.peer, Ready::Read, journal.adding("read"));
    auto writer = loop().watchFd(connection.peer, Ready::Write, journal.adding("write"));
    loop().poll();
    connection.stream.write("x");
    CHECK(isReadable(connection.peer, CHECK_PATIENCE));
    loop().poll();
    writer = {};
    loop().poll();
    CHECK_TEXT(journal.text(), "write, read, write, read");
}

TEST(a_regular_file_is_always_ready) {
    const Descriptor file(open("/proc/self/exe", O_RDONLY));
    const auto watcher = loop().watchFd(file, Ready::Read, doNothing);
    CHECK_EQ(loop().poll() + loop().poll(), 2);
    watcher.stop();
    loop().run();
}

TEST(a_callback_may_drop_its_own_and_another_ready_watcher) {
    const Pipe pipes[2];
    Watcher watchers[2];
    int calls = 0;
    for (int i = 0; i < 2; ++i) {
        pipes[i].out.send("x");
        watchers[i] = loop().watchFd(pipes[i].in, Ready::Read, [&, name = std::string(99, 'n')] {
            watchers[0] = {};
            watchers[1] = {};
            CHECK_TEXT(name, std::string(99, 'n'));
            ++calls;
        });
    }
    loop().run();
    CHECK_EQ(calls, 1);
}

TEST(a_number_that_is_reused_within_an_iteration_gets_no_stale_event) {
    const Journal log = captureLog();
    for (const bool stopsFirst : {true, false}) {
        const Pipe pipes[2], quiet;
        Watcher watchers[2], successor;
        bool isExpected = false;
        for (int i = 0; i < 2; ++i) {
            pipes[i].out.send("x");
            watchers[i] = loop().watchFd(pipes[i].in, Ready::Read, [&, i] {
                watchers[i].stop();
                if (stopsFirst)
                    watchers[1 - i].stop();
                const int number = pipes[1 - i].in;
                CHECK_EQ(dup2(quiet.in, number), number);
                successor = loop().watchFd(number, Ready::Read, [&] { CHECK(isExpected); });
            });
        }
        CHECK_EQ(loop().poll() + loop().poll(), 1);
        watchers[0] = {};
        watchers[1] = {};
        isExpected = true;
        quiet.out.send("x");
        CHECK_EQ(loop().poll(), 1);
        CHECK_EQ(log.has("was closed before its watcher was stopped"), !stopsFirst);
    }
}

TEST(a_descriptor_that_is_closed_beside_its_duplicate_causes_no_spin) {
    Pipe pipe;
    const Descriptor duplicate(dup(pipe.in));
    auto watcher = loop().watchFd(pipe.in, Ready::Read, mustNotRun);
    pipe.in.close();
    watcher = {};
    pipe.out.send("x");
    loop().poll();
    CHECK(!isReadable(loop().descriptor()));
}

TEST(bad_descriptors_and_signals_are_refused) {
    for (const int descriptor : {-1, 9999, loop().descriptor()})
        CHECK_THROWS(Status::InvalidArgument,
                     (void)loop().watchFd(descriptor, Ready::Read, doNothing));
    for (const int signal : {-1, 0, SIGKILL, SIGSTOP, SIGSEGV, 32, 65})
        CHECK_THROWS(Status::InvalidArgument, (void)loop().watchSignal(signal, doNothing));
    loop().run();
}

TEST(every_watcher_on_every_loop_hears_a_signal_and_then_the_host_does) {
    static std::atomic<int> hosts{0};
    signal(SIGUSR1, [](int) { ++hosts; });
    const Tally heard;
    const Latch isWatching;
    const auto hear = [heard](int number) { heard.add(number == SIGUSR1); };
    auto first = loop().watchSignal(SIGUSR1, hear), second = loop().watchSignal(SIGUSR1, hear);
    const auto unrelated = loop().watchSignal(SIGUSR2, mustNotRun);
    std::thread other([&] {
        const auto third = loop().watchSignal(SIGUSR1, hear);
        isWatching.open();
        runUntil([&] { return heard == 6; });
    });
    isWatching.wait();
    raise(SIGUSR1);
    raise(SIGUSR1);
    runUntil([&] { return heard == 6; });
    other.join();

    first = {};
    raise(SIGUSR1);
    settle();
    CHECK(heard == 7 && hosts == 0);
    second.stop();
    raise(SIGUSR1);
    settle();
    CHECK(heard == 7 && hosts == 1);
}

TEST(a_handler_that_the_host_set_meanwhile_is_kept) {
    auto watcher = loop().watchSignal(SIGUSR1, mustNotRun);
    signal(SIGUSR1, SIG_IGN);
    watcher = {};
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_IGN);
}

TEST(a_new_watcher_takes_the_signal_back_from_another_library) {
    static std::atomic<int> others{0};
    int heard = 0;
    auto older = loop().watchSignal(SIGUSR1, [&] { ++heard; });
    signal(SIGUSR1, [](int) { ++others; });
    auto newer = loop().watchSignal(SIGUSR1, [&] { ++heard; });
    raise(SIGUSR1);
    settle();
    CHECK(heard == 2 && others == 0);
    older = {};
    newer = {};
    raise(SIGUSR1);
    CHECK_EQ(others, 1);
}

TEST(a_directory_tells_which_entry_changed) {
    const TemporaryDirectory directory;
    PathLog changes(directory.path());
    put(directory / "a", "1");
    CHECK_TEXT(changes.take(), "Created a, Changed a");
    put(directory / "a", "2", std::ios::app);
    CHECK_TEXT(changes.take(), "Changed a");
    fs::rename(directory / "a", directory / "b\xff");
    CHECK_TEXT(changes.take(), "Removed a, Created b\xff");
    fs::remove(directory / "b\xff");
    CHECK_TEXT(changes.take(), "Removed b\xff");
}

TEST(a_file_stays_watched_however_it_is_replaced) {
    const TemporaryDirectory directory;
    const std::string file = directory / "config";
    PathLog changes(file);
    put(directory / "other", "x");
    CHECK_TEXT(changes.take(), "");
    put(file, "1");
    CHECK_TEXT(changes.take(), "Created config");
    for (int round = 0; round < 3; ++round) {
        put(directory / "new", "2");
        fs::rename(directory / "new", file);
        CHECK_TEXT(changes.take(), "Changed config");
        put(file, "3", std::ios::app);
        CHECK_TEXT(changes.take(), "Changed config");
    }
    fs::rename(file, directory / "backup");
    CHECK_TEXT(changes.take(), "Removed config");
    put(directory / "backup", "4");
    CHECK_TEXT(changes.take(), "");
    put(file, "5");
    CHECK_TEXT(changes.take(), "Created config");
}

TEST(a_file_stays_watched_through_a_link_and_the_loss_of_its_directory) {
    const TemporaryDirectory directory;
    const std::string target = directory / "sub/target";
    fs::create_directory(directory / "sub");
    put(target, "1");
    fs::create_symlink("sub/target", directory / "link");
    PathLog changes(directory / "link");
    put(target, "2", std::ios::app);
    CHECK_TEXT(changes.take(), "Changed link");
    fs::remove_all(directory / "sub");
    CHECK_TEXT(changes.take(), "Removed link");
    fs::create_directory(directory / "sub");
    CHECK_TEXT(changes.take(), "");
    put(target, "3");
    CHECK_TEXT(changes.take(), "Created link");
}

TEST(watchers_of_one_path_are_independent_and_may_be_many) {
    const TemporaryDirectory directory;
    std::vector<std::unique_ptr<PathLog>> logs(300);
    for (auto& log : logs)
        log = std::make_unique<PathLog>(directory.path());
    logs.resize(1);
    fs::create_directory(directory / "a");
    CHECK_TEXT(logs[0]->take(), "Created a");
}

TEST(each_of_many_names_in_one_directory_hears_only_of_itself) {
    const TemporaryDirectory directory;
    std::vector<std::unique_ptr<PathLog>> logs(300);
    for (std::size_t i = 0; i < logs.size(); ++i)
        logs[i] = std::make_unique<PathLog>(directory / std::to_string(i));
    PathLog whole(directory.path());
    logs[8].reset();
    fs::create_directory(directory / "7");
    fs::create_directory(directory / "8");
    CHECK_TEXT(logs[7]->take(), "Created 7");
    CHECK_TEXT(logs[70]->take(), "");
    CHECK_TEXT(whole.take(), "Created 7, Created 8");
}

TEST(too_many_changes_end_in_an_overflow) {
    const TemporaryDirectory directory;
    put(directory / "a", "");
    const auto actor = spawn();
    const Latch gate = actor->hold(), overflowed;
    const auto watcher = EventLoop::of(actor).watchPath(
        directory.path(), [overflowed](const actorrt::PathEvent& event) {
            if (event.change == actorrt::Change::Overflow)
                overflowed.open();
        });
    // Its loop is the same, so when this has heard, so has the other.
    const TemporaryDirectory elsewhere;
    const Latch heard;
    const auto witness = spawn();
    const auto marker =
        EventLoop::of(witness).watchPath(elsewhere.path(), [heard] { heard.open(); });
    for (int i = 0; i < 5000; ++i) {
        fs::rename(directory / "a", directory / "b");
        fs::rename(directory / "b", directory / "a");
    }
    put(elsewhere / "marker", "");
    heard.wait();
    gate.open();
    overflowed.wait();
}

TEST(bad_paths_are_refused) {
    const TemporaryDirectory directory;
    CHECK_THROWS(Status::NotFound, (void)loop().watchPath(directory / "no/file", doNothing));
    CHECK_CONTAINS(actorrt::lastError(), "no/file");
    for (const std::string& path : {std::string(), std::string("a\0b", 3), std::string(9999, 'a')})
        CHECK_THROWS(Status::InvalidArgument, (void)loop().watchPath(path, doNothing));
    CHECK_EQ(mkfifo((directory / "fifo").c_str(), 0600), 0);
    for (const std::string& path : {directory.path(), directory / "fifo"})
        CHECK_THROWS(Status::InvalidArgument, (void)loop().followFile(path, doNothing));
    loop().run();
}

TEST(a_followed_file_is_read_across_truncation_and_rotation) {
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    put(file, "old");
    const Journal journal;
    const auto watcher = loop().followFile(file, [&](std::string bytes, uint64_t offset) {
        journal.add(std::to_string(offset) + ":" + bytes);
    });
    put(file, "one", std::ios::app);
    settle();
    put(file, "2");
    settle();
    put(file, "longer than before");
    settle();
    fs::rename(file, directory / "log.1");
    settle();
    put(directory / "log.1", "!", std::ios::app);
    runUntil(journal, "18:!");
    put(file, "");
    settle();
    put(directory / "log.1", "late", std::ios::app);
    put(file, "new", std::ios::app);
    settle();
    CHECK_TEXT(journal.text(), "3:one, 0:2, 0:longer than before, 18:!, 19:late, 0:new");
}

TEST(a_large_file_is_followed_from_its_start) {
    const TemporaryDirectory directory;
    const std::string contents = pattern(3'000'000);
    put(directory / "log", contents);
    std::string all;
    const auto take = [&](std::string_view bytes, uint64_t offset) {
        CHECK_EQ(offset, all.size());
        all += bytes;
    };
    const auto watcher = loop().followFile(directory / "log", take, true);
    settle();
    CHECK(all == contents);
}

TEST(a_link_may_be_repointed_at_any_level) {
    // As in a Kubernetes volume, below a link of its own.
    const TemporaryDirectory directory;
    for (const std::string version : {"a/..1", "a/..2", "b/..1"}) {
        fs::create_directories(directory / version);
        put(directory / version + "/conf", version);
    }
    for (const std::string volume : {"a", "b"}) {
        fs::create_symlink("..1", directory / volume + "/..data");
        fs::create_symlink("..data/conf", directory / volume + "/conf");
    }
    fs::create_symlink(directory / "a", directory / "current");
    const std::string file = directory / "current/conf";
    PathLog changes(file);
    Tail tail(file);

    repoint(directory / "a/..data", "../a/./..2");
    CHECK_TEXT(changes.take(), "Changed conf");
    CHECK_TEXT(tail.take(), "a/..2");
    fs::remove_all(directory / "a/..1");
    CHECK_TEXT(changes.take(), "");
    repoint(directory / "current", "b");
    CHECK_TEXT(changes.take(), "Changed conf");
    put(file, "!", std::ios::app);
    CHECK_TEXT(changes.take(), "Changed conf");
    CHECK_TEXT(tail.take(), "b/..1!");
    CHECK_EQ(filesOpenIn(directory), 1);

    repoint(directory / "current", "nowhere");
    CHECK_TEXT(changes.take(), "Removed conf");
    repoint(directory / "current", "current");
    CHECK_TEXT(changes.take(), "");
    repoint(directory / "current", "a");
    CHECK_TEXT(changes.await(), "Created conf");
}

TEST(a_directory_above_may_be_replaced_and_its_neighbours_wake_nobody) {
    const TemporaryDirectory directory;
    for (const std::string top : {"top", "next"}) {
        fs::create_directories(directory / top + "/sub");
        put(directory / top + "/sub/conf", top);
    }
    PathLog changes(directory / "top/sub/conf");
    settle();
    put(directory / "neighbour", "");
    CHECK(!isReadable(loop().descriptor()));
    fs::rename(directory / "top", directory / "old");
    CHECK_TEXT(changes.take(), "Removed conf");
    fs::rename(directory / "next", directory / "top");
    CHECK_TEXT(changes.take(), "Created conf");
}

TEST(a_directory_may_be_made_anew_while_the_old_one_is_still_open) {
    const TemporaryDirectory directory;
    fs::create_directory(directory / "sub");
    const Descriptor held(creat((directory / "sub/log").c_str(), 0600));
    Tail tail(directory / "sub/log");
    fs::remove(directory / "sub/log");
    settle();
    fs::remove(directory / "sub");
    fs::create_directory(directory / "sub");
    put(directory / "sub/log", "new");
    CHECK_TEXT(tail.take(), "new");
}

TEST(a_file_that_is_unreadable_for_a_while_is_picked_up_again) {
    obeyModes();
    const Journal log = captureLog();
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    put(file, "");
    PathLog changes(file);
    Tail tail(file);
    fs::rename(file, file + ".1");
    const Descriptor writer(creat(file.c_str(), 0));
    writer.send("early");
    CHECK_TEXT(changes.take(), "Changed log");
    CHECK_TEXT(log.text(), "");
    runUntil([&] { return log.has("cannot follow") && log.has("cannot watch"); });
    CHECK_CONTAINS(log.text(), "will keep trying: Permission denied");

    setMode(file, 0600);
    CHECK_TEXT(changes.await(), "Changed log");
    CHECK_TEXT(tail.await(), "early");
    setMode(file, 0);
    CHECK_TEXT(changes.take(), "Changed log");
    writer.send("late");
    CHECK_TEXT(changes.take(), "Changed log");
    CHECK_TEXT(tail.take(), "late");
}

TEST(a_directory_that_is_unreadable_for_a_while_hides_no_change) {
    obeyModes();
    for (const mode_t mode : {0000, 0300}) {
        const TemporaryDirectory directory;
        const std::string sub = directory / "sub", file = sub + "/log";
        fs::create_directory(sub);
        put(file, "");
        PathLog changes(file);
        Tail tail(file);
        rotate(file, "one");
        setMode(sub, mode);
        settle();
        setMode(sub, 0700);
        CHECK_TEXT(tail.await(), "one");
        CHECK_TEXT(changes.await(), "Changed log");
        rotate(file, "two");
        CHECK_TEXT(tail.await(), "two");
    }
}

TEST(every_rotation_is_read_though_the_loop_was_away) {
    const Journal log = captureLog();
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    put(file, "");
    Tail tail(file);
    put(file, "a");
    for (const char* text : {"b", "", "c", "d"})
        rotate(file, text);
    CHECK_TEXT(tail.take(), "abcd");
    CHECK_EQ(filesOpenIn(directory), 1);
    CHECK_TEXT(log.text(), "");

    rotate(file, "deleted unseen");
    fs::remove(file);
    put(file, "e");
    CHECK_TEXT(tail.take(), "e");
    CHECK_CONTAINS(log.text(), "1 file(s) named");
}

TEST(a_rotated_file_is_read_after_a_rollback_or_an_unreadable_moment) {
    obeyModes();
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    put(file, "");
    Tail tail(file);
    settle();
    rotate(file, "withdrawn");
    fs::rename(file, file + ".bad");
    fs::rename(file + ".1", file);
    CHECK_TEXT(tail.take(), "withdrawn");

    rotate(file, "b");
    setMode(file, 0);
    rotate(file, "c");
    CHECK_TEXT(tail.take(), "");
    setMode(file + ".1", 0600);
    CHECK_TEXT(tail.await(), "bc");
}

TEST(a_file_that_is_out_of_a_followers_reach_is_logged) {
    const Journal log = captureLog();
    const TemporaryDirectory directory;
    const std::string link = directory / "link", sub = directory / "sub", file = sub + "/log";
    fs::create_directory(sub);
    for (const char* name : {"a", "b", "c"})
        put(directory / name, name);
    put(file, "");
    repoint(link, "a");
    Tail linked(link), nested(file);
    repoint(link, "b");
    repoint(link, "c");
    CHECK_TEXT(linked.take(), "c");
    CHECK_CONTAINS(log.text(), "link\" changed too fast");

    rotate(file, "unseen");
    fs::rename(sub, sub + ".old");
    fs::create_directory(sub);
    put(file, "new");
    CHECK_TEXT(nested.take(), "new");
    CHECK_CONTAINS(log.text(), "log\" changed too fast");
}

TEST(a_follower_gets_nothing_from_before_it_began) {
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    Tail first(file);
    for (const char* text : {"a", "b", "c"})
        rotate(file, text);
    Tail second(file);
    put(file, "d", std::ios::app);
    CHECK_TEXT(first.take(), "abcd");
    CHECK_TEXT(second.take(), "d");
}

TEST(rotations_that_race_with_the_follower_lose_and_repeat_nothing) {
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    std::string written, read;
    const auto watcher = loop().followFile(file, [&](std::string_view bytes) { read += bytes; });
    std::thread writer([&] {
        for (int i = 0; i < 100; ++i) {
            std::rename(file.c_str(), (file + ".1").c_str());
            put(file, std::to_string(i) + " ");
            std::rename((file + ".1").c_str(), (file + "-" + std::to_string(i)).c_str());
            written += std::to_string(i) + " ";
        }
    });
    runUntil([&] { return read.find("99") != std::string::npos; });
    writer.join();
    CHECK_TEXT(read, written);
}

TEST(a_follower_closes_what_is_deleted_or_stays_empty) {
    const TemporaryDirectory directory;
    const std::string file = directory / "log";
    put(file, "");
    Tail tail(file);
    put(file, "last words");
    fs::remove(file);
    CHECK_TEXT(tail.take(), "last words");
    CHECK_EQ(filesOpenIn(directory), 0);

    for (int i = 0; i < 6; ++i) {
        rotate(file, "");
        settle();
    }
    CHECK_EQ(filesOpenIn(directory), 3);
    put(file + ".1", "late");
    CHECK_TEXT(tail.take(), "late");
    fs::remove(file + ".1");
    settle();
    CHECK_EQ(filesOpenIn(directory), 1);
}
