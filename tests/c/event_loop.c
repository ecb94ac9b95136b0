// The event loop from C, in a program that leaves SIGPIPE at its default.
#include "refusals.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/socket.h>
#include <unistd.h>

static actorrt_loop* loop;

static struct {
    actorrt_loop* loop;
    actorrt_timer* timer;
    actorrt_watcher* watcher;
    actorrt_inactivity* inactivity;
    actorrt_listener* listener;
    actorrt_stream* stream;
    actorrt_udp* udp;
    actorrt_address address;
    size_t size;
} out;

static void ignore(void* data, void* actor_context, const actorrt_event* event) {
    (void)data, (void)actor_context, (void)event;
}

static void keep_event(void* kept, void* actor_context, const actorrt_event* event) {
    CHECK(!actor_context);
    *(actorrt_event*)kept = *event;
    actorrt_retain(event->stream);
}

/// Writes until that fails, and checks that the stream then disconnects as lost.
static void write_to_closed_peer(actorrt_stream* stream) {
    actorrt_event end = {0};
    sigset_t pending;
    CHECK_OK(
        actorrt_stream_set_handler(stream, ACTORRT_EVENT_DISCONNECTED, keep_event, &end, NULL));
    CHECK_EVENTUALLY(actorrt_stream_write(stream, "x", 1) == ACTORRT_CONNECTION_FAILED);
    CHECK_STATUS(actorrt_stream_write(stream, "x", 1), ACTORRT_CLOSED);
    CHECK_OK(actorrt_loop_run(loop));
    CHECK_EQ(end.reason, ACTORRT_DISCONNECT_LOST);
    CHECK(end.number == EPIPE || end.number == ECONNRESET);
    CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGPIPE));
    actorrt_release(stream);
}

TEST(writing_to_a_closed_peer_raises_no_sigpipe) {
    actorrt_event accepted = {0};
    actorrt_stream* stream = NULL;
    struct sockaddr_in address = {.sin_family = AF_INET};
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    CHECK_OK(actorrt_loop_current(&loop));

    CHECK_OK(actorrt_loop_listen(loop, "127.0.0.1", 0, NULL, keep_event, &accepted, NULL,
                                 &out.listener));
    CHECK_OK(actorrt_listener_address(out.listener, &out.address));
    address.sin_port = htons(out.address.port);
    CHECK_EQ(inet_pton(AF_INET, out.address.host, &address.sin_addr), 1);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(connect(ends[0], (struct sockaddr*)&address, sizeof address), 0);
    CHECK_OK(actorrt_loop_run_once(loop, CHECK_PATIENCE, NULL));
    actorrt_release(out.listener);
    close(ends[0]);
    write_to_closed_peer(accepted.stream);

    for (int is_pipe = 0; is_pipe < 2; ++is_pipe) {
        CHECK_EQ(is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        CHECK_OK(actorrt_loop_adopt(loop, ends[1], NULL, &stream));
        close(ends[0]);
        write_to_closed_peer(stream);
    }
    CHECK(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    actorrt_release(loop);
}

TEST(options_of_the_first_size_ask_for_no_bind_flags) {
    actorrt_stream_options options;
    memset(&options, 0xff, sizeof options);
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(actorrt_stream_options_init(&options, offsetof(actorrt_stream_options, bind_flags)));
    CHECK_OK(actorrt_loop_listen(loop, "::1", 0, &options, ignore, NULL, NULL, &out.listener));
    actorrt_release(out.listener);
    options.size = sizeof options;
    CHECK_STATUS(actorrt_loop_listen(loop, "::1", 0, &options, ignore, NULL, NULL, &out.listener),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "`bind_flags`");
    actorrt_release(loop);
}

TEST(an_abstract_address_has_its_size_in_place_of_a_port) {
    char name[32];
    const size_t size = (size_t)snprintf(name, sizeof name, "actorrt-%d", (int)getpid()) + 1;
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(
        actorrt_loop_listen_abstract(loop, name, size, NULL, ignore, NULL, NULL, &out.listener));
    CHECK_OK(actorrt_listener_address(out.listener, &out.address));
    CHECK(out.address.host[0] == 0 && out.address.port == size);
    CHECK_TEXT(out.address.host + 1, name);
    actorrt_release(out.listener);
    actorrt_release(loop);
}

static bool has_run_less_than_thrice(void* calls) {
    return ((probe*)calls)->runs < 3;
}

TEST(each_call_is_run_and_dropped_once) {
    probe posted = {0}, delayed = {0}, repeated = {0};
    actorrt_timer* timer = NULL;
    bool prevented = false;
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(actorrt_loop_post(loop, probe_run, &posted, probe_drop));
    CHECK_OK(actorrt_loop_call_later(loop, -1, probe_run, &delayed, probe_drop, NULL));
    CHECK_OK(actorrt_loop_call_every(loop, MILLISECOND, probe_run, &repeated, probe_drop, &timer));
    CHECK_OK(actorrt_loop_run_while(loop, has_run_less_than_thrice, &repeated));
    CHECK_OK(actorrt_timer_cancel(timer, &prevented));
    CHECK(posted.runs == 1 && posted.drops == 1 && delayed.runs == 1 && delayed.drops == 1);
    CHECK(prevented && repeated.runs == 3 && repeated.drops == 1);
    actorrt_release(timer);
    actorrt_release(loop);
}

static void note_context(void* seen, void* actor_context, const actorrt_event* event) {
    CHECK_EQ(event->kind, ACTORRT_EVENT_INACTIVE);
    CHECK(actor_context == seen && actorrt_actor_current());
    bump(seen);
}

TEST(an_actors_handler_gets_its_context) {
    int seen = 0;
    actorrt_actor* actor = spawn_with(NULL, &seen, NULL);
    CHECK_OK(actorrt_loop_of_actor(actor, &loop));
    CHECK_OK(actorrt_loop_watch_inactivity(loop, 0, note_context, &seen, NULL, &out.inactivity));
    CHECK_EVENTUALLY(load(&seen) == 1);
    actorrt_release(out.inactivity);
    actorrt_release(loop);
    finish(actor);
}

static void check_makers_refuse(const char* cause, actorrt_loop* on, actorrt_event_handler call) {
#define HANDLER call, context(), probe_drop
    CHECK_REFUSED(cause, actorrt_loop_watch_fd(on, 0, ACTORRT_READABLE, HANDLER, &out.watcher));
    CHECK_REFUSED(cause, actorrt_loop_watch_signal(on, SIGHUP, HANDLER, &out.watcher));
    CHECK_REFUSED(cause, actorrt_loop_watch_path(on, ".", HANDLER, &out.watcher));
    CHECK_REFUSED(cause, actorrt_loop_follow_file(on, "f", false, HANDLER, &out.watcher));
    CHECK_REFUSED(cause, actorrt_loop_watch_inactivity(on, 0, HANDLER, &out.inactivity));
    CHECK_REFUSED(cause, actorrt_loop_listen(on, "::1", 0, NULL, HANDLER, &out.listener));
    CHECK_REFUSED(cause, actorrt_loop_listen_unix(on, "s", NULL, HANDLER, &out.listener));
    CHECK_REFUSED(cause, actorrt_loop_bind_udp(on, "::1", 0, HANDLER, &out.udp));
}

TEST(bad_arguments_are_refused_and_their_contexts_dropped) {
    const actorrt_event_handler call = ignore;
    actorrt_stream* stream = NULL;
    int ends[2];
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_EQ(pipe(ends), 0);
    CHECK_OK(actorrt_loop_adopt(loop, ends[1], NULL, &stream));

    check_makers_refuse("`event_loop` is NULL", NULL, ignore);
    check_makers_refuse("is a stream, not an event loop", (actorrt_loop*)stream, ignore);
    check_makers_refuse("`handler` is NULL", loop, NULL);
    CHECK_REFUSED("`watcher`", actorrt_loop_watch_signal(loop, SIGHUP, HANDLER, NULL));
    CHECK_REFUSED("unknown value 4", actorrt_loop_watch_fd(loop, 0, 4, HANDLER, &out.watcher));
    CHECK_REFUSED("reading or writing", actorrt_loop_watch_fd(loop, 0, 0, HANDLER, &out.watcher));
    CHECK_REFUSED("descriptor -1", actorrt_loop_watch_fd(loop, -1, 1, HANDLER, &out.watcher));
    CHECK_REFUSED("`path`", actorrt_loop_watch_path(loop, NULL, HANDLER, &out.watcher));
    CHECK_REFUSED("not UTF-8", actorrt_loop_connect(loop, "\xff", 1, NULL, &out.stream));
    CHECK_REFUSED("`run`", actorrt_loop_post(loop, NULL, context(), probe_drop));
    CHECK_REFUSED("above zero",
                  actorrt_loop_call_every(loop, 0, probe_run, context(), probe_drop, &out.timer));
    CHECK_REFUSED("`condition`", actorrt_loop_run_while(loop, NULL, NULL));
    CHECK_REFUSED("`actor`", actorrt_loop_of_actor(NULL, &out.loop));
    CHECK_REFUSED("`kind`", actorrt_stream_set_handler(stream, ACTORRT_EVENT_SIGNAL, HANDLER));
    CHECK_REFUSED("`measure`",
                  actorrt_stream_frame_by_function(stream, NULL, context(), probe_drop));
    CHECK_REFUSED("`bytes`", actorrt_stream_write(stream, NULL, 1));
    CHECK_REFUSED("over the limit", actorrt_stream_write(stream, "x", SIZE_MAX));
    CHECK_REFUSED("not a stream", actorrt_stream_unsent((actorrt_stream*)loop, &out.size));

    CHECK_OK(actorrt_stream_close(stream));
    CHECK_OK(actorrt_loop_run(loop));
    actorrt_release(stream);
    actorrt_release(loop);
}

static void count_drop(void* drops) {
    ++*(int*)drops;
}

TEST(a_null_handler_removes_a_streams_and_drops_its_data) {
    actorrt_stream* stream;
    int ends[2], drops = 0;
    CHECK_EQ(pipe(ends), 0);
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(actorrt_loop_adopt(loop, ends[0], NULL, &stream));
    for (int number = ACTORRT_EVENT_CONNECTED; number <= ACTORRT_EVENT_DISCONNECTED; ++number) {
        const actorrt_event_kind kind = (actorrt_event_kind)number;
        CHECK_OK(actorrt_stream_set_handler(stream, kind, ignore, &drops, count_drop));
        CHECK_EQ(drops, number);
        CHECK_OK(actorrt_stream_set_handler(stream, kind, NULL, NULL, NULL));
        CHECK_EQ(drops, number + 1);
    }
    CHECK_EQ(close(ends[1]), 0);
    CHECK_OK(actorrt_loop_run(loop));
    actorrt_release(stream);
    actorrt_release(loop);
}
