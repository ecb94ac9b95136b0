// Finite work that is sent only while the runtime ends, and whose receiver spends its time waiting.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

/// All the steps last longer than the grace, and each is far shorter.
constexpr auto step = 10ms, grace = 400ms;
constexpr int steps = 80;

/// Its calls keep the others out while they are suspended, so none of their time is spent running.
struct Writer : OpenActor {
    using OpenActor::OpenActor;

    void write() {
        CHECK_OK(enqueue([this] {
            const auto section = std::make_shared<Exclusive>();
            return delay(step).then([this, section] {
                if (++written == steps)
                    fputs("done", stderr);
            });
        }));
    }

    void writeAll() {
        for (int i = 0; i < steps; ++i)
            write();
    }

    int written = 0;
};

} // namespace

TEST(what_a_stop_hook_has_sent_is_finished_however_long_it_takes) {
    struct Session : OpenActor {
        void onStop() override { writer->writeAll(); }
        Retained<Writer> writer = makeRetained<Writer>();
    };
    const std::string written = runInChild([] {
        setExitGrace(grace);
        const auto session = makeRetained<Session>();
        CHECK_OK(actorrt_finish(nullptr, true));
    });
    CHECK_TEXT(written, "done");
}

TEST(an_exit_waits_for_a_call_that_a_moving_receiver_holds_back) {
    const std::string written = runInChild([] {
        setExitGrace(grace);
        const auto writer = makeRetained<Writer>("writer", withCapacity(2));
        spawn()->enqueue([writer] { writer->writeAll(); });
    });
    CHECK_TEXT(written, "done");
}

TEST(calls_count_though_their_continuations_queue_behind_the_rest) {
    const std::string written = runInChild([] {
        static int finished = 0;
        const auto work = [] {
            std::this_thread::sleep_for(step);
            return delay(0s).then([] {
                if (++finished == steps)
                    fputs("done", stderr);
            });
        };
        setExitGrace(grace);
        spawn()->enqueue([work, worker = spawn()] {
            std::this_thread::sleep_for(5 * step);
            for (int i = 0; i < steps; ++i)
                worker->enqueue(work);
        });
    });
    CHECK_TEXT(written, "done");
}

TEST(an_actor_that_replaces_each_one_that_exits_is_stopped_in_the_end) {
    struct Manager : OpenActor {
        void hire() {
            worker = spawn();
            monitor(this, worker, [this](const Exit&) { hire(); });
        }
        void onStop() override { fputs("stopped", stderr); }
        Retained<OpenActor> worker;
    };
    const std::string written = runInChild([] {
        const auto manager = makeRetained<Manager>();
        manager->call([&] { manager->hire(); });
        CHECK_OK(actorrt_finish(nullptr, true));
    });
    CHECK_TEXT(written, "stopped");
}

TEST(stop_hooks_that_make_more_actors_for_ever_are_cut_off) {
    struct Phoenix : OpenActor {
        void onStop() override { successor = makeRetained<Phoenix>(); }
        Retained<Phoenix> successor;
    };
    const std::string written = runInChild([] {
        const auto first = makeRetained<Phoenix>();
        CHECK_STATUS(actorrt_finish(nullptr, true), Status::Timeout);
    });
    CHECK_CONTAINS(written, "actors that have yet to stop");
}
