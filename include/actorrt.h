// actorrt's C API. Generated from ffi/src by `make header`: do not edit.
//
// These conventions hold for every function:
//
// - Handles are opaque and ref-counted. An output handle is a new reference, which the caller
//   passes to actorrt_release. Any thread may use a handle, unless its comment says otherwise.
// - A call that can fail returns an actorrt_status, and leaves the cause in actorrt_last_error().
//   Its outputs come last, and are untouched on failure.
// - NULL (unless it is said to be allowed), a handle of the wrong kind, an unknown enum value and
//   text that is not UTF-8 are ACTORRT_INVALID_ARGUMENT. A handle that was made before a fork is
//   ACTORRT_INHERITED in the child.
// - A context that is passed with a drop function is dropped exactly once, on any thread, also
//   when the call fails. The drop function may be NULL. A call that failed never runs its callback.
// - Callbacks and drop functions never run under one of the library's locks, and may call it.
//   They must return: no exception and no longjmp may leave them.
// - An options struct is filled in by its init function first. NULL options mean the defaults.
// - Time is in nanoseconds on the monotonic clock. It saturates, and a negative time is zero.

#ifndef ACTORRT_H
#define ACTORRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Rises with each release that adds to this header. Nothing is ever removed or changed, so a
// library whose `actorrt_abi_version()` is at least this has all of it.
#define ACTORRT_ABI_VERSION 2

// As a timeout: never. As a delay: so long that it never ends.
#define ACTORRT_FOREVER INT64_MAX

// The `context_type` of the C++ API's actors. Numbers below 256 are reserved for this project.
#define ACTORRT_CONTEXT_CPP 1

// The `context_type` of the Python package's actors.
#define ACTORRT_CONTEXT_PYTHON 2

// A bit of readiness: a read would not block.
#define ACTORRT_READABLE 1

// A bit of readiness: a write would not block.
#define ACTORRT_WRITABLE 2

// A bind flag: SO_REUSEPORT. The sockets of one user that all have it can share a port, and the system
// spreads the connections or the datagrams over them.
#define ACTORRT_REUSE_PORT 1

// How a call ended. Later releases may add values.
typedef enum actorrt_status {
    // It worked.
    ACTORRT_OK = 0,
    // An argument can never work.
    ACTORRT_INVALID_ARGUMENT = 1,
    // The deadline came first.
    ACTORRT_TIMEOUT = 2,
    // The receiver has stopped or is gone, or the runtime has shut down.
    ACTORRT_CLOSED = 3,
    // There is no room.
    ACTORRT_FULL = 4,
    // The request was withdrawn.
    ACTORRT_CANCELLED = 5,
    // The wait could never end.
    ACTORRT_DEADLOCK = 6,
    // Nothing has that name.
    ACTORRT_NOT_FOUND = 7,
    // Memory, a thread or a descriptor could not be had.
    ACTORRT_EXHAUSTED = 8,
    // The thread's interrupt poll ended the wait.
    ACTORRT_INTERRUPTED = 9,
    // The handle belongs to the process that this one was forked from.
    ACTORRT_INHERITED = 10,
    // A bug in this library.
    ACTORRT_INTERNAL = 11,
    // A connection could not be made or was lost, or an address is in use.
    ACTORRT_CONNECTION_FAILED = 12,
    // The system denied access.
    ACTORRT_ACCESS_DENIED = 13,
    // The host's own code failed, as when a method throws.
    ACTORRT_FAILED = 14,
} actorrt_status;

// How serious a log line is.
typedef enum actorrt_log_level {
    // Detail for someone who is tracing a problem.
    ACTORRT_LOG_DEBUG = 0,
    // A normal event.
    ACTORRT_LOG_INFO = 1,
    // Something was refused, dropped or thrown.
    ACTORRT_LOG_WARNING = 2,
    // The runtime cannot do its job.
    ACTORRT_LOG_ERROR = 3,
} actorrt_log_level;

// An actor's error policy.
typedef enum actorrt_on_error {
    // It goes on with its next message.
    ACTORRT_ON_ERROR_RESUME = 0,
    // It crashes: as if it were killed, with the error as the reason.
    ACTORRT_ON_ERROR_STOP = 1,
} actorrt_on_error;

// What a full mailbox does with one more message.
typedef enum actorrt_overflow {
    // It holds the sender back, and drops nothing.
    ACTORRT_OVERFLOW_WAIT = 0,
    // It drops the message that has waited longest. A dropped call's future fails with ACTORRT_FULL.
    ACTORRT_OVERFLOW_DROP_OLDEST = 1,
    // It drops the new message. A send with ACTORRT_DELIVER_WAIT succeeds even so, and one with
    // ACTORRT_DELIVER_TRY or ACTORRT_DELIVER_QUEUE fails with ACTORRT_FULL.
    ACTORRT_OVERFLOW_DROP_NEWEST = 2,
} actorrt_overflow;

// How a message gets into a bounded mailbox. An actor's sends to itself always get in at once.
typedef enum actorrt_delivery {
    // Never refused for lack of room. From an actor's call it goes in past the bound, and that actor
    // takes no message until there is room. Any other thread, and a call that goes on sending,
    // blocks. A refusal is also logged.
    ACTORRT_DELIVER_WAIT = 0,
    // Fail with ACTORRT_FULL instead of waiting.
    ACTORRT_DELIVER_TRY = 1,
    // For an answer or a timer: it needs no room, and an actor that is stopping still takes it.
    ACTORRT_DELIVER_REPLY = 2,
    // For a call with a future: it never waits. In a full mailbox it keeps its place in the order,
    // and uses up the next room that comes free.
    ACTORRT_DELIVER_QUEUE = 3,
    // For a message to an actor that is to go ahead of the ordinary ones, and behind the earlier urgent
    // ones. It needs no room, and a muted actor runs it. A refusal is also logged.
    ACTORRT_DELIVER_URGENT = 4,
    // The same, and a refusal is not logged. It suits a call with a future too.
    ACTORRT_DELIVER_TRY_URGENT = 5,
} actorrt_delivery;

// What a value is.
typedef enum actorrt_value_kind {
    ACTORRT_VALUE_NIL = 0,
    ACTORRT_VALUE_BOOL = 1,
    ACTORRT_VALUE_INT = 2,
    ACTORRT_VALUE_DOUBLE = 3,
    ACTORRT_VALUE_STRING = 4,
    ACTORRT_VALUE_BYTES = 5,
    ACTORRT_VALUE_LIST = 6,
    ACTORRT_VALUE_MAP = 7,
    ACTORRT_VALUE_HANDLE = 8,
    ACTORRT_VALUE_OPAQUE = 9,
} actorrt_value_kind;

// What the host is to do about a coroutine.
typedef enum actorrt_coroutine_notice {
    // Try its step again: the exclusive section that kept it out has closed. This may come more
    // than once, from inside the call that ends another coroutine, its step or its section.
    ACTORRT_COROUTINE_ADMITTED = 0,
    // Cancel it, as its future has been. It takes further steps to unwind.
    ACTORRT_COROUTINE_CANCELLED = 1,
    // Fail the wait that it has named with `error`: a deadlock, or a stop that ends a wait for
    // input.
    ACTORRT_COROUTINE_WAIT_FAILED = 2,
    // Unwind it with `error`: its actor was killed, or the stop timeout has passed.
    ACTORRT_COROUTINE_ABORTED = 3,
    // Destroy it now: its executor has closed. This comes on the fallback, and may follow its end.
    ACTORRT_COROUTINE_ORPHANED = 4,
} actorrt_coroutine_notice;

// Which worker a router tries first.
typedef enum actorrt_routing {
    // Each in turn.
    ACTORRT_ROUTE_ROUND_ROBIN = 0,
    // The one with the fewest events.
    ACTORRT_ROUTE_LEAST_BUSY = 1,
    // The one that a call's first argument, or a value, belongs to. Equal keys go to one worker, and
    // their calls start in order, also across a resize. A call with no argument, or with an opaque
    // object in its first, is ACTORRT_INVALID_ARGUMENT.
    ACTORRT_ROUTE_BY_KEY = 2,
} actorrt_routing;

// Which children are restarted with the one that failed.
typedef enum actorrt_strategy {
    // None.
    ACTORRT_ONE_FOR_ONE = 0,
    // All.
    ACTORRT_ONE_FOR_ALL = 1,
    // Those that were added after it.
    ACTORRT_REST_FOR_ONE = 2,
} actorrt_strategy;

// After which exits a child is restarted.
typedef enum actorrt_restart {
    // A crash or a kill.
    ACTORRT_RESTART_ON_FAILURE = 0,
    // A normal stop too, unless it came through the supervised reference.
    ACTORRT_RESTART_ALWAYS = 1,
    // None, not even a sibling's.
    ACTORRT_RESTART_NEVER = 2,
} actorrt_restart;

// Which of the tasks that are due goes first. None goes before it is due.
typedef enum actorrt_order {
    // Those that were delayed, by due time, and then the rest as they came.
    ACTORRT_ORDER_MIXED = 0,
    // The one that came first.
    ACTORRT_ORDER_FIFO = 1,
    // The highest priority, and then the one that was due first.
    ACTORRT_ORDER_PRIORITY = 2,
    // The one that was due first. A task with no delay is due when it comes.
    ACTORRT_ORDER_DELAY = 3,
} actorrt_order;

// When a pool that is below its maximum adds a thread.
typedef enum actorrt_growth {
    // As soon as a task waits and all threads are busy.
    ACTORRT_GROW_EAGERLY = 0,
    // When a submitter has waited on a full queue for `scale_out_ns`, or a task has no thread at all.
    ACTORRT_GROW_WHEN_FULL = 1,
} actorrt_growth;

// What a field is. Only a template can have the last three.
typedef enum actorrt_field_kind {
    // `value`, which may be of any kind.
    ACTORRT_FIELD_VALUE = 0,
    // `integer`. Like the next, it spares making a value.
    ACTORRT_FIELD_INT = 1,
    // The `size` bytes of UTF-8 at `text`.
    ACTORRT_FIELD_STRING = 2,
    // It matches any field of the kind `formal`. For ACTORRT_VALUE_OPAQUE, the object must also
    // have the C string `text` as its type's name, and `value` as its type.
    ACTORRT_FIELD_FORMAL = 3,
    // It matches any field.
    ACTORRT_FIELD_ANY = 4,
    // It matches any keyed value that has, among its classes, the object of the opaque `value`. If
    // `formal` is ACTORRT_VALUE_HANDLE, it also matches any handle that has no classes.
    ACTORRT_FIELD_CLASS = 5,
} actorrt_field_kind;

// Which tuple a get or a query finds.
typedef enum actorrt_retrieval {
    // The oldest that matches.
    ACTORRT_SPACE_SEQUENTIAL = 0,
    // The oldest, if it matches.
    ACTORRT_SPACE_QUEUE = 1,
    // The newest, if it matches.
    ACTORRT_SPACE_STACK = 2,
    // The newest that matches.
    ACTORRT_SPACE_PILE = 3,
    // Any that matches, each as likely.
    ACTORRT_SPACE_RANDOM = 4,
} actorrt_retrieval;

// What has happened, and which fields of an `actorrt_event` say more.
typedef enum actorrt_event_kind {
    // A stream's connect has succeeded. With TLS its handshake has, also if it was accepted or adopted.
    ACTORRT_EVENT_CONNECTED = 0,
    // `bytes` and `size` are a stream's next frame, without its delimiter or prefix.
    ACTORRT_EVENT_FRAME = 1,
    // A read has left `size` bytes of an unfinished frame in the stream's buffer.
    ACTORRT_EVENT_PENDING_READ = 2,
    // A write, or a part of one, has left `size` bytes waiting to be sent.
    ACTORRT_EVENT_PENDING_WRITE = 3,
    // The peer has finished sending. `bytes` and `size` are an unfinished last frame, if any.
    ACTORRT_EVENT_EOF = 4,
    // All that was written has been passed to the system.
    ACTORRT_EVENT_EOS = 5,
    // A stream's last event, with its `reason` and `message`. `number` is the system's error number
    // or 0, and `size` is how many written bytes were never sent.
    ACTORRT_EVENT_DISCONNECTED = 6,
    // The descriptor `number` has `readiness`.
    ACTORRT_EVENT_READY = 7,
    // The signal `number` has arrived.
    ACTORRT_EVENT_SIGNAL = 8,
    // An inactivity timeout has run out.
    ACTORRT_EVENT_INACTIVE = 9,
    // `path` has had a `change`. It is the watched path, with an entry's name after it if the change
    // is to that.
    ACTORRT_EVENT_PATH = 10,
    // A followed file has `bytes` and `size` at `offset`, which is 0 again after a truncation.
    ACTORRT_EVENT_APPENDED = 11,
    // A listener has accepted `stream`.
    ACTORRT_EVENT_ACCEPTED = 12,
    // `bytes` and `size` are a datagram from `sender`.
    ACTORRT_EVENT_DATAGRAM = 13,
} actorrt_event_kind;

// What has become of a path.
typedef enum actorrt_change {
    // It was made, or moved there.
    ACTORRT_CHANGE_CREATED = 0,
    // Its contents or attributes changed, or the watched path was replaced.
    ACTORRT_CHANGE_CHANGED = 1,
    // It was deleted, or moved away.
    ACTORRT_CHANGE_REMOVED = 2,
    // Some changes are untold, since they came faster than they were taken. Look for yourself.
    ACTORRT_CHANGE_OVERFLOW = 3,
} actorrt_change;

// Why a stream ended. Later releases may add values.
typedef enum actorrt_disconnect {
    // This side closed it.
    ACTORRT_DISCONNECT_CLOSED = 0,
    // The peer finished, in good order.
    ACTORRT_DISCONNECT_PEER_CLOSED = 1,
    // The connection could not be made.
    ACTORRT_DISCONNECT_CONNECT_FAILED = 2,
    // It was reset, a read or a write failed, or TLS ended with no close_notify.
    ACTORRT_DISCONNECT_LOST = 3,
    // Its connect, handshake, send or close timeout ran out.
    ACTORRT_DISCONNECT_TIMED_OUT = 4,
    // A frame was over the limit.
    ACTORRT_DISCONNECT_FRAME_TOO_LARGE = 5,
    // The framing function refused the input, or that ended inside a frame and no handler of
    // ACTORRT_EVENT_EOF took the rest.
    ACTORRT_DISCONNECT_BAD_FRAME = 6,
    // The TLS handshake failed, as for a certificate that either side refused, or a record was bad.
    ACTORRT_DISCONNECT_TLS_FAILED = 7,
} actorrt_disconnect;

// The form of a dump.
typedef enum actorrt_dump_format {
    // For people.
    ACTORRT_DUMP_TEXT = 0,
    // For programs. Later releases may add keys.
    ACTORRT_DUMP_JSON = 1,
} actorrt_dump_format;

// A context, and a mailbox whose messages run on it one at a time. It lives while it has a
// reference, or a queued, delayed or suspended call.
typedef struct actorrt_actor actorrt_actor;

// The items of one pop. They are dropped when it is destroyed.
typedef struct actorrt_batch actorrt_batch;

// Collects items for an actor to process together. A pending call to its processor keeps it and
// the actor alive. Items that the processor has left when it is destroyed are logged and dropped.
typedef struct actorrt_batcher actorrt_batcher;

// Keeps the data of a call that has suspended: see `actorrt_call_keep`.
//
// The `actorrt_call_` functions act on the message, method, continuation or hook that the calling
// thread is running for an actor. Anywhere else they are ACTORRT_INVALID_ARGUMENT, unless they say
// otherwise. Those that keep a call, answer it or fail it also work in a task.
typedef struct actorrt_call actorrt_call;

// A message and the chain of those that led to it, for a binding that runs the later steps of a call
// by other means than `actorrt_future_then`.
typedef struct actorrt_cause actorrt_cause;

// A line of waiters. Those left when it is destroyed fail with ACTORRT_CLOSED.
typedef struct actorrt_condition actorrt_condition;

// Why a call failed, or why an actor ended.
typedef struct actorrt_error actorrt_error;

// Where an actor's messages run. Its threads end when it and all its actors are gone.
typedef struct actorrt_executor actorrt_executor;

// A value or an error that comes later. It can be read any number of times. A failure that nobody
// has read is logged when the future is destroyed.
typedef struct actorrt_future actorrt_future;

// A timeout that each reset puts off. It lasts until it is destroyed.
typedef struct actorrt_inactivity actorrt_inactivity;

// Accepts connections, until it is closed or destroyed. When descriptors run out it logs that, and
// tries again every 50 ms.
typedef struct actorrt_listener actorrt_listener;

// An event loop. Unless a function says otherwise, a thread's loop and all that is made from it are
// for that thread alone: on another, a call is ACTORRT_INVALID_ARGUMENT. Any thread may release them.
// No callback runs inside the call that sets it off.
typedef struct actorrt_loop actorrt_loop;

// A message that is being built. It is not a handle: its one owner must commit or abandon it,
// and keep its receiver alive until then.
typedef struct actorrt_message actorrt_message;

// Threads for tasks that may block, between a minimum and a maximum. Destroying it is a stop that
// is not forced, and does not wait.
typedef struct actorrt_pool actorrt_pool;

// The writing end of a future. The first answer wins. If it is destroyed with none, its future
// fails with ACTORRT_CLOSED.
typedef struct actorrt_promise actorrt_promise;

// A blocking queue of tasks, for use by itself or in a pool.
typedef struct actorrt_queue actorrt_queue;

// An `actorrt_ref` that passes each call or value to one of its workers. It passes over those that
// have stopped. Unless it routes by key, it also passes over those that are full or restarting while
// another is not.
typedef struct actorrt_router actorrt_router;

// Gathers the actors, timers, pools, listeners and subscriptions that are made inside it, and those
// that they make. It holds them weakly. Releasing it stops nothing: close it first.
typedef struct actorrt_scope actorrt_scope;

// Runs actors one message at a time, in an order drawn from a seed, on a virtual clock. Until it is
// closed or destroyed, the thread that made it is in it: the actors that this thread makes are
// simulated, and its blocking waits run the simulation. What that cannot model is
// ACTORRT_INVALID_ARGUMENT: other executors, pools, event loops, and calls to or from other threads.
typedef struct actorrt_simulation actorrt_simulation;

// Holds tuples, which are found by templates. Both are given as arrays of up to 1024 fields, and a
// tuple that is found is a list. A template matches a tuple of the same length whose every field it
// matches, and values are compared as by `actorrt_value_equals`.
//
// Any of its functions may fail with a status that a later release adds. Waits that are left when
// it is destroyed fail with ACTORRT_CLOSED.
typedef struct actorrt_space actorrt_space;

// A connection or a pipe. It lives on without a reference until it is closed or disconnects, and
// then drops its handlers, so they may hold a reference to it.
typedef struct actorrt_stream actorrt_stream;

// The means to end a subscription. Releasing it ends nothing.
typedef struct actorrt_subscription actorrt_subscription;

// An `actorrt_ref` that outlives its actor's restarts. The calls and values that were sent
// through it and have not started reach the new actor, in order.
typedef struct actorrt_supervised actorrt_supervised;

// Restarts the actors that fail. As an `actorrt_ref` it can be stopped, killed and watched.
// Stopping or destroying it stops its children, last first.
typedef struct actorrt_supervisor actorrt_supervisor;

// What a queue holds: work that runs at most once, with a priority and a due time. If a pool made
// it, destroying it unrun fails its future, and is logged.
typedef struct actorrt_task actorrt_task;

// The means to cancel a delayed or repeating call. Releasing it cancels nothing.
typedef struct actorrt_timer actorrt_timer;

// The TLS settings of a server or a client, for `actorrt_stream_options`. They never change, and any
// number of streams may share them.
typedef struct actorrt_tls actorrt_tls;

// Each subscriber gets each publication as a message of its own, and all of them share its arguments.
typedef struct actorrt_topic actorrt_topic;

// Sends and receives datagrams, until it is closed or destroyed.
typedef struct actorrt_udp actorrt_udp;

// Immutable data that every language understands. NULL is the value nil, and is allowed wherever
// a value is.
//
// Each `actorrt_value_get_` function fails with ACTORRT_INVALID_ARGUMENT on another kind of value.
// What it gives is borrowed, and lives as long as the value.
//
// A bool, and nearly any number, lies in the pointer itself. Such a value is used as any other
// handle is, but is never counted and never gone.
typedef struct actorrt_value actorrt_value;

// Watches a descriptor, a signal or a path, until it is stopped or destroyed.
typedef struct actorrt_watcher actorrt_watcher;

// Refers to a handle without keeping it alive.
typedef struct actorrt_weak actorrt_weak;

// A callback that takes only its context, such as a drop function.
typedef void (*actorrt_callback)(void *context);

// Receives a log line: UTF-8, with no control characters, valid during the call. It may be called
// on several threads at once.
typedef void (*actorrt_log_handler)(void *context, enum actorrt_log_level level, const char *line);

// The settings of a scheduler. Its hooks may be NULL. They run on its threads, always in pairs,
// and must not make a blocking call.
typedef struct actorrt_scheduler_options {
    // Set by the init function.
    size_t size;
    // The start of its threads' names, of which the system keeps 15 bytes. Default: NULL, for
    // "actorrt-own".
    const char *name;
    // How many threads run at once, up to 4096. Default: 0, for one per CPU.
    size_t threads;
    // How many more may stand in for blocked ones, up to 4096. Default: 512.
    size_t extra_threads;
    // One thread that is never replaced: it runs all its actors' messages and destroys them. The
    // two counts are then ignored. Default: false.
    bool dedicated;
    // First on a new thread.
    actorrt_callback thread_start;
    // Last on a thread.
    actorrt_callback thread_stop;
    // Before a run of messages, to take an interpreter's lock once for many.
    actorrt_callback batch_begin;
    // After it: when work runs out, or about every half millisecond.
    actorrt_callback batch_end;
    // Before a message blocks in one of this library's waits.
    actorrt_callback block_begin;
    // After that wait.
    actorrt_callback block_end;
    // Set it if `batch_begin` takes a lock that messages drop and retake, such as Python's GIL. A
    // batch then lasts until work runs out, and waiting for the lock does not count as blocking.
    // Default: false.
    bool batch_holds_lock;
} actorrt_scheduler_options;

// The settings of an actor. All but `stop_timeout_ns` default to zero or NULL.
typedef struct actorrt_actor_options {
    // Set by the init function.
    size_t size;
    // Shown in logs and metrics. It is copied.
    const char *name;
    // NULL for the shared scheduler.
    struct actorrt_executor *executor;
    // How many messages may wait to start. 0 means no bound.
    size_t capacity;
    // Lets a binding tell its own actors from others: see `actorrt_actor_context`.
    uint32_t context_type;
    // Called with the actor's context after each message, as part of it.
    actorrt_callback after_event;
    // Called with the actor's context when the actor has stopped, after its last message.
    actorrt_callback on_stop;
    // Told of a call's failure that has no future to go to. `error` is borrowed. With NULL, the
    // failure is logged.
    void (*on_failure)(void *context, struct actorrt_error *error);
    // What a call that fails does to the actor.
    enum actorrt_on_error on_error;
    // Whether it takes other messages while a call blocks in one of this library's waits. It has
    // no effect on a dedicated thread.
    bool reentrant;
    // How long a stop waits for suspended calls before it resumes them with ACTORRT_CLOSED. The
    // default is 3 s.
    int64_t stop_timeout_ns;
    // Whether its last release stops it, if nothing else has, so that `on_stop` always runs.
    bool stop_on_release;
    // A policy that drops needs a capacity.
    enum actorrt_overflow overflow;
    // From `actorrt_metrics_class`: the metrics count it under that, unless they do under its name.
    uint32_t class_id;
    // For a context that counts its own references and has the actor as a member. Each continuation
    // calls this when it is made, and `release_context` when it has run or is dropped. Set both or
    // neither. A message or a timer must carry a reference in its data, which it gives up with
    // `actorrt_actor_release_context`. A hook has none.
    actorrt_callback retain_context;
    // See `retain_context`.
    actorrt_callback release_context;
} actorrt_actor_options;

// Runs a message. `data` is the message's own, and `actor_context` is its receiver's.
typedef void (*actorrt_run)(void *data, void *actor_context);

// Describes the data of a message that is built in place. It is read only during the reserve.
typedef struct actorrt_message_type {
    // Up to 1 GiB.
    size_t size;
    // A power of two, up to 65536.
    size_t alignment;
    // Not used for an item of a batcher.
    actorrt_run run;
    // Ends the data, without freeing it, whether or not the message ran. May be NULL.
    actorrt_callback drop;
} actorrt_message_type;

// Where a message comes from, for the log and for traces. Each field may be NULL or 0.
typedef struct actorrt_site {
    // The method that the message calls.
    const char *method;
    // The sender's source file.
    const char *file;
    // The line in that file.
    uint32_t line;
    // The method's address, whose symbol is shown if it has no name.
    const void *function;
} actorrt_site;

// Builds the data of the next message at `data`, and returns true. To end a batch early, it builds
// nothing and returns false.
typedef bool (*actorrt_build)(void *state, void *data);

// The settings of a batcher. All default to zero.
typedef struct actorrt_batcher_options {
    // Set by the init function.
    size_t size;
    // How long the first item of a batch may wait for more.
    int64_t latency_ns;
    // This many items end that wait. 0 means never.
    size_t capacity;
    // This many items end that wait too, and further pushes need a pop to make room, unless they
    // are the actor's own. 0 means never.
    size_t limit;
} actorrt_batcher_options;

// An actor of any language, a supervised reference, a router or a supervisor. Any of those handles
// converts to a pointer to this.
typedef void actorrt_ref;

// Receives a future's outcome: `error` is NULL if it succeeded. Both are borrowed.
typedef void (*actorrt_continuation)(void *data,
                                     struct actorrt_value *value,
                                     struct actorrt_error *error);

// Hears of a coroutine, on its executor's thread unless the notice says otherwise. `error` is
// borrowed, or NULL.
typedef void (*actorrt_coroutine_handler)(void *data,
                                          enum actorrt_coroutine_notice notice,
                                          struct actorrt_error *error);

// Says whether `value`, which is borrowed, is the one wanted. It runs on the receiving actor.
typedef bool (*actorrt_predicate)(void *data, struct actorrt_value *value);

// Runs a named call. `arguments` is a borrowed list, or nil for none. It gives its result with
// `actorrt_call_return`, and turns down bad arguments with `actorrt_call_refuse`.
typedef void (*actorrt_method)(void *data,
                               void *actor_context,
                               const char *name,
                               struct actorrt_value *arguments);

// The same, with its `count` arguments one by one. They are borrowed.
typedef void (*actorrt_items_method)(void *data,
                                     void *actor_context,
                                     const char *name,
                                     struct actorrt_value *const *items,
                                     size_t count);

// A message for whichever actor a reference chooses. It needs no exposed method and no values, and
// survives a restart as a named call does. It is read only during the send.
typedef struct actorrt_typed_call {
    // Its data, and the function that runs it.
    const struct actorrt_message_type *message_type;
    // It runs only on an actor with this `context_type`. Any other refuses it with
    // ACTORRT_INVALID_ARGUMENT.
    uint32_t context_type;
    // Builds its data, on the sender's thread and only once there is room. If it returns false, the
    // send fails with ACTORRT_CANCELLED.
    actorrt_build build;
    // For `build`.
    void *state;
    // Ends `state`, before the send returns unless it sets a repeating timer. May be NULL.
    actorrt_callback drop;
    // Points to what stands for its first argument, where `actorrt_ref_is_keyed`. May be NULL.
    struct actorrt_value *const *key;
    // May be NULL.
    const struct actorrt_site *site;
} actorrt_typed_call;

// Receives an exit notice, as a message that needs no room and follows what the exited actor sent
// before. `exited` is NULL if that actor was destroyed, and `reason` is NULL after a normal exit.
// All are borrowed.
typedef void (*actorrt_exit_handler)(void *data,
                                     void *actor_context,
                                     struct actorrt_actor *exited,
                                     const char *name,
                                     struct actorrt_error *reason);

// Makes a worker. It returns a new reference to a started actor or a supervised reference, or else
// NULL and a new reference in `*error`.
typedef actorrt_ref *(*actorrt_worker_factory)(void *data, struct actorrt_error **error);

// The settings of a supervisor.
typedef struct actorrt_supervisor_options {
    // Set by the init function.
    size_t size;
    // Shown in logs. Default: NULL, for "supervisor".
    const char *name;
    // Default: ACTORRT_ONE_FOR_ONE.
    enum actorrt_strategy strategy;
    // With more restarts than this in `period_ns`, it stops its children and fails. Default: 5.
    size_t max_restarts;
    // Default: 10 s.
    int64_t period_ns;
    // The pause before a restart. It doubles with each earlier restart in the period. Default:
    // 10 ms.
    int64_t backoff_ns;
    // Where the doubling ends. Default: 1 s.
    int64_t max_backoff_ns;
    // How long a child gets to stop before it is killed. Default: 5 s.
    int64_t stop_timeout_ns;
    // Where it runs, and so where a restart calls a factory. Default: NULL, for the shared
    // scheduler.
    struct actorrt_executor *executor;
} actorrt_supervisor_options;

// Makes a child. It returns a new reference to a started actor, or else NULL and a new reference
// in `*error`.
typedef struct actorrt_actor *(*actorrt_factory)(void *data, struct actorrt_error **error);

// Runs as a message of a subscriber. `object` is borrowed, and the other subscribers share it.
typedef void (*actorrt_topic_reader)(void *data, void *actor_context, void *object);

// The settings of one task.
typedef struct actorrt_task_options {
    // Set by the init function.
    size_t size;
    // It starts no sooner than this from now. Default: 0, for a task that is not delayed.
    int64_t delay_ns;
    // How long a submit waits for room. Default: ACTORRT_FOREVER.
    int64_t timeout_ns;
    // Higher goes first, in ACTORRT_ORDER_PRIORITY. Default: 0.
    int64_t priority;
} actorrt_task_options;

// Adds `task`, which is borrowed, waiting up to `timeout_ns` for room. False if there was none, or
// else with a new reference in `*error`.
typedef bool (*actorrt_push)(void *context,
                             struct actorrt_task *task,
                             int64_t timeout_ns,
                             struct actorrt_error **error);

// Takes a task, waiting up to `timeout_ns` for one, and returns a new reference. NULL if there was
// none, or else with a new reference in `*error`.
typedef struct actorrt_task *(*actorrt_pop)(void *context,
                                            int64_t timeout_ns,
                                            struct actorrt_error **error);

// The settings of a pool that may change while it runs.
typedef struct actorrt_pool_settings {
    // Set by the init function.
    size_t size;
    // Default: ACTORRT_GROW_EAGERLY.
    enum actorrt_growth growth;
    // How many threads stay when there is no work. It may be 0. Default: 1.
    size_t min_threads;
    // How many tasks run at once: 1 to 4096, and at least the minimum. Default: the CPUs plus one.
    size_t max_threads;
    // How many tasks with no delay may wait to start. 0 means no bound. Default: 1000.
    size_t queue_size;
    // The same for delayed tasks. Default: 1000.
    size_t delay_queue_size;
    // How long a thread above the minimum may be idle. Default: 10 s.
    int64_t keep_alive_ns;
    // See ACTORRT_GROW_WHEN_FULL. Also, when every thread has been blocked for this long in a wait
    // that may need a queued task, one more starts, even past the maximum. Default: 300 ms.
    int64_t scale_out_ns;
} actorrt_pool_settings;

// What is fixed when a pool is made. All default to zero or NULL. The hooks run on its threads,
// always in pairs.
typedef struct actorrt_pool_options {
    // Set by the init function.
    size_t size;
    // Shown in logs, and the start of its threads' names. NULL stands for "actorrt-pool".
    const char *name;
    // Which task goes first, unless there is a `queue`.
    enum actorrt_order order;
    // A queue that every task passes through, and that so decides the order. It is retained, and
    // is for this pool alone. The pool's own sizes still apply.
    struct actorrt_queue *queue;
    // First on a new thread.
    actorrt_callback thread_start;
    // Last on a thread.
    actorrt_callback thread_stop;
    // Before a run of tasks, to take an interpreter's lock once for many.
    actorrt_callback batch_begin;
    // After it, when work runs out.
    actorrt_callback batch_end;
} actorrt_pool_options;

// One field of a tuple or a template. Only the members that its kind names are read, and only
// during the call that it is passed to.
typedef struct actorrt_field {
    enum actorrt_field_kind kind;
    enum actorrt_value_kind formal;
    int64_t integer;
    const char *text;
    size_t size;
    struct actorrt_value *value;
} actorrt_field;

// The settings of a space. All default to zero.
typedef struct actorrt_space_options {
    // Set by the init function.
    size_t size;
    // Default: ACTORRT_SPACE_SEQUENTIAL.
    enum actorrt_retrieval retrieval;
    // Whether to use `seed`, in place of one that differs on each run.
    bool is_seeded;
    // With the same seed and the same calls, ACTORRT_SPACE_RANDOM makes the same choices.
    uint64_t seed;
    // How many tuples it holds before a put waits. 0 means no bound.
    size_t capacity;
} actorrt_space_options;

// One end of a socket.
typedef struct actorrt_address {
    // A numeric address, or a Unix socket's path. Empty if it has none. For an abstract socket, a NUL
    // and then its name.
    char host[126];
    // 0 for a Unix socket, but the size of the name for an abstract one.
    uint16_t port;
} actorrt_address;

// An event. It and all that it points to are borrowed, until the handler returns. The fields that
// its kind does not name are zero. Later releases may add fields.
typedef struct actorrt_event {
    // Which of the other fields count.
    enum actorrt_event_kind kind;
    // A descriptor, a signal or an error number.
    int number;
    // No NUL follows them.
    const char *bytes;
    // A number of bytes.
    size_t size;
    // In a file.
    uint64_t offset;
    // ACTORRT_READABLE, ACTORRT_WRITABLE or both. An error or a hang-up counts as either.
    uint32_t readiness;
    // Of `path`.
    enum actorrt_change change;
    // In the file system's encoding.
    const char *path;
    // Retain it to keep it.
    struct actorrt_stream *stream;
    // Of a datagram.
    const struct actorrt_address *sender;
    // The reason, in words.
    const char *message;
    // Of a disconnect.
    enum actorrt_disconnect reason;
} actorrt_event;

// Receives an event. `actor_context` is that of the actor whose message this is, or else NULL. It
// may report a failure of its own with `actorrt_call_fail`.
typedef void (*actorrt_event_handler)(void *data,
                                      void *actor_context,
                                      const struct actorrt_event *event);

// What TLS settings are made from. `chain`, `key` and `roots` are each PEM text if they hold
// "-----BEGIN", and otherwise the path of a PEM file, which is read at once.
typedef struct actorrt_tls_options {
    // Set by the init function.
    size_t size;
    // This side's certificate, and then those that lead from it to a root. A client needs one only if
    // its server asks. Default: NULL.
    const char *chain;
    // The private key of that certificate, not encrypted. Default: NULL.
    const char *key;
    // The certificates that the peer's must lead to. Default: NULL, with which a client takes the
    // system's, and a server asks for no certificate.
    const char *roots;
    // Whether a server that has `roots` also admits clients with no certificate. Default: false.
    bool client_optional;
    // Up to 64 application protocols, best first, of 1 to 255 bytes each. Default: none.
    const char *const *alpn;
    // How many there are.
    size_t alpn_count;
} actorrt_tls_options;

// The settings of a stream.
typedef struct actorrt_stream_options {
    // Set by the init function.
    size_t size;
    // A larger frame disconnects it. From 1 byte to 1 GiB. Default: 1 MiB.
    size_t max_frame;
    // How many bytes may wait to be sent. From 1 to 1 GiB. Default: 16 MiB.
    size_t max_output;
    // For the lookup, the connection and a TLS handshake together. Default: 30 s.
    int64_t connect_timeout_ns;
    // How long output may wait without the peer taking any. Default: ACTORRT_FOREVER.
    int64_t send_timeout_ns;
    // How long a close may take to send what is left. Default: 30 s.
    int64_t close_timeout_ns;
    // Whether it stays open for writing after ACTORRT_EVENT_EOF. Default: false, and it closes.
    bool half_open;
    // For a TCP listener: ACTORRT_REUSE_PORT. Default: 0.
    uint64_t bind_flags;
    // A server's for a listener, a client's for a connect, and either for an adopted descriptor. It is
    // borrowed for the call. Default: NULL, for a plain stream.
    struct actorrt_tls *tls;
    // The DNS name or IP address that a TLS client expects in the server's certificate. A Unix socket
    // and an adopted descriptor need one. Default: NULL, for the host of the connect.
    const char *server_name;
    // How long a TLS handshake may take. Default: 10 s.
    int64_t handshake_timeout_ns;
} actorrt_stream_options;

// The settings of a simulation.
typedef struct actorrt_simulation_options {
    // Set by the init function.
    size_t size;
    // Decides every choice. Default: 0.
    uint64_t seed;
    // A run that takes more steps, each a message, a timer or a wake, is ACTORRT_EXHAUSTED.
    // Default: 10 million.
    uint64_t max_steps;
    // First on each of the threads that run its calls. May be NULL.
    actorrt_callback thread_start;
    // Last on each of them. May be NULL.
    actorrt_callback thread_stop;
    // What those two are given. It stays the caller's.
    void *context;
} actorrt_simulation_options;

// Returns a new reference to a list of strings that say where the calls of `actor` are, or NULL.
// `actor` is borrowed, and may be any language's.
typedef struct actorrt_value *(*actorrt_backtraces)(void *context, struct actorrt_actor *actor);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause of the calling thread's last failed call, in UTF-8, cut to 2047 bytes. Never NULL.
// The thread's next failure overwrites it.
const char *actorrt_last_error(void);

// A static name such as "Timeout", or "Unknown".
const char *actorrt_status_name(enum actorrt_status status);

// Adds a reference to any handle, and returns `handle`. Does nothing to NULL or to an inherited
// handle.
void *actorrt_retain(void *handle);

// Gives up a reference to any handle. Does nothing to NULL or to an inherited handle. It can
// serve as a drop function.
void actorrt_release(void *handle);

// Calls `drop(object)` on this thread: now or, if drop functions are nested 32 deep, before the
// outermost of them is over. So a long chain of a host's own objects is freed as one of handles is,
// without overflowing the stack.
enum actorrt_status actorrt_drop_nested(void *object, actorrt_callback drop);

// How many references `handle` has. A delayed call is one; a queued message is not. A value that
// lies in its pointer always has one.
enum actorrt_status actorrt_handle_reference_count(const void *handle, size_t *count);

// Whether one reference is all that keeps `handle` alive: there is no other, and no message. A
// garbage collector may then count the handle's context as part of that reference's owner.
enum actorrt_status actorrt_handle_is_unique(const void *handle, bool *unique);

// How many handles are alive in this process, for leak checks. It is exact while no thread is
// creating or destroying one. The hooks of a scheduler or a pool count as one more until they have
// last run, and so does a continuation that runs outside any actor.
size_t actorrt_live_handles(void);

// Makes a weak handle to any handle.
enum actorrt_status actorrt_weak_create(void *handle, struct actorrt_weak **weak);

// Gives a new reference to what `weak` refers to, or ACTORRT_CLOSED if that is gone.
enum actorrt_status actorrt_weak_upgrade(struct actorrt_weak *weak, void **strong);

// The ACTORRT_ABI_VERSION that the library was built with.
uint32_t actorrt_abi_version(void);

// Ends the runtime, for good. It refuses new work from outside the actors, drops the timers,
// flushes the batchers, and waits until the actors have nothing left to do. Suspended calls get
// their actors' stop timeouts, which run together. Then it stops the actors one at a time, newest
// first, and joins the threads.
//
// After `timeout_ns` it drops what is still queued and returns ACTORRT_TIMEOUT, with the names
// of the busy actors in the last error. From inside an actor it is ACTORRT_DEADLOCK. So it is
// when it finds work for a hosted executor of the calling thread: close that, and call again. The
// actors on the calling thread's event loop are run by this call.
enum actorrt_status actorrt_shutdown(int64_t timeout_ns);

// Sets how long an exit waits without progress. It is 3 s at first, and 0 skips the drain.
void actorrt_set_exit_grace(int64_t grace_ns);

// Does now what a return from `main` does: it runs what is queued, lets suspended calls finish,
// and flushes batchers, pools and closing streams. It refuses nothing and stops nothing. Unless
// `context_type` is NULL, it waits only for the actors of that type, and for what they send.
//
// When the exit grace passes without progress it returns ACTORRT_TIMEOUT, with the names of the
// busy actors in the last error. It is ACTORRT_DEADLOCK where `actorrt_shutdown` is.
enum actorrt_status actorrt_drain(const uint32_t *context_type);

// Like `actorrt_shutdown`, but it gives up only when the exit grace passes without progress.
// Unless `context_type` is NULL, it ends only the actors of that type, and the runtime goes on.
// After an `actorrt_drain` that gave up, pass false for `drains`: the wait for the queued work then
// gives up after a sixth of the grace, unless some of that work came during that drain.
enum actorrt_status actorrt_finish(const uint32_t *context_type, bool drains);

// Has SIGTERM and SIGINT do what `actorrt_finish` does, on a thread of the library's, after which
// the process dies by that signal. A second signal ends the drain. A signal that has a handler, or
// is ignored, is left alone. A shutdown, and a fork in its child, restore the default action.
enum actorrt_status actorrt_shutdown_on_signals(void);

// The same for SIGTERM alone, for a binding: that thread calls `finish(context)`, which should call
// `actorrt_finish`. The process dies when it returns, or when no drain has been under way for the
// exit grace. `context` is borrowed for good.
enum actorrt_status actorrt_finish_on_sigterm(actorrt_callback finish, void *context);

// Whether one of those signals has come, so that the process is going to die by it.
bool actorrt_is_terminating(void);

// Has every blocking call on this thread call `poll(context)` each 50 ms. When that returns true,
// the call ends with ACTORRT_INTERRUPTED, having sent and taken nothing. NULL removes the poll.
// `context` is borrowed until then.
void actorrt_thread_set_interrupt_poll(bool (*poll)(void *context), void *context);

// Has this thread's waits for a future or for room end with ACTORRT_TIMEOUT at `timeout_ns` from
// now, if their own timeouts are later. It is how a send gets one. ACTORRT_FOREVER lifts it.
void actorrt_thread_limit_waits(int64_t timeout_ns);

// For a host's thread that does only the actors' work, such as the tasks that their calls start. A
// shutdown then takes its sends for as long as it takes the actors' own.
void actorrt_thread_adopt(void);

// Sends every log line to `handler`. NULL restores the default: warnings and errors to stderr.
// The previous handler's context is dropped when its last running call returns.
void actorrt_log_set_handler(actorrt_log_handler handler, void *context, actorrt_callback drop);

// For a log handler: if its line reports a failure that nobody read, this gives that error, whose
// original may have a traceback. Otherwise `*error` is NULL.
enum actorrt_status actorrt_log_current_error(struct actorrt_error **error);

// Writes one line to the log. Control characters are escaped, and bytes that are not UTF-8 are
// replaced, so that a report is never lost to its own text.
enum actorrt_status actorrt_log_write(enum actorrt_log_level level, const char *line);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_scheduler_options_init(struct actorrt_scheduler_options *options,
                                                   size_t size);

// Starts a scheduler apart from the shared one. `context` is passed to its hooks.
enum actorrt_status actorrt_scheduler_create(const struct actorrt_scheduler_options *options,
                                             void *context,
                                             actorrt_callback drop,
                                             struct actorrt_executor **executor);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_actor_options_init(struct actorrt_actor_options *options, size_t size);

// Creates an actor, which takes messages at once but runs none yet. It must then be started or
// abandoned. Until then, this thread's sends to it count as its own.
enum actorrt_status actorrt_actor_create(const struct actorrt_actor_options *options,
                                         void *context,
                                         actorrt_callback drop,
                                         struct actorrt_actor **actor);

// Sets the option `class_id`, for a host that knows the class only later. Call it before the start.
enum actorrt_status actorrt_actor_set_class(struct actorrt_actor *actor, uint32_t class_id);

// Lets a new actor run its messages.
enum actorrt_status actorrt_actor_start(struct actorrt_actor *actor);

// Says that the actor's constructor has ended. Call it before the start, or in the actor's own call.
//
// With `error`, which is borrowed, the actor crashes: its links and monitors hear that reason, and
// nothing is logged. It must still be started or abandoned. With NULL its age, by which a shutdown
// stops it, counts from now. That is needed only for a constructor that runs after the start.
enum actorrt_status actorrt_actor_end_construction(struct actorrt_actor *actor,
                                                   struct actorrt_error *error);

// Ends an actor whose construction failed. Its messages are dropped, no hook runs, and its context
// is dropped during this call. Its links and monitors hear of a crash, for the reason that
// `actorrt_actor_end_construction` was given, if any. The caller still releases its reference.
//
// `remains` may be NULL. It is dropped with the last reference, for memory that others may still
// point to. The actor may have been started only if none of its messages can be running.
enum actorrt_status actorrt_actor_abandon(struct actorrt_actor *actor,
                                          void *remains,
                                          actorrt_callback drop);

// Gives up the caller's reference without destroying the actor: the next retain or send takes it
// over. It is for bindings whose objects start with a count of zero. Call it at most once,
// before `actorrt_actor_start`.
enum actorrt_status actorrt_actor_float(struct actorrt_actor *actor);

// Gives up a reference to the context of an actor with the option `release_context`. Call it in place
// of that function, from the drop function of a message or a timer. In the actor's own turn it keeps
// one reference until the actor is idle, so that the context is never destroyed inside its own call.
enum actorrt_status actorrt_actor_release_context(struct actorrt_actor *actor);

// The actor whose message the calling thread is running, or NULL. It is borrowed, not retained.
struct actorrt_actor *actorrt_actor_current(void);

// The actor's context, if it was created with `context_type`.
enum actorrt_status actorrt_actor_context(struct actorrt_actor *actor,
                                          uint32_t context_type,
                                          void **context);

// The actor's name, or an empty string. It lives as long as the actor.
enum actorrt_status actorrt_actor_name(struct actorrt_actor *actor, const char **name);

// The exact number of calls that are queued, delayed, suspended or running. A repeating timer
// counts only while its call runs.
enum actorrt_status actorrt_actor_event_count(struct actorrt_actor *actor, size_t *count);

// Blocks until the messages that were queued before this call have run. It does not wait for
// timers or suspended calls. It can fail as `actorrt_future_wait` does.
enum actorrt_status actorrt_actor_wait_till_caught_up(struct actorrt_actor *actor);

// Notes that an object is about to be constructed in `memory`, with whatever the host wants to
// remember of its `maker`. Neither is ever read.
//
// The `actorrt_construction_` functions are for a language that, like C++ with `new`, tells when the
// expression around a constructor ends, and not when the constructor does. Others need none of them.
enum actorrt_status actorrt_construction_begin(void *memory,
                                               size_t size,
                                               const void *maker,
                                               uint64_t *ticket);

// Gives the memory and the maker of the construction that `address` lies in, or NULL for both.
enum actorrt_status actorrt_construction_find(const void *address,
                                              const void **memory,
                                              const void **maker);

// Has the end of the construction that `address` lies in give that address. `*claimed` is false if
// there is none, or it was claimed before.
//
// `actor` may be NULL. It is the object's, and has not been started. It starts before the end if this
// thread waits for it, or, with a warning, if it has messages and three seconds have passed.
enum actorrt_status actorrt_construction_claim(const void *address,
                                               struct actorrt_actor *actor,
                                               bool *claimed);

// Ends a construction, on any thread, and gives the address that it was claimed for, or NULL. The
// caller then passes that object's actor to `actorrt_construction_start`, or abandons it.
enum actorrt_status actorrt_construction_end(void *memory, uint64_t ticket, const void **address);

// Like `actorrt_actor_start`, for an actor that was claimed, and so may have started already.
enum actorrt_status actorrt_construction_start(struct actorrt_actor *actor);

// Gives an actor that was claimed in the call that this thread is running, and has yet to start,
// with its address and its maker. A `depth` of 0 is the latest. Past the earliest, all are NULL.
enum actorrt_status actorrt_construction_actor(size_t depth,
                                               struct actorrt_actor **actor,
                                               const void **address,
                                               const void **maker);

// How many actors `actorrt_construction_actor` has to give.
size_t actorrt_construction_count(void);

// Gives the place of a pointer of the calling thread's, which is NULL at first. The C++ headers
// keep the running `makeRetained` there, where a library that hides their symbols finds it too.
enum actorrt_status actorrt_construction_slot(void ***slot);

// Makes an executor with no thread of its own. Call `actorrt_hosted_run` whenever `*descriptor`
// is readable; it is borrowed, and lives as long as the executor. `fallback`, or the shared
// scheduler if that is NULL, takes over when it is closed, and cannot be dedicated or hosted.
// Close it before releasing it: work that is left keeps it alive, and would never run.
//
// With a simulation's executor as `fallback`, it and its actors are simulated. Its descriptor is
// then never readable: see `actorrt_hosted_wait`.
enum actorrt_status actorrt_hosted_create(struct actorrt_executor *fallback,
                                          struct actorrt_executor **executor,
                                          int *descriptor);

// Gives one turn to each actor that is waiting now. The executor then belongs to the calling
// thread, where a blocking wait for one of its actors is ACTORRT_DEADLOCK. It may move to another
// thread only while the first makes no call for it. Calling this from one of the executor's own
// calls is ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_hosted_run(struct actorrt_executor *executor);

// Calls `callback(data)` now, and leaves the descriptor as it is until that returns. Work that the
// callback both sends and runs then costs no system call. It must not wait for the descriptor.
enum actorrt_status actorrt_hosted_defer_wakes(struct actorrt_executor *executor,
                                               actorrt_callback callback,
                                               void *data);

// Whether anything is waiting for `actorrt_hosted_run`, even while wakes are deferred.
enum actorrt_status actorrt_hosted_has_work(struct actorrt_executor *executor, bool *has_work);

// For a simulated executor, in place of a poll: lets the simulation go on until the executor has
// work, or `timeout_ns` has passed on its clock. Run the loop as a continuation on the simulation's
// executor, and call this between its iterations. Each run then takes some of the waiting
// messages, in an order drawn from the seed.
//
// It is ACTORRT_CLOSED once when the simulation has killed its actors to close, and after that
// whenever nothing else can run. The loop should let them unwind, close the executor and return.
enum actorrt_status actorrt_hosted_wait(struct actorrt_executor *executor, int64_t timeout_ns);

// Says whether the host's loop is at work for the actors, so that `actorrt_shutdown` waits.
enum actorrt_status actorrt_hosted_set_busy(struct actorrt_executor *executor, bool busy);

// For a loop that will run no more: stops the executor's actors, whose remaining messages and
// hooks run on the fallback once no `actorrt_actor_run_here` is under way. An actor that is started
// later runs there too, and is not stopped.
enum actorrt_status actorrt_hosted_close(struct actorrt_executor *executor);

// Calls `callback(data)` now, as a call of `actor` that has no future. The calling thread must be
// the actor's creator before the start, or the one that its hosted executor belongs to. A blocking
// wait in it is exclusive, and is also a wait of any call that this one is made from. It must
// return before the actor is started.
enum actorrt_status actorrt_actor_run_here(struct actorrt_actor *actor,
                                           actorrt_callback callback,
                                           void *data);

// Starts none of the actor's messages until the matching `actorrt_actor_resume_mailbox`, a kill,
// or the close of its executor. Only the thread that its hosted executor belongs to may call it.
enum actorrt_status actorrt_actor_pause_mailbox(struct actorrt_actor *actor);

// Takes back one pause, if there is any.
enum actorrt_status actorrt_actor_resume_mailbox(struct actorrt_actor *actor);

// Sends `actor` a message that calls `run(data, actor_context)`, and then `drop(data)`.
enum actorrt_status actorrt_actor_enqueue(struct actorrt_actor *actor,
                                          enum actorrt_delivery delivery,
                                          actorrt_run run,
                                          void *data,
                                          actorrt_callback drop);

// Sends `actor` up to `count` messages of one type, in order, as a loop of reserves and commits would.
// `build(state, data)` is called on this thread for each, once it has its place in the mailbox.
//
// The messages are queued in chunks of up to 256, so `build` must not wait for an earlier one to run,
// and what it sends itself may overtake them. All that are built are queued before this waits for
// room or returns. It ends at the first refusal, and returns that: after ACTORRT_FULL, exactly those
// that were built have been sent. If the actor stops while a chunk is being built, that chunk is
// dropped. `site` may be NULL.
enum actorrt_status actorrt_actor_enqueue_all(struct actorrt_actor *actor,
                                              enum actorrt_delivery delivery,
                                              const struct actorrt_message_type *message_type,
                                              const struct actorrt_site *site,
                                              size_t count,
                                              actorrt_build build,
                                              void *state);

// Like `actorrt_actor_enqueue` with ACTORRT_DELIVER_QUEUE, with a future for what `run` passes to
// `actorrt_call_return` or `actorrt_call_fail`. If the message is accepted and then dropped, the
// future fails.
enum actorrt_status actorrt_actor_ask(struct actorrt_actor *actor,
                                      actorrt_run run,
                                      void *data,
                                      actorrt_callback drop,
                                      struct actorrt_future **future);

// Reserves a message to `actor`, and its place in the mailbox. Build its data at `*data`, then
// commit or abandon it. This costs no allocation of the caller's, and a full mailbox is known
// before anything is moved. `site` may be NULL.
enum actorrt_status actorrt_actor_reserve(struct actorrt_actor *actor,
                                          enum actorrt_delivery delivery,
                                          const struct actorrt_message_type *message_type,
                                          const struct actorrt_site *site,
                                          struct actorrt_message **message,
                                          void **data);

// Sends a reserved message, item or task. If its receiver has stopped since the
// reserve, it is dropped instead. Either way the caller no longer owns it.
enum actorrt_status actorrt_message_commit(struct actorrt_message *message);

// Commits a message to an actor as `actorrt_actor_ask` would. Reserve it with
// ACTORRT_DELIVER_QUEUE or ACTORRT_DELIVER_TRY_URGENT, or with ACTORRT_DELIVER_REPLY for a callback
// to the sender of a call. If this fails, the message stays the caller's.
enum actorrt_status actorrt_message_commit_ask(struct actorrt_message *message,
                                               struct actorrt_future **future);

// Commits a message or an item that was reserved with ACTORRT_DELIVER_QUEUE, and holds nobody back.
// `*sent` is NULL if it is within the bound at once, and otherwise a future that is nil once there
// is room. The message has its place in the order at once, and cancelling the future takes it back.
// It is dropped if its receiver has stopped since the reserve, and stays the caller's after
// ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_message_commit_async(struct actorrt_message *message,
                                                 struct actorrt_future **sent);

// Frees a reserved message whose data was not built. Its drop function is not called.
enum actorrt_status actorrt_message_abandon(struct actorrt_message *message);

// Like `actorrt_actor_enqueue`, but after `delay_ns`, and never earlier. Calls with equal
// deadlines run in order. The call needs no room in the mailbox. `timer` may be NULL.
enum actorrt_status actorrt_actor_enqueue_after(struct actorrt_actor *actor,
                                                int64_t delay_ns,
                                                actorrt_run run,
                                                void *data,
                                                actorrt_callback drop,
                                                struct actorrt_timer **timer);

// Like `actorrt_actor_enqueue_after`, but every `period_ns`, which must be above zero, until it is
// cancelled or the actor stops. Beats that pass while a call is waiting or running are skipped.
enum actorrt_status actorrt_actor_enqueue_every(struct actorrt_actor *actor,
                                                int64_t period_ns,
                                                actorrt_run run,
                                                void *data,
                                                actorrt_callback drop,
                                                struct actorrt_timer **timer);

// Commits a message as `actorrt_actor_enqueue_after` or `actorrt_loop_call_later` would. Reserve an
// actor's with ACTORRT_DELIVER_REPLY. One for a batcher or a pool is refused, and stays the caller's.
enum actorrt_status actorrt_message_commit_after(struct actorrt_message *message,
                                                 int64_t delay_ns,
                                                 struct actorrt_timer **timer);

// Like `actorrt_message_commit_after`, but repeating, as `actorrt_actor_enqueue_every` is.
enum actorrt_status actorrt_message_commit_every(struct actorrt_message *message,
                                                 int64_t period_ns,
                                                 struct actorrt_timer **timer);

// Prevents every call of the timer that has not started, even one that is already due, and drops
// its data. `*prevented` says whether there was any. `prevented` may be NULL.
enum actorrt_status actorrt_timer_cancel(struct actorrt_timer *timer, bool *prevented);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_batcher_options_init(struct actorrt_batcher_options *options,
                                                 size_t size);

// Creates a batcher. When a batch is ready, `processor(context, actor_context)` runs as a message
// of `actor`, and should call `actorrt_batcher_pop`.
enum actorrt_status actorrt_batcher_create(struct actorrt_actor *actor,
                                           const struct actorrt_batcher_options *options,
                                           actorrt_run processor,
                                           void *context,
                                           actorrt_callback drop,
                                           struct actorrt_batcher **batcher);

// Adds `item`, which may be any pointer, to the current batch.
enum actorrt_status actorrt_batcher_push(struct actorrt_batcher *batcher,
                                         enum actorrt_delivery delivery,
                                         void *item,
                                         actorrt_callback drop);

// Reserves an item to build in place, as `actorrt_actor_reserve` does a message.
enum actorrt_status actorrt_batcher_reserve(struct actorrt_batcher *batcher,
                                            enum actorrt_delivery delivery,
                                            const struct actorrt_message_type *item_type,
                                            struct actorrt_message **message,
                                            void **data);

// Takes all the items that have been pushed, which may be none.
enum actorrt_status actorrt_batcher_pop(struct actorrt_batcher *batcher,
                                        struct actorrt_batch **batch);

// Has the processor called now, if there are items. `*flushed` is nil when it has dealt with every
// item that was pushed before, also if it suspends, and has the failure of any of those calls.
enum actorrt_status actorrt_batcher_flush(struct actorrt_batcher *batcher,
                                          struct actorrt_future **flushed);

// For a processor that is going away, whoever still holds the batcher: no call to it starts
// afterwards, pushes are refused, and the items that are left are logged and dropped.
enum actorrt_status actorrt_batcher_close(struct actorrt_batcher *batcher);

// The batch's items, oldest first: each is the pointer that was pushed, or the data that was
// reserved. They and the array live as long as the batch.
enum actorrt_status actorrt_batch_items(struct actorrt_batch *batch,
                                        void *const **items,
                                        size_t *count);

// Makes a bool.
enum actorrt_status actorrt_value_create_bool(bool flag, struct actorrt_value **value);

// Makes an integer.
enum actorrt_status actorrt_value_create_int(int64_t number, struct actorrt_value **value);

// Makes a double.
enum actorrt_status actorrt_value_create_double(double number, struct actorrt_value **value);

// Copies `size` bytes of UTF-8, which may hold NULs.
enum actorrt_status actorrt_value_create_string(const char *text,
                                                size_t size,
                                                struct actorrt_value **value);

// Copies `size` bytes.
enum actorrt_status actorrt_value_create_bytes(const uint8_t *bytes,
                                               size_t size,
                                               struct actorrt_value **value);

// Makes a list, which retains its items. Lists and maps nest at most 64 deep.
enum actorrt_status actorrt_value_create_list(struct actorrt_value *const *items,
                                              size_t count,
                                              struct actorrt_value **value);

// Makes a map of `count` entries, from twice as many items: a key, its value, and so on. The keys
// must differ, and none may be a list or a map.
enum actorrt_status actorrt_value_create_map(struct actorrt_value *const *items,
                                             size_t count,
                                             struct actorrt_value **value);

// Makes a value that retains any handle, such as an actor.
enum actorrt_status actorrt_value_create_handle(void *handle, struct actorrt_value **value);

// Makes a value that carries an object of the host's. `type_name` is not copied, and must outlive
// the value.
enum actorrt_status actorrt_value_create_opaque(const char *type_name,
                                                void *object,
                                                actorrt_callback drop,
                                                struct actorrt_value **value);

// Like `actorrt_value_create_opaque`, for a host whose types are objects. `type` is retained, and
// tells this object's type from others of that name, for a formal field of a template.
enum actorrt_status actorrt_value_create_instance(const char *type_name,
                                                  struct actorrt_value *type,
                                                  void *object,
                                                  actorrt_callback drop,
                                                  struct actorrt_value **value);

// Makes a keyed value: a host's object that a space can match by its contents and its classes,
// without calling the host. It retains the three values, none of which may be keyed.
//
// `object` is opaque. Every function reads and compares the new value as `readable`, or as `object`
// if that is NULL. With an opaque `key` it instead equals the values of its kind that have that key.
// `classes` are `count` addresses for ACTORRT_FIELD_CLASS, which `object` keeps from being reused.
enum actorrt_status actorrt_value_create_keyed(struct actorrt_value *object,
                                               struct actorrt_value *readable,
                                               struct actorrt_value *key,
                                               const void *const *classes,
                                               size_t count,
                                               struct actorrt_value **value);

// The `object` of a keyed value, which is borrowed. For any other value it is NULL.
enum actorrt_status actorrt_value_object(struct actorrt_value *value,
                                         struct actorrt_value **result);

// What kind of value it is.
enum actorrt_status actorrt_value_kind_of(struct actorrt_value *value,
                                          enum actorrt_value_kind *result);

// Values of different kinds differ. 0.0 equals -0.0, NaN equals NaN, the order of a map does not
// matter, and a handle or an opaque object equals only itself, unless it is keyed.
enum actorrt_status actorrt_value_equals(struct actorrt_value *value,
                                         struct actorrt_value *other,
                                         bool *result);

// Reads a bool.
enum actorrt_status actorrt_value_get_bool(struct actorrt_value *value, bool *result);

// Reads an integer.
enum actorrt_status actorrt_value_get_int(struct actorrt_value *value, int64_t *result);

// Reads a double, or an integer that a double holds exactly.
enum actorrt_status actorrt_value_get_double(struct actorrt_value *value, double *result);

// Reads a string of `*count` bytes. A NUL follows them.
enum actorrt_status actorrt_value_get_string(struct actorrt_value *value,
                                             const char **result,
                                             size_t *count);

// Reads bytes.
enum actorrt_status actorrt_value_get_bytes(struct actorrt_value *value,
                                            const uint8_t **result,
                                            size_t *count);

// Reads a list.
enum actorrt_status actorrt_value_get_list(struct actorrt_value *value,
                                           struct actorrt_value *const **result,
                                           size_t *count);

// Reads a map of `*count` entries, as twice as many items, in the order in which it was made.
enum actorrt_status actorrt_value_get_map(struct actorrt_value *value,
                                          struct actorrt_value *const **result,
                                          size_t *count);

// Reads a handle.
enum actorrt_status actorrt_value_get_handle(struct actorrt_value *value, void **result);

// Reads a handle that refers to an actor.
enum actorrt_status actorrt_value_get_ref(struct actorrt_value *value, actorrt_ref **result);

// Reads an opaque object, if it was made with the same `type_name`.
enum actorrt_status actorrt_value_get_opaque(struct actorrt_value *value,
                                             const char *type_name,
                                             void **result);

// Makes an error, usually with ACTORRT_FAILED. For an exception, `type_name` is its type as other
// languages should see it, and `original` carries it for callers in its own. Both may be NULL.
// Bytes of the texts that are not UTF-8 are replaced.
enum actorrt_status actorrt_error_create(enum actorrt_status status,
                                         const char *type_name,
                                         const char *message,
                                         struct actorrt_value *original,
                                         struct actorrt_error **error);

// What the error was made of. All of it is borrowed, and each output may be NULL. The type's name
// is empty if it has none.
enum actorrt_status actorrt_error_describe(struct actorrt_error *error,
                                           enum actorrt_status *status,
                                           const char **type_name,
                                           const char **message,
                                           struct actorrt_value **original);

// Makes `error` an abort: the first call that it fails leaves its actor unharmed, whatever the error
// policy. It may get there through `actorrt_call_fail`, or through a future that the call returns.
// From then on it is an ordinary failure to other actors.
enum actorrt_status actorrt_error_mark_abort(struct actorrt_error *error);

// Whether `error` is an abort that has yet to fail a call. A binding that raises it in a call, as from
// a nested coroutine, has to mark the error that it makes of that exception too.
enum actorrt_status actorrt_error_is_abort(struct actorrt_error *error,
                                           bool *is_abort);

// For a garbage collector: the `original` of the error that crashed `actor`, if only the actor still
// holds that error, and otherwise NULL. It is borrowed. An exception often leads back to its actor.
enum actorrt_status actorrt_actor_own_reason(struct actorrt_actor *actor,
                                             struct actorrt_value **original);

// Whether the outcome is there.
enum actorrt_status actorrt_future_is_ready(struct actorrt_future *future, bool *ready);

// Blocks until the future is ready, whether or not it failed. Any other status is about the wait,
// and cancels nothing: ACTORRT_TIMEOUT, ACTORRT_DEADLOCK if it could never end, or ACTORRT_CLOSED
// if the waiting actor is killed, or is reentrant and stops.
enum actorrt_status actorrt_future_wait(struct actorrt_future *future, int64_t timeout_ns);

// Waits, and gives the value. If the future failed, this fails with its status and message.
enum actorrt_status actorrt_future_get(struct actorrt_future *future,
                                       int64_t timeout_ns,
                                       struct actorrt_value **value);

// Gives a ready future's value and a NULL error, or else its error and nil. It never waits:
// ACTORRT_TIMEOUT if the future is not ready.
enum actorrt_status actorrt_future_outcome(struct actorrt_future *future,
                                           struct actorrt_value **value,
                                           struct actorrt_error **error);

// Fails the future with ACTORRT_CANCELLED, unless it is ready or its call is running. A queued
// call is dropped at once, on this thread. The cancel also reaches the calls, tasks, combined futures,
// gets, puts, condition waits and receives that only this future waits for. It does nothing if one of
// those has just used something up. `*prevented`, which may be NULL, says whether this prevented the
// result.
enum actorrt_status actorrt_future_cancel(struct actorrt_future *future,
                                          bool *prevented);

// For a reader that gives up without using the outcome: cancels the future or, if it has just taken
// a signal, a received value or a tuple, gives that back. The value returns to its place at once, and the
// signal goes to the next waiter. A broadcast is not passed on. A call that is running is refused its
// first take, and is cancelled when it suspends. Nobody may read the future afterwards.
enum actorrt_status actorrt_future_withdraw(struct actorrt_future *future);

// Like `actorrt_future_withdraw`. `*withdrawn`, which may be NULL, is false if the future's call has
// itself taken something, which cannot be given back, or if it is a send or a put that has gone in.
// Then wait for the outcome, and use it.
enum actorrt_status actorrt_future_try_withdraw(struct actorrt_future *future,
                                                bool *withdrawn);

// A future with the outcome of `future`, or else with ACTORRT_TIMEOUT after `timeout_ns`. The timeout
// holds no thread, and reaches `future` as the cancel of a call that awaits it would. If that would lose
// a tuple, a signal or a received value, `*timed` waits until it would not, or gets the answer.
enum actorrt_status actorrt_future_within(struct actorrt_future *future,
                                          int64_t timeout_ns,
                                          struct actorrt_future **timed);

// A future that is nil already. It is borrowed, and lasts as long as the process.
struct actorrt_future *actorrt_future_nil(void);

// Calls `continuation` once with the outcome, and never inside this call: as a message of the
// calling actor, which it keeps alive, or outside an actor on the shared scheduler. If that actor
// stops first, the outcome is ACTORRT_CLOSED.
//
// `promise` may be NULL. It is the one that the continuation is to answer: cancelling its future
// makes the outcome ACTORRT_CANCELLED, and reaches `future` as `actorrt_future_cancel` says. A plain
// promise or a delay is left alone. Waits for its future are checked for deadlock.
enum actorrt_status actorrt_future_then(struct actorrt_future *future,
                                        struct actorrt_promise *promise,
                                        actorrt_continuation continuation,
                                        void *data,
                                        actorrt_callback drop);

// Like `actorrt_future_then`, but as a message of `actor`, whichever thread calls this. It takes no
// room in the mailbox. If `actor` has stopped, this is ACTORRT_CLOSED.
enum actorrt_status actorrt_future_then_as(struct actorrt_future *future,
                                           struct actorrt_actor *actor,
                                           struct actorrt_promise *promise,
                                           actorrt_continuation continuation,
                                           void *data,
                                           actorrt_callback drop);

// Like `actorrt_future_then`, but always outside any actor, on `executor` or, if that is NULL, on
// the shared scheduler.
enum actorrt_status actorrt_future_then_on(struct actorrt_future *future,
                                           struct actorrt_executor *executor,
                                           struct actorrt_promise *promise,
                                           actorrt_continuation continuation,
                                           void *data,
                                           actorrt_callback drop);

// A future for the list of all the values, or for the first failure, which cancels none of the
// others. Cancelling it reaches them, as `actorrt_future_cancel` says.
enum actorrt_status actorrt_future_when_all(struct actorrt_future *const *futures,
                                            size_t count,
                                            struct actorrt_future **all);

// Like `actorrt_future_when_all`, but the result is nil, so such futures nest to any depth.
enum actorrt_status actorrt_future_join(struct actorrt_future *const *futures,
                                        size_t count,
                                        struct actorrt_future **all);

// A future for the index of the first of one or more to be ready, whether or not it failed. It
// cancels none of them.
enum actorrt_status actorrt_future_when_any(struct actorrt_future *const *futures,
                                            size_t count,
                                            struct actorrt_future **any);

// A future that is nil after `delay_ns`. Cancelling or destroying it frees its timer.
enum actorrt_status actorrt_future_delay(int64_t delay_ns, struct actorrt_future **future);

// Logs now, and not at their destruction, the failed futures that nobody has read. It is for a host
// that may end without destroying its objects. Unless `type_name` is NULL or empty, it logs only those
// whose error's `original` is an opaque value with that type name.
enum actorrt_status actorrt_report_unread(const char *type_name);

// Makes a promise and its future.
enum actorrt_status actorrt_promise_create(struct actorrt_promise **promise,
                                           struct actorrt_future **future);

// Answers with `value`. `*accepted`, which may be NULL, is false if the future was answered,
// cancelled or destroyed first.
enum actorrt_status actorrt_promise_set_value(struct actorrt_promise *promise,
                                              struct actorrt_value *value,
                                              bool *accepted);

// Like `actorrt_promise_set_value`, with a failure.
enum actorrt_status actorrt_promise_set_error(struct actorrt_promise *promise,
                                              struct actorrt_error *error,
                                              bool *accepted);

// Like `actorrt_promise_set_error`, for a caller's mistake that shows only after its call has
// suspended. As with `actorrt_call_refuse`, no actor's error policy applies to `error`.
enum actorrt_status actorrt_promise_refuse(struct actorrt_promise *promise,
                                           struct actorrt_error *error);

// Answers with the outcome of `source`, when that comes. Cancelling the promise's future
// cancels `source` too, unless something else waits for it.
enum actorrt_status actorrt_promise_set_future(struct actorrt_promise *promise,
                                               struct actorrt_future *source);

// For a binding whose coroutines wait by other means: says that the promise's call is suspended on
// `needed`, in place of what it needed before. Deadlock detection follows this link, and so does a
// cancel, as in `actorrt_future_then`. It takes one of the future's waiters to be this call.
enum actorrt_status actorrt_promise_depend_on(struct actorrt_promise *promise,
                                              struct actorrt_future *needed);

// For such a binding: calls `step(data)` now, on behalf of the promise's call. Once it has taken a
// tuple, a signal or a received value, a cancel fails until the call next suspends, by
// `actorrt_promise_depend_on` or as a coroutine. If a cancel comes first, taking one fails with
// ACTORRT_CANCELLED. So do not use this for a call that has been told of its cancel.
enum actorrt_status actorrt_promise_run_step(struct actorrt_promise *promise,
                                             actorrt_callback step,
                                             void *data);

// Gives the call's future its value. Without this it is nil. A call with no future ignores it.
enum actorrt_status actorrt_call_return(struct actorrt_value *value);

// Has `future` end the call: its value is the result, and its failure is as `actorrt_call_fail`.
// Cancelling the call's future cancels it too, unless something else waits for it.
enum actorrt_status actorrt_call_return_future(struct actorrt_future *future);

// Fails the call. The error goes to its future or, if it has none, to the actor's `on_failure`.
// Then the actor's error policy applies, unless `actorrt_error_mark_abort` has marked the error.
enum actorrt_status actorrt_call_fail(struct actorrt_error *error);

// Fails the call for its caller's mistake. The error goes to its future or else to the log, and
// the actor is unharmed.
enum actorrt_status actorrt_call_refuse(struct actorrt_error *error);

// Notes on `error` that it arose in `method` of the running actor, which the log says if nobody
// reads the failure. Only an error's first note counts, and outside an actor it does nothing.
enum actorrt_status actorrt_call_blame(struct actorrt_error *error, const char *method);

// For a call that suspends: its data is not dropped when it returns, but when `*call` is
// released. It works in any continuation too. Elsewhere there is nothing to keep, and `*call` is
// NULL.
enum actorrt_status actorrt_call_keep(struct actorrt_call **call);

// Adds `data` to the call's own, to be dropped with it. It works wherever there is a call to keep.
enum actorrt_status actorrt_call_attach(void *data, actorrt_callback drop);

// For a stop hook that suspends: the actor's exit is not announced until `future` is ready, or
// until a later kill. Its failure fails the stop's future, and is not logged.
enum actorrt_status actorrt_call_defer_exit(struct actorrt_future *future);

// Opens an exclusive section: the actor runs nothing but this call, whether it blocks or suspends.
// The continuations that are made in the section count as this call. Sections nest, and each must be
// closed before the last of those returns.
enum actorrt_status actorrt_call_begin_exclusive(void);

// Closes the innermost exclusive section.
enum actorrt_status actorrt_call_end_exclusive(void);

// Whether an exclusive section is open; false outside an actor.
bool actorrt_call_is_exclusive(void);

// Asks `actor` to call `run(data, its context)` as a callback: a call that needs no room, and that
// it takes even while it is blocked on the caller, in its stop hook too. If a wait for `*future`
// would close such a cycle, the callback runs on the actor's thread, inside the wait that it is in.
// If the actor can only run on the calling thread, it runs now, unless an exclusive section has
// suspended. `drop(data)` is called in every case.
enum actorrt_status actorrt_actor_call_back(struct actorrt_actor *actor,
                                            actorrt_run run,
                                            void *data,
                                            actorrt_callback drop,
                                            struct actorrt_future **future);

// For a language whose own event loop schedules its coroutines: the running call, of an actor on a
// hosted executor, goes on as one that is to answer `promise`. Until `actorrt_coroutine_end` it is
// a suspended call, and keeps the actor alive. The next message waits for its first step.
//
// `*id` names it among the actor's, and is never reused. Pass true for `in_stop_hook` if it is a
// part of that: nothing then interrupts it. While an ending has to wait for a coroutine, the
// executor is set busy, so do not also call `actorrt_hosted_set_busy`. It is
// ACTORRT_INVALID_ARGUMENT if another of the actor's coroutines has `promise`.
enum actorrt_status actorrt_coroutine_begin(struct actorrt_promise *promise,
                                            bool in_stop_hook,
                                            actorrt_coroutine_handler handler,
                                            void *data,
                                            actorrt_callback drop,
                                            uint64_t *id);

// Calls `step(data)` now, as `actorrt_actor_run_here` would, to run the coroutine up to its next
// suspension. An exclusive section that it opens lasts from step to step, and keeps out the
// actor's messages and other coroutines. Once it has taken a tuple, a signal or a received value,
// a cancel fails until it suspends. If a cancel comes first, taking one fails with
// ACTORRT_CANCELLED.
//
// `*ran` is false if the step has to wait for ACTORRT_COROUTINE_ADMITTED, or if the handler has
// just been given ACTORRT_COROUTINE_CANCELLED. It is ACTORRT_CLOSED after the end, or the
// executor's close.
enum actorrt_status actorrt_coroutine_step(struct actorrt_actor *actor,
                                           uint64_t id,
                                           actorrt_callback step,
                                           void *data,
                                           bool *ran);

// Says that the running step is about to suspend on `future`, which the host waits for by its own
// means. A cancel, a stop and the deadlock check then follow that wait. It is ACTORRT_CLOSED if
// the future waits for input, which the actor's stop has ended, and that wait is then withdrawn.
enum actorrt_status actorrt_coroutine_await(struct actorrt_future *future);

// For a host that meets a cancel before its notice. `*taken` is true, once and in place of the
// notice, if the coroutine's future has been cancelled. It is false while the coroutine is
// suspended in an exclusive section, which a cancel waits for.
enum actorrt_status actorrt_coroutine_take_cancel(struct actorrt_actor *actor,
                                                  uint64_t id,
                                                  bool *taken);

// Lets a cancel succeed again, after a task on the side has taken something in
// `actorrt_promise_run_step` that turns out not to be on its way to the coroutine.
enum actorrt_status actorrt_coroutine_allow_cancel(struct actorrt_actor *actor, uint64_t id);

// Like `actorrt_call_end_exclusive`, for a section that the coroutine has opened and that is left
// outside its steps, as by a generator's finalizer. It does nothing after the coroutine's end. The
// same threads may call it as `actorrt_coroutine_end`.
enum actorrt_status actorrt_coroutine_end_exclusive(struct actorrt_actor *actor, uint64_t id);

// Ends a coroutine that has finished, or that will get no more steps, and closes its exclusive
// sections. It does not answer the promise. It does nothing the second time. Call it on the
// executor's thread, or on any once that has closed: otherwise it is ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_coroutine_end(struct actorrt_actor *actor, uint64_t id);

// Makes a condition.
enum actorrt_status actorrt_condition_create(struct actorrt_condition **condition);

// Joins the line. The future has the signal's value, which is nil for a plain one, or fails with
// ACTORRT_TIMEOUT. One that has timed out, been cancelled or been destroyed uses up no signal.
enum actorrt_status actorrt_condition_wait(struct actorrt_condition *condition,
                                           int64_t timeout_ns,
                                           struct actorrt_future **future);

// Wakes the oldest waiter. `*woke`, which may be NULL, says whether there was one.
enum actorrt_status actorrt_condition_signal(struct actorrt_condition *condition, bool *woke);

// Like `actorrt_condition_signal`, and the waiter gets `value`. With no waiter it is not kept.
enum actorrt_status actorrt_condition_signal_with(struct actorrt_condition *condition,
                                                  struct actorrt_value *value,
                                                  bool *woke);

// Wakes every waiter. `*woken`, which may be NULL, says how many.
enum actorrt_status actorrt_condition_broadcast(struct actorrt_condition *condition, size_t *woken);

// Like `actorrt_condition_broadcast`, and each waiter gets `value`.
enum actorrt_status actorrt_condition_broadcast_with(struct actorrt_condition *condition,
                                                     struct actorrt_value *value,
                                                     size_t *woken);

// Blocks until the calling actor has been sent a value that `predicate` accepts, and takes the
// oldest. The others stay, in order. A NULL predicate accepts any. Outside an actor it is
// ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_call_receive(actorrt_predicate predicate,
                                         void *data,
                                         actorrt_callback drop,
                                         int64_t timeout_ns,
                                         struct actorrt_value **value);

// Like `actorrt_call_receive`, as a future. One that times out, is cancelled or is destroyed
// before a value matches takes nothing.
enum actorrt_status actorrt_call_receive_async(actorrt_predicate predicate,
                                               void *data,
                                               actorrt_callback drop,
                                               int64_t timeout_ns,
                                               struct actorrt_future **future);

// Undoes the running actor's latest `actorrt_call_receive`, which gave `value`: for a binding that
// cannot convert it. It returns to its place in the order, and needs no room.
enum actorrt_status actorrt_call_put_back(struct actorrt_value *value);

// Makes `method` callable as `name`, in place of an earlier one. With a NULL name, it gets the
// calls that no other method does. Names are looked up when a call is sent.
enum actorrt_status actorrt_actor_expose(struct actorrt_actor *actor,
                                         const char *name,
                                         actorrt_method method,
                                         void *data,
                                         actorrt_callback drop);

// Like `actorrt_actor_expose`, for a method that takes its arguments one by one. It must have a
// name. Any named call reaches either kind of method.
enum actorrt_status actorrt_actor_expose_items(struct actorrt_actor *actor,
                                               const char *name,
                                               actorrt_items_method method,
                                               void *data,
                                               actorrt_callback drop);

// Calls the method `name`, and does not wait for it. `arguments` is a list, or nil for none. An
// unknown method is ACTORRT_NOT_FOUND.
enum actorrt_status actorrt_ref_tell(actorrt_ref *target,
                                     enum actorrt_delivery delivery,
                                     const char *name,
                                     struct actorrt_value *arguments);

// Like `actorrt_ref_tell`, with `count` arguments that need no list. For a method that takes them
// one by one, they travel inside the message.
enum actorrt_status actorrt_ref_tell_items(actorrt_ref *target,
                                           enum actorrt_delivery delivery,
                                           const char *name,
                                           struct actorrt_value *const *items,
                                           size_t count);

// Like `actorrt_ref_tell`, but it never blocks, and the result or the refusal arrives in a future.
enum actorrt_status actorrt_ref_ask(actorrt_ref *target,
                                    const char *name,
                                    struct actorrt_value *arguments,
                                    struct actorrt_future **future);

// Like `actorrt_ref_ask`, with arguments as for `actorrt_ref_tell_items`.
enum actorrt_status actorrt_ref_ask_items(actorrt_ref *target,
                                          const char *name,
                                          struct actorrt_value *const *items,
                                          size_t count,
                                          struct actorrt_future **future);

// Like `actorrt_ref_ask_items`, for a call that goes ahead as with ACTORRT_DELIVER_URGENT.
enum actorrt_status actorrt_ref_ask_urgent(actorrt_ref *target,
                                           const char *name,
                                           struct actorrt_value *const *items,
                                           size_t count,
                                           struct actorrt_future **future);

// Like `actorrt_ref_tell`, but it neither blocks nor mutes. The call takes its place in line at
// once. The future is nil when that is within the receiver's bound, and fails if the call is
// refused. Cancelling it takes the call back.
enum actorrt_status actorrt_ref_tell_async(actorrt_ref *target,
                                           const char *name,
                                           struct actorrt_value *arguments,
                                           struct actorrt_future **future);

// Calls the method `name` after `delay_ns`, and never earlier. For an actor, this is as
// `actorrt_actor_enqueue_after`. Any other target gets the call as from `actorrt_ref_tell` when it
// is due, so the timer outlives restarts, and a cancel prevents only what has not been sent. The
// timer keeps its target alive. `timer` may be NULL.
enum actorrt_status actorrt_ref_tell_after(actorrt_ref *target,
                                           int64_t delay_ns,
                                           const char *name,
                                           struct actorrt_value *arguments,
                                           struct actorrt_timer **timer);

// Like `actorrt_ref_tell_after`, but every `period_ns`, which must be above zero, until it is
// cancelled or the target stops.
enum actorrt_status actorrt_ref_tell_every(actorrt_ref *target,
                                           int64_t period_ns,
                                           const char *name,
                                           struct actorrt_value *arguments,
                                           struct actorrt_timer **timer);

// Leaves `value` for `actorrt_call_receive`. Until then it takes room in a bounded mailbox.
enum actorrt_status actorrt_ref_send(actorrt_ref *target,
                                     enum actorrt_delivery delivery,
                                     struct actorrt_value *value);

// Refuses new messages, runs the accepted ones, flushes batchers, drops timers, lets suspended
// calls finish within the stop timeout, and then calls `on_stop`. It does not wait: `*exited`,
// which may be NULL, is ready when all that is done. It fails if the last flush or `on_stop` failed,
// or if the timeout cut a call off. A supervisor's fails as the first of its children's stops did. A
// supervised actor is restarted only to run the calls that it has accepted.
enum actorrt_status actorrt_ref_stop(actorrt_ref *target,
                                     struct actorrt_future **exited);

// Like `actorrt_ref_stop`, but it drops the queued messages, and fails the actor's current waits.
// It is an abnormal exit, so a supervised actor is restarted, and the next actor gets what was
// sent through the supervised reference. `*exited` never fails.
enum actorrt_status actorrt_ref_kill(actorrt_ref *target, struct actorrt_future **exited);

// A future for the target's end: nil after a stop or its destruction, and the reason after a crash
// or a kill. A supervised reference ends when it is no longer restarted, and a router, with nil,
// when all its workers have. The future does not keep the target alive.
enum actorrt_status actorrt_ref_watch(actorrt_ref *target, struct actorrt_future **ended);

// The one actor that `target` stands for now. During a restart this waits for the next. A router
// stands for no one actor.
enum actorrt_status actorrt_ref_resolve(actorrt_ref *target,
                                        int64_t timeout_ns,
                                        struct actorrt_actor **actor);

// A list of handles: the actors that take the target's calls or, during a restart, took them
// last. It never waits.
enum actorrt_status actorrt_ref_actors(actorrt_ref *target, struct actorrt_value **actors);

// A list of handles: the actors of every language that have been constructed and have not begun to
// stop, oldest first. A simulation sees only its own, and nothing outside it sees those.
enum actorrt_status actorrt_actor_list(struct actorrt_value **actors);

// A list of handles: the actors that are linked to the one that `target` stands for now, oldest link
// first. A router has none. It never waits.
enum actorrt_status actorrt_ref_links(actorrt_ref *target,
                                      struct actorrt_value **actors);

// Whether `target` takes calls, or will after a restart. That ends as soon as it is stopped, is
// killed or crashes. A router is alive while any worker is, and a supervisor while it takes children.
enum actorrt_status actorrt_ref_is_alive(actorrt_ref *target,
                                         bool *alive);

// Whether `target` is a router by key, for a sender that has to work a call's key out.
enum actorrt_status actorrt_ref_is_keyed(actorrt_ref *target, bool *keyed);

// A string: the name of the target's latest actor, or of a router's first worker. It never waits.
enum actorrt_status actorrt_ref_name(actorrt_ref *target, struct actorrt_value **name);

// Like `actorrt_actor_event_count`, for all the actors behind `target`, with the calls that wait in
// the reference for a timer, a restart or a resize.
enum actorrt_status actorrt_ref_event_count(actorrt_ref *target, size_t *count);

// Like `actorrt_ref_tell`, for a typed call. After ACTORRT_FULL it has not been built.
enum actorrt_status actorrt_ref_tell_typed(actorrt_ref *target,
                                           enum actorrt_delivery delivery,
                                           const struct actorrt_typed_call *call);

// Like `actorrt_ref_tell_async`, for a typed call.
enum actorrt_status actorrt_ref_tell_typed_async(actorrt_ref *target,
                                                 const struct actorrt_typed_call *call,
                                                 struct actorrt_future **future);

// Like `actorrt_ref_ask`, for a typed call.
enum actorrt_status actorrt_ref_ask_typed(actorrt_ref *target,
                                          const struct actorrt_typed_call *call,
                                          struct actorrt_future **future);

// Like `actorrt_ref_ask_urgent`, for a typed call.
enum actorrt_status actorrt_ref_ask_typed_urgent(actorrt_ref *target,
                                                 const struct actorrt_typed_call *call,
                                                 struct actorrt_future **future);

// Like `actorrt_ref_tell_after`, for a typed call. It is built before this returns.
enum actorrt_status actorrt_ref_tell_typed_after(actorrt_ref *target,
                                                 int64_t delay_ns,
                                                 const struct actorrt_typed_call *call,
                                                 struct actorrt_timer **timer);

// Like `actorrt_ref_tell_every`, for a typed call. Each beat is a message of its own, since two
// workers may run theirs at once. So the timer keeps the call's `state`, and builds from it on any
// thread, one beat at a time.
enum actorrt_status actorrt_ref_tell_typed_every(actorrt_ref *target,
                                                 int64_t period_ns,
                                                 const struct actorrt_typed_call *call,
                                                 struct actorrt_timer **timer);

// Links two actors: when either crashes or is killed, the other crashes for the same reason,
// unless it traps exits. An exit that has already happened counts. A link keeps neither alive.
enum actorrt_status actorrt_actor_link(struct actorrt_actor *actor, struct actorrt_actor *other);

// Removes the link, if there is one.
enum actorrt_status actorrt_actor_unlink(struct actorrt_actor *actor, struct actorrt_actor *other);

// Has `actor` get a notice of every linked actor's exit, normal ones too, instead of crashing. A
// NULL handler turns that off.
enum actorrt_status actorrt_actor_trap_exits(struct actorrt_actor *actor,
                                             actorrt_exit_handler handler,
                                             void *data,
                                             actorrt_callback drop);

// Has `actor` get one notice when `target` exits, or at once if it has. It keeps neither alive.
enum actorrt_status actorrt_actor_monitor(struct actorrt_actor *actor,
                                          struct actorrt_actor *target,
                                          actorrt_exit_handler handler,
                                          void *data,
                                          actorrt_callback drop);

// Removes the monitors that `actor` has of `target`. A notice that is already queued still runs.
enum actorrt_status actorrt_actor_demonitor(struct actorrt_actor *actor,
                                            struct actorrt_actor *target);

// Whether `actor` has a monitor of `target` whose notice has yet to be sent. A link is none.
enum actorrt_status actorrt_actor_is_monitoring(struct actorrt_actor *actor,
                                                struct actorrt_actor *target,
                                                bool *monitoring);

// Gives `target` a name for the whole process, in place of whatever had it. The name keeps it
// alive, outlives a supervised actor's restarts, and is freed when the target ends.
enum actorrt_status actorrt_registry_add(const char *name, actorrt_ref *target);

// What has the name, or ACTORRT_NOT_FOUND.
enum actorrt_status actorrt_registry_lookup(const char *name, actorrt_ref **target);

// Frees the name, or is ACTORRT_NOT_FOUND.
enum actorrt_status actorrt_registry_remove(const char *name);

// A list of strings: the names that are taken, sorted.
enum actorrt_status actorrt_registry_names(struct actorrt_value **names);

// Makes a router, which retains its one or more workers: actors or supervised references.
enum actorrt_status actorrt_router_create(actorrt_ref *const *workers,
                                          size_t count,
                                          enum actorrt_routing routing,
                                          struct actorrt_router **router);

// Like `actorrt_router_create`, with a factory for the workers that a resize adds. That is never called
// twice at once, and its data is dropped when the router is stopped or destroyed.
enum actorrt_status actorrt_router_create_with_factory(actorrt_ref *const *workers,
                                                       size_t count,
                                                       enum actorrt_routing routing,
                                                       actorrt_worker_factory factory,
                                                       void *data,
                                                       actorrt_callback drop,
                                                       struct actorrt_router **router);

// Changes the number of workers to `count`, which must be above zero, and loses no call. New ones are
// made on this thread, which needs a factory. The last ones, if there are too many, run what they have accepted
// and stop. `*done`, which may be NULL, is ready when they have, and all keys have moved. It fails as
// the first of those stops did.
//
// A resize that fails changes nothing. It then sets `*failure`, which may be NULL, to the router's reason
// or to the factory's own error.
enum actorrt_status actorrt_router_resize(struct actorrt_router *router,
                                          size_t count,
                                          struct actorrt_future **done,
                                          struct actorrt_error **failure);

// How many workers it has, not counting those that a resize has removed.
enum actorrt_status actorrt_router_size(struct actorrt_router *router, size_t *count);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_supervisor_options_init(struct actorrt_supervisor_options *options,
                                                    size_t size);

// Makes a supervisor with no children.
enum actorrt_status actorrt_supervisor_create(const struct actorrt_supervisor_options *options,
                                              struct actorrt_supervisor **supervisor);

// Starts a child by calling `factory` on this thread, and fails if that does. Restarts call it on
// the supervisor's executor, where a failure counts as another crash.
enum actorrt_status actorrt_supervisor_supervise(struct actorrt_supervisor *supervisor,
                                                 enum actorrt_restart restart,
                                                 actorrt_factory factory,
                                                 void *data,
                                                 actorrt_callback drop,
                                                 struct actorrt_supervised **child);

// Makes `inner` a child. When it gives up, `supervisor` treats that as a child's failure, and
// restarts all the children of `inner`, whose references stay valid.
enum actorrt_status actorrt_supervisor_nest(struct actorrt_supervisor *supervisor,
                                            struct actorrt_supervisor *inner);

// Creates a topic that has no name. Its subscriptions end with it.
enum actorrt_status actorrt_topic_create(struct actorrt_topic **topic);

// Gives the topic that has `name` in the whole process. It is made on first use, and lasts while it has
// a handle or a subscriber.
enum actorrt_status actorrt_topic_lookup(const char *name,
                                         struct actorrt_topic **topic);

// Has each later publication call the method `name` of `target`, until that exits. It does not keep
// `target` alive. Through a supervised reference it outlives restarts, and through a router each
// publication goes to one worker. `subscription` may be NULL.
enum actorrt_status actorrt_topic_subscribe(struct actorrt_topic *topic,
                                            actorrt_ref *target,
                                            const char *name,
                                            struct actorrt_subscription **subscription);

// The same for a `method` that is not exposed, and that runs only on actors with `context_type`. It gets
// `name`, which may be NULL. A router's workers may be in it at once.
enum actorrt_status actorrt_topic_subscribe_typed(struct actorrt_topic *topic,
                                                  actorrt_ref *target,
                                                  uint32_t context_type,
                                                  const char *name,
                                                  actorrt_items_method method,
                                                  void *data,
                                                  actorrt_callback drop,
                                                  struct actorrt_subscription **subscription);

// The same, and the fastest, for publications whose last argument is an opaque object of `type_name`. That
// name must last until `drop` is called, which may be after a cancel. Any other publication is refused.
enum actorrt_status actorrt_topic_subscribe_opaque(struct actorrt_topic *topic,
                                                   actorrt_ref *target,
                                                   uint32_t context_type,
                                                   const char *type_name,
                                                   actorrt_topic_reader read,
                                                   void *data,
                                                   actorrt_callback drop,
                                                   struct actorrt_subscription **subscription);

// Ends it. What was published before still arrives. `*was_active`, which may be NULL, is false if it
// had ended.
enum actorrt_status actorrt_subscription_cancel(struct actorrt_subscription *subscription,
                                                bool *was_active);

// Gives each subscriber the `count` borrowed values as its arguments.
//
// With ACTORRT_DELIVER_WAIT, a full subscriber holds the publisher back or drops a message, as its
// mailbox says. If that wait times out or is interrupted, every subscriber has got the publication even
// so. With ACTORRT_DELIVER_TRY it fails with ACTORRT_FULL, and none gets it, if any would hold the
// publisher back.
//
// `key` may be NULL. For a router by key that has subscribed with a function, it points to what stands
// for the first argument.
enum actorrt_status actorrt_topic_publish(struct actorrt_topic *topic,
                                          enum actorrt_delivery delivery,
                                          struct actorrt_value *const *items,
                                          size_t count,
                                          struct actorrt_value *const *key);

// The same, but it neither blocks nor mutes. The future is nil when the publication is within every
// subscriber's bound. Cancelling it takes nothing back.
enum actorrt_status actorrt_topic_publish_async(struct actorrt_topic *topic,
                                                struct actorrt_value *const *items,
                                                size_t count,
                                                struct actorrt_value *const *key,
                                                struct actorrt_future **future);

// How many subscriptions it has.
enum actorrt_status actorrt_topic_subscriber_count(struct actorrt_topic *topic, size_t *count);

// Whether a subscriber is a router by key. If none is, a publisher need not work out a key.
enum actorrt_status actorrt_topic_is_keyed(struct actorrt_topic *topic, bool *is_keyed);

// Creates an open scope, which nothing is inside until it is entered. It lies in the current scope, if
// there is one, whose close then takes its members too. Scopes nest up to 100 deep.
enum actorrt_status actorrt_scope_create(struct actorrt_scope **scope);

// Makes `scope` the current one until `actorrt_scope_leave`: for the running call, and the
// continuations that it makes meanwhile, or else for this thread. Any number of calls and threads may
// be in one scope. It is ACTORRT_CLOSED once the scope's close has ended.
enum actorrt_status actorrt_scope_enter(struct actorrt_scope *scope);

// Undoes the latest `actorrt_scope_enter` of `scope` by the running call or this thread, if any.
enum actorrt_status actorrt_scope_leave(struct actorrt_scope *scope);

// The open scope that whatever is made now would join, or NULL: the one that was entered last, or else
// that of the running actor or pool.
enum actorrt_status actorrt_scope_current(struct actorrt_scope **scope);

// Whether it still takes members, as it does until its close has ended.
enum actorrt_status actorrt_scope_is_open(struct actorrt_scope *scope, bool *is_open);

// Begins to close it: its listeners, timers and subscriptions end, its actors and pools drain, the
// actors are stopped newest first, and then the pools.
//
// `*closed` is ready when that is done. It fails with the first failure in the scope that nobody has
// heard of. If `timeout_ns` passes first, what is left is killed, and it fails with ACTORRT_TIMEOUT.
// The future of a later close only waits for the first.
enum actorrt_status actorrt_scope_close(struct actorrt_scope *scope,
                                        int64_t timeout_ns,
                                        struct actorrt_future **closed);

// Gives a future that is ready when its actors and pools are all idle, and stops nothing. That fails
// with the first failure in the scope that nobody has heard of, which the scope then forgets, or with
// ACTORRT_TIMEOUT.
enum actorrt_status actorrt_scope_drain(struct actorrt_scope *scope,
                                        int64_t timeout_ns,
                                        struct actorrt_future **drained);

// Like `actorrt_future_wait` with no timeout, for the future of a close or a drain. It runs the actors
// of this thread's event loop meanwhile.
enum actorrt_status actorrt_scope_wait(struct actorrt_future *done);

// Gives `scope` a failure that has reached nobody but the log. `error` is borrowed.
//
// An `on_failure` hook that only logs passes NULL for the current scope. Nothing is then kept if there
// is none, or if the failure crashes the running actor and a supervisor or a monitor hears of that.
enum actorrt_status actorrt_scope_report(struct actorrt_scope *scope,
                                         struct actorrt_error *error);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_task_options_init(struct actorrt_task_options *options, size_t size);

// Makes a task that calls `run(data, NULL)`, and then `drop(data)`. Its timeout is not used.
enum actorrt_status actorrt_task_create(const struct actorrt_task_options *options,
                                        actorrt_run run,
                                        void *data,
                                        actorrt_callback drop,
                                        struct actorrt_task **task);

// Its priority, and how long it is until it is due. Each output may be NULL.
enum actorrt_status actorrt_task_describe(struct actorrt_task *task,
                                          int64_t *priority,
                                          int64_t *delay_ns);

// Runs it on this thread, outside any actor, whether or not it is due. Its failure goes to its
// future, or else to the log. If it has run before, or its pool has dropped it, this is
// ACTORRT_CLOSED.
enum actorrt_status actorrt_task_run(struct actorrt_task *task);

// Makes a queue for `size` tasks. In ACTORRT_ORDER_MIXED, delayed tasks have `delay_size` places of
// their own instead; the other orders ignore it. A size of 0 means no bound.
enum actorrt_status actorrt_queue_create(enum actorrt_order order,
                                         size_t size,
                                         size_t delay_size,
                                         struct actorrt_queue **queue);

// Makes a queue of the host's functions, which may be called on several threads at once. They must
// keep to their timeouts: a pool gives them about 10 ms at a time. `pop` may give a task before it
// is due, and a pool then keeps it until it is. `clear` releases every task.
enum actorrt_status actorrt_queue_create_custom(actorrt_push push,
                                                actorrt_pop pop,
                                                actorrt_callback clear,
                                                void *context,
                                                actorrt_callback drop,
                                                struct actorrt_queue **queue);

// Adds `task`, and retains it. On a full queue it waits, up to ACTORRT_TIMEOUT.
enum actorrt_status actorrt_queue_push(struct actorrt_queue *queue,
                                       struct actorrt_task *task,
                                       int64_t timeout_ns);

// Takes the first task that is due. If there is none it waits, up to ACTORRT_TIMEOUT.
enum actorrt_status actorrt_queue_pop(struct actorrt_queue *queue,
                                      int64_t timeout_ns,
                                      struct actorrt_task **task);

// Releases every task in it.
enum actorrt_status actorrt_queue_clear(struct actorrt_queue *queue);

// How many tasks with no delay are in it, and how many delayed ones, due or not. Either output may be
// NULL. A queue of the host's functions is ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_queue_sizes(struct actorrt_queue *queue,
                                        size_t *queued,
                                        size_t *delayed);

// Fills in the defaults. `size` is `sizeof *settings`.
enum actorrt_status actorrt_pool_settings_init(struct actorrt_pool_settings *settings, size_t size);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_pool_options_init(struct actorrt_pool_options *options, size_t size);

// Makes a pool, which takes tasks at once but runs none until it is started. `context` is passed
// to its hooks.
enum actorrt_status actorrt_pool_create(const struct actorrt_pool_settings *settings,
                                        const struct actorrt_pool_options *options,
                                        void *context,
                                        actorrt_callback drop,
                                        struct actorrt_pool **pool);

// Lets the pool run its tasks, and starts its minimum of threads. It may be called again.
enum actorrt_status actorrt_pool_start(struct actorrt_pool *pool);

// Gives the settings in force. `settings` must have been through its init function.
enum actorrt_status actorrt_pool_get_settings(struct actorrt_pool *pool,
                                              struct actorrt_pool_settings *settings);

// Replaces the settings. A lower maximum or size ends no task, and holds back the later ones.
enum actorrt_status actorrt_pool_set_settings(struct actorrt_pool *pool,
                                              const struct actorrt_pool_settings *settings);

// How many threads it has, how many tasks with no delay have yet to start, and how many delayed
// ones have. Each output may be NULL.
enum actorrt_status actorrt_pool_sizes(struct actorrt_pool *pool,
                                       size_t *threads,
                                       size_t *queued,
                                       size_t *delayed);

// Queues a task that calls `run(data, NULL)`, and then `drop(data)`. It gives its result, or its
// failure, by the `actorrt_call_` functions. `future` may be NULL. Cancelling it drops a task that
// has not started, and frees its place. After a stop this is ACTORRT_CLOSED.
//
// On a full queue a submit with a timeout blocks, up to ACTORRT_TIMEOUT. One without is never refused:
// from an actor or an event loop a task with a future waits for room inside that, an actor that takes
// no future is held back as by a full mailbox, and any other caller blocks. The pool's own tasks never
// wait for room.
enum actorrt_status actorrt_pool_submit(struct actorrt_pool *pool,
                                        const struct actorrt_task_options *options,
                                        actorrt_run run,
                                        void *data,
                                        actorrt_callback drop,
                                        struct actorrt_future **future);

// Like `actorrt_pool_submit`, for a thread that runs a loop of the host's own. It never blocks: the
// task waits for room inside `*future`, as an actor's does. The timeout in `options` is not used.
enum actorrt_status actorrt_pool_submit_async(struct actorrt_pool *pool,
                                              const struct actorrt_task_options *options,
                                              actorrt_run run,
                                              void *data,
                                              actorrt_callback drop,
                                              struct actorrt_future **future);

// Reserves a task to build in place, as `actorrt_actor_reserve` does a message, except that it
// has no place in the queue until it is committed.
enum actorrt_status actorrt_pool_reserve(struct actorrt_pool *pool,
                                         const struct actorrt_message_type *task_type,
                                         struct actorrt_message **message,
                                         void **data);

// Commits a task as `actorrt_pool_submit` would, and drops it if that fails. A message that was
// not reserved from a pool is refused, and stays the caller's.
enum actorrt_status actorrt_message_commit_task(struct actorrt_message *message,
                                                const struct actorrt_task_options *options,
                                                struct actorrt_future **future);

// Blocks until no task is queued, delayed or running. From one of the pool's own tasks it is
// ACTORRT_DEADLOCK, as it is if a task waits for the caller. It is ACTORRT_EXHAUSTED if the pool has
// no thread and can get none, and it can fail as `actorrt_future_wait` does.
enum actorrt_status actorrt_pool_wait(struct actorrt_pool *pool,
                                      int64_t timeout_ns);

// Refuses new tasks, and wakes those who wait for room. The accepted tasks run, each when it is
// due, even if the pool was never started. With `force`, those that have not started are dropped
// instead, and their futures fail with ACTORRT_CLOSED.
//
// It does not wait. `*stopped`, which may be NULL, is nil when the threads have ended or, for one
// of the pool's own tasks and during `exit`, at once. It fails with ACTORRT_EXHAUSTED if the pool
// has no thread and can get none, and the stop then goes on when it can.
enum actorrt_status actorrt_pool_stop(struct actorrt_pool *pool,
                                      bool force,
                                      struct actorrt_future **stopped);

// For a destructor: a stop that is not forced, and a wait for it that nothing but the process's exit
// cuts short, since the tasks may use what is about to be destroyed. A task that waits for the caller
// gets ACTORRT_DEADLOCK, and if the pool can get no thread the caller runs the tasks.
enum actorrt_status actorrt_pool_join(struct actorrt_pool *pool);

// Makes a tuple: a list that is packed as a space's are, and that Python reads as a `tuple`.
enum actorrt_status actorrt_value_create_tuple(const struct actorrt_field *fields,
                                               size_t count,
                                               struct actorrt_value **value);

// Whether it is a list that was made as a tuple, or came from a space.
enum actorrt_status actorrt_value_is_tuple(struct actorrt_value *value, bool *result);

// The length of a list.
enum actorrt_status actorrt_value_count(struct actorrt_value *value, size_t *result);

// A new reference to one item of a list. For a tuple this costs less than
// `actorrt_value_get_list`.
enum actorrt_status actorrt_value_item(struct actorrt_value *value,
                                       size_t index,
                                       struct actorrt_value **result);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_space_options_init(struct actorrt_space_options *options, size_t size);

// Makes an empty space.
enum actorrt_status actorrt_space_create(const struct actorrt_space_options *options,
                                         struct actorrt_space **space);

// As it was made.
enum actorrt_status actorrt_space_retrieval(struct actorrt_space *space,
                                            enum actorrt_retrieval *retrieval);

// Adds a tuple of the fields. That serves every waiting query that it matches, and then
// the oldest such get. In a full space this waits. Where it cannot, for lack of a thread or since that
// would be a deadlock, the tuple goes in past the bound, which is logged once. If it fails, nothing
// was added.
enum actorrt_status actorrt_space_put(struct actorrt_space *space,
                                      const struct actorrt_field *fields,
                                      size_t count,
                                      int64_t timeout_ns);

// Like `actorrt_space_put`, as a future, which is nil once the tuple is in. One that times out or
// is cancelled adds nothing. Releasing it cancels nothing.
enum actorrt_status actorrt_space_put_async(struct actorrt_space *space,
                                            const struct actorrt_field *fields,
                                            size_t count,
                                            int64_t timeout_ns,
                                            struct actorrt_future **future);

// Takes a tuple that matches, and waits if there is none. It can fail as `actorrt_future_wait`
// does, or with ACTORRT_CLOSED, and has then taken nothing.
enum actorrt_status actorrt_space_get(struct actorrt_space *space,
                                      const struct actorrt_field *fields,
                                      size_t count,
                                      int64_t timeout_ns,
                                      struct actorrt_value **tuple);

// Like `actorrt_space_get`, but it never waits: with no match, `*tuple` is NULL.
enum actorrt_status actorrt_space_getp(struct actorrt_space *space,
                                       const struct actorrt_field *fields,
                                       size_t count,
                                       struct actorrt_value **tuple);

// Like `actorrt_space_get`, as a future. One that times out or is cancelled takes nothing. One that
// is withdrawn, or destroyed unread, returns its tuple to its place.
enum actorrt_status actorrt_space_get_async(struct actorrt_space *space,
                                            const struct actorrt_field *fields,
                                            size_t count,
                                            int64_t timeout_ns,
                                            struct actorrt_future **future);

// Takes every match, which may be none, as a list. It is in the order in which gets would find them,
// or oldest first in a random space. In a queue or a stack it ends at the first tuple that does not
// match.
enum actorrt_status actorrt_space_get_all(struct actorrt_space *space,
                                          const struct actorrt_field *fields,
                                          size_t count,
                                          struct actorrt_value **tuples);

// For a taker that cannot use what it took, as when converting it fails: returns a tuple, or the list
// from `actorrt_space_get_all`, to its old place, even if the space is now full or closed. It must be
// the very value that this space gave, and can go back only once: otherwise ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_space_give_back(struct actorrt_space *space,
                                            struct actorrt_value *taken);

// Like `actorrt_space_get`, but it takes nothing.
enum actorrt_status actorrt_space_query(struct actorrt_space *space,
                                        const struct actorrt_field *fields,
                                        size_t count,
                                        int64_t timeout_ns,
                                        struct actorrt_value **tuple);

// Like `actorrt_space_getp`, but it takes nothing.
enum actorrt_status actorrt_space_queryp(struct actorrt_space *space,
                                         const struct actorrt_field *fields,
                                         size_t count,
                                         struct actorrt_value **tuple);

// Like `actorrt_space_get_async`, but it takes nothing.
enum actorrt_status actorrt_space_query_async(struct actorrt_space *space,
                                              const struct actorrt_field *fields,
                                              size_t count,
                                              int64_t timeout_ns,
                                              struct actorrt_future **future);

// Like `actorrt_space_get_all`, but it takes nothing.
enum actorrt_status actorrt_space_query_all(struct actorrt_space *space,
                                            const struct actorrt_field *fields,
                                            size_t count,
                                            struct actorrt_value **tuples);

// How many tuples it holds.
enum actorrt_status actorrt_space_size(struct actorrt_space *space, size_t *size);

// Fails every put from now on, and every wait, with ACTORRT_CLOSED. What it holds can still be
// found and taken.
enum actorrt_status actorrt_space_close(struct actorrt_space *space);

// Gives `space` a name for the whole process, in place of any space that had it. The name keeps it
// alive, closed or not. The names of actors are apart from these.
enum actorrt_status actorrt_space_register(const char *name, struct actorrt_space *space);

// The space that has the name, or ACTORRT_NOT_FOUND.
enum actorrt_status actorrt_space_lookup(const char *name, struct actorrt_space **space);

// Frees the name, or is ACTORRT_NOT_FOUND.
enum actorrt_status actorrt_space_unregister(const char *name);

// The calling thread's loop, which is made on first use and closed when the thread ends. It starts
// no thread. A scheduler's worker has none, unless it is a dedicated thread.
enum actorrt_status actorrt_loop_current(struct actorrt_loop **event_loop);

// A loop whose callbacks are messages of `actor`, and which any thread may use. Nobody has to run it:
// its events come from the loop that the actor lives on, or else from a thread of the library's.
// What is made from it ends when the actor does, and only a stream or a timer keeps that alive.
// Input is read in the actor's turn, so reads pause while the actor is behind.
enum actorrt_status actorrt_loop_of_actor(struct actorrt_actor *actor,
                                          struct actorrt_loop **event_loop);

// Runs until it is stopped, or nothing is left: no call, timer, watcher or open socket, and no call
// of its actors that is queued, delayed or suspended. No way of running may be used from a callback.
enum actorrt_status actorrt_loop_run(struct actorrt_loop *event_loop);

// Runs until it is stopped, even with nothing to do.
enum actorrt_status actorrt_loop_run_forever(struct actorrt_loop *event_loop);

// Waits up to `timeout_ns` for events, unless nothing is left, and runs those that have come. With 0
// it only polls. `*callbacks`, which may be NULL, is how many ran; actors' turns count as one.
enum actorrt_status actorrt_loop_run_once(struct actorrt_loop *event_loop,
                                          int64_t timeout_ns,
                                          size_t *callbacks);

// Runs until it is stopped, or `condition(data)` is false. That is asked before each iteration, and
// at least every 10 ms.
enum actorrt_status actorrt_loop_run_while(struct actorrt_loop *event_loop,
                                           bool (*condition)(void *data),
                                           void *data);

// Ends the current run after its iteration or, if there is none, the next run. Any thread may call
// it, and what another thread has posted before still runs.
enum actorrt_status actorrt_loop_stop(struct actorrt_loop *event_loop);

// Does what the end of its thread would: ends its watchers and sockets with no further event, drops
// its calls, and stops its actors, which finish on the shared scheduler. Using it is ACTORRT_CLOSED
// from then on, and `actorrt_loop_current` makes a new one.
enum actorrt_status actorrt_loop_close(struct actorrt_loop *event_loop);

// The executor of the actors that are to live on the loop's thread. Any thread may call it.
enum actorrt_status actorrt_loop_executor(struct actorrt_loop *event_loop,
                                          struct actorrt_executor **executor);

// For another loop that is to drive this one: a descriptor that is readable whenever
// `actorrt_loop_run_once` has something to do, a timer's call included. It is borrowed, and lives as
// long as the handle. Any thread may call it.
enum actorrt_status actorrt_loop_descriptor(struct actorrt_loop *event_loop,
                                            int *descriptor);

// How long it is until its next deadline: 0 if a call is waiting, ACTORRT_FOREVER if it has none.
enum actorrt_status actorrt_loop_next_timeout(struct actorrt_loop *event_loop, int64_t *timeout_ns);

// Has the loop call `run(data, actor_context)` soon, and then `drop(data)`. The context is NULL on a
// thread's loop. Calls run in the order of posting. Any thread may post.
enum actorrt_status actorrt_loop_post(struct actorrt_loop *event_loop,
                                      actorrt_run run,
                                      void *data,
                                      actorrt_callback drop);

// Reserves a call to build in place, as `actorrt_actor_reserve` does a message. Post it with
// `actorrt_message_commit`, or make it a timer's with `actorrt_message_commit_after` or `_every`.
enum actorrt_status actorrt_loop_reserve(struct actorrt_loop *event_loop,
                                         const struct actorrt_message_type *call_type,
                                         struct actorrt_message **message,
                                         void **data);

// Like `actorrt_loop_post`, but after `delay_ns`, and never earlier. `timer` may be NULL. Any thread
// may cancel it.
enum actorrt_status actorrt_loop_call_later(struct actorrt_loop *event_loop,
                                            int64_t delay_ns,
                                            actorrt_run run,
                                            void *data,
                                            actorrt_callback drop,
                                            struct actorrt_timer **timer);

// Like `actorrt_loop_call_later`, but every `period_ns`, which must be above zero, until it is
// cancelled. Beats that pass while a call is waiting or running are skipped.
enum actorrt_status actorrt_loop_call_every(struct actorrt_loop *event_loop,
                                            int64_t period_ns,
                                            actorrt_run run,
                                            void *data,
                                            actorrt_callback drop,
                                            struct actorrt_timer **timer);

// Gives ACTORRT_EVENT_READY in each iteration in which `descriptor` has any of `readiness`. Another
// callback may have used that up, so the descriptor should be non-blocking. It stays the caller's, who
// stops the watcher before closing it. Several watchers may share it.
enum actorrt_status actorrt_loop_watch_fd(struct actorrt_loop *event_loop,
                                          int descriptor,
                                          uint32_t readiness,
                                          actorrt_event_handler handler,
                                          void *data,
                                          actorrt_callback drop,
                                          struct actorrt_watcher **watcher);

// Gives ACTORRT_EVENT_SIGNAL to every watcher of the signal, on every loop. The process's own action
// is set aside until the last of them ends, and is in force in the child of a fork. An action
// that is set later displaces the watchers, until another is made. Some thread must leave the signal
// unblocked. SIGKILL, SIGSTOP and the signals of a crash are refused.
enum actorrt_status actorrt_loop_watch_signal(struct actorrt_loop *event_loop,
                                              int signal,
                                              actorrt_event_handler handler,
                                              void *data,
                                              actorrt_callback drop,
                                              struct actorrt_watcher **watcher);

// Gives ACTORRT_EVENT_PATH for whichever file has the name `path` and, if that is a directory, for
// its entries. It need not exist yet, but its directory must.
enum actorrt_status actorrt_loop_watch_path(struct actorrt_loop *event_loop,
                                            const char *path,
                                            actorrt_event_handler handler,
                                            void *data,
                                            actorrt_callback drop,
                                            struct actorrt_watcher **watcher);

// Gives ACTORRT_EVENT_APPENDED for what is added to the file at `path` and, if `from_start`, for what
// it has now. One that is truncated, replaced or made later is read from its start.
enum actorrt_status actorrt_loop_follow_file(struct actorrt_loop *event_loop,
                                             const char *path,
                                             bool from_start,
                                             actorrt_event_handler handler,
                                             void *data,
                                             actorrt_callback drop,
                                             struct actorrt_watcher **watcher);

// Drops its handler. No event starts afterwards, even one that is already due. It may be called again.
enum actorrt_status actorrt_watcher_stop(struct actorrt_watcher *watcher);

// Gives ACTORRT_EVENT_INACTIVE, once, when `timeout_ns` has passed without a reset.
enum actorrt_status actorrt_loop_watch_inactivity(struct actorrt_loop *event_loop,
                                                  int64_t timeout_ns,
                                                  actorrt_event_handler handler,
                                                  void *data,
                                                  actorrt_callback drop,
                                                  struct actorrt_inactivity **inactivity);

// Counts from now, also if it has run out. This only reads the clock and notes the time.
enum actorrt_status actorrt_inactivity_reset(struct actorrt_inactivity *inactivity);

// Counts to `timeout_ns` from now. ACTORRT_FOREVER turns it off.
enum actorrt_status actorrt_inactivity_set(struct actorrt_inactivity *inactivity,
                                           int64_t timeout_ns);

// Like `actorrt_watcher_stop`.
enum actorrt_status actorrt_inactivity_stop(struct actorrt_inactivity *inactivity);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_tls_options_init(struct actorrt_tls_options *options, size_t size);

// Makes a server's settings, which need `chain` and `key`. A file that cannot be read is
// ACTORRT_NOT_FOUND or ACTORRT_ACCESS_DENIED. Unusable contents are ACTORRT_INVALID_ARGUMENT, and so
// is any call of a library that was built without TLS.
enum actorrt_status actorrt_tls_server(const struct actorrt_tls_options *options,
                                       struct actorrt_tls **tls);

// Makes a client's settings, which verify the server's certificate and name. It fails as
// `actorrt_tls_server` does, and with ACTORRT_NOT_FOUND if it needs the system's roots and finds none.
enum actorrt_status actorrt_tls_client(const struct actorrt_tls_options *options,
                                       struct actorrt_tls **tls);

// The peer's verified certificate, in DER. Like the three functions below, it lends what lasts as long
// as the stream's handle, and gives NULL if there is none, as before the TLS handshake has succeeded.
enum actorrt_status actorrt_stream_peer_certificate(struct actorrt_stream *stream,
                                                    const uint8_t **der,
                                                    size_t *size);

// The common name of that certificate's subject.
enum actorrt_status actorrt_stream_peer_common_name(struct actorrt_stream *stream,
                                                    const char **name);

// One of that certificate's alternative names, counted from 0: a DNS name, an IP address, an e-mail
// address or a URI. NULL after the last.
enum actorrt_status actorrt_stream_peer_name(struct actorrt_stream *stream,
                                             size_t index,
                                             const char **name);

// The application protocol that the handshake has agreed on.
enum actorrt_status actorrt_stream_alpn(struct actorrt_stream *stream, const char **protocol);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_stream_options_init(struct actorrt_stream_options *options,
                                                size_t size);

// Begins a TCP connection to a name, which is looked up on another thread, or to a numeric address.
// The stream takes writes at once. It gives ACTORRT_EVENT_CONNECTED, or else disconnects.
enum actorrt_status actorrt_loop_connect(struct actorrt_loop *event_loop,
                                         const char *host,
                                         uint16_t port,
                                         const struct actorrt_stream_options *options,
                                         struct actorrt_stream **stream);

// Like `actorrt_loop_connect`, to a Unix socket.
enum actorrt_status actorrt_loop_connect_unix(struct actorrt_loop *event_loop,
                                              const char *path,
                                              const struct actorrt_stream_options *options,
                                              struct actorrt_stream **stream);

// Like `actorrt_loop_connect`, to an abstract Unix socket. Its `name` is 1 to 107 bytes of any value,
// without the NUL that the system puts before them.
enum actorrt_status actorrt_loop_connect_abstract(struct actorrt_loop *event_loop,
                                                  const void *name,
                                                  size_t size,
                                                  const struct actorrt_stream_options *options,
                                                  struct actorrt_stream **stream);

// Makes a stream of a pipe, a connected socket, a terminal or a file. If this succeeds, the stream
// owns `descriptor`, which no child inherits unless it is 0, 1 or 2. Its duplicates keep their mode.
enum actorrt_status actorrt_loop_adopt(struct actorrt_loop *event_loop,
                                       int descriptor,
                                       const struct actorrt_stream_options *options,
                                       struct actorrt_stream **stream);

// Sets the handler of one `kind` of event, from ACTORRT_EVENT_CONNECTED to ACTORRT_EVENT_DISCONNECTED.
// A NULL `handler` removes it. The old handler's data is dropped as soon as no call of it runs.
// Frames, the connect and the disconnect wait for their handler. A failure that no handler hears is
// logged, and so is input that has waited a second for one.
enum actorrt_status actorrt_stream_set_handler(struct actorrt_stream *stream,
                                               enum actorrt_event_kind kind,
                                               actorrt_event_handler handler,
                                               void *data,
                                               actorrt_callback drop);

// Has a frame be whatever has arrived, which is the default. Like the other framings, it applies from
// the next frame on, so a frame's handler may choose it.
enum actorrt_status actorrt_stream_frame_raw(struct actorrt_stream *stream);

// Has each frame be followed by these 1 to 256 bytes.
enum actorrt_status actorrt_stream_frame_by_delimiter(struct actorrt_stream *stream,
                                                      const void *delimiter,
                                                      size_t size);

// Has each frame follow its size, which takes `width` bytes, from 1 to 8, and does not count them.
enum actorrt_status actorrt_stream_frame_by_length(struct actorrt_stream *stream,
                                                   size_t width,
                                                   bool little_endian);

// Has `measure` give the size of the frame that `bytes` begin with, which may be more than there are:
// 0 if it cannot tell yet, and a negative number to refuse them. It runs where the handlers do.
enum actorrt_status actorrt_stream_frame_by_function(struct actorrt_stream *stream,
                                                     int64_t (*measure)(void *data,
                                                                        const char *bytes,
                                                                        size_t size),
                                                     void *data,
                                                     actorrt_callback drop);

// From now on its events are messages of `actor`, as if it came from `actorrt_loop_of_actor`. The loop
// that it did come from must still be run. Any thread may call it.
enum actorrt_status actorrt_stream_deliver_to(struct actorrt_stream *stream,
                                              struct actorrt_actor *actor);

// Sends what the system takes now, and buffers the rest. It never blocks, and takes all the bytes or
// none: ACTORRT_FULL past `max_output`, ACTORRT_CONNECTION_FAILED if it finds the connection lost,
// and ACTORRT_CLOSED after that or a close. The stream's first refusal of each status is logged.
enum actorrt_status actorrt_stream_write(struct actorrt_stream *stream,
                                         const void *bytes,
                                         size_t size);

// Like `actorrt_stream_write`, with the framing's delimiter or prefix. A frame that contains its
// delimiter, or is too long for its prefix, is ACTORRT_INVALID_ARGUMENT.
enum actorrt_status actorrt_stream_write_frame(struct actorrt_stream *stream,
                                               const void *bytes,
                                               size_t size);

// Like `actorrt_stream_write`, but a refusal is not logged.
enum actorrt_status actorrt_stream_try_write(struct actorrt_stream *stream,
                                             const void *bytes,
                                             size_t size);

// Like `actorrt_stream_write_frame`, but a refusal is not logged.
enum actorrt_status actorrt_stream_try_write_frame(struct actorrt_stream *stream,
                                                   const void *bytes,
                                                   size_t size);

// How many bytes wait to be sent.
enum actorrt_status actorrt_stream_unsent(struct actorrt_stream *stream, size_t *size);

// While reads are paused it delivers no frame and reads nothing, which holds the peer back.
enum actorrt_status actorrt_stream_set_paused(struct actorrt_stream *stream, bool paused);

// A half-close: tells the peer, after what is unsent, that no more will come. It goes on reading.
enum actorrt_status actorrt_stream_close_write(struct actorrt_stream *stream);

// Delivers no more frames, sends what is unsent, and then disconnects. It may be called again.
enum actorrt_status actorrt_stream_close(struct actorrt_stream *stream);

// Delivers no more frames, but takes writes until no handler is suspended, or for
// `close_timeout_ns` at most. Then it closes.
enum actorrt_status actorrt_stream_close_after_handlers(struct actorrt_stream *stream);

// Disconnects at once, and drops what has not reached the peer. A TCP peer sees a reset. The system has
// none for a Unix socket, a pipe or a terminal, whose peer sees an ordinary end.
enum actorrt_status actorrt_stream_abort(struct actorrt_stream *stream);

// The address of this end, or of the peer. It is known after the disconnect too. While it connects,
// they are those of the latest attempt, and before the first the peer's host is the name being looked up.
enum actorrt_status actorrt_stream_address(struct actorrt_stream *stream,
                                           bool of_peer,
                                           struct actorrt_address *address);

// Gives ACTORRT_EVENT_ACCEPTED for each TCP connection, whose stream has `options`. `host` is a
// numeric IPv4 or IPv6 address, or "localhost". With a `port` of 0 the system chooses.
enum actorrt_status actorrt_loop_listen(struct actorrt_loop *event_loop,
                                        const char *host,
                                        uint16_t port,
                                        const struct actorrt_stream_options *options,
                                        actorrt_event_handler handler,
                                        void *data,
                                        actorrt_callback drop,
                                        struct actorrt_listener **listener);

// Like `actorrt_loop_listen`, on a Unix socket. Its file replaces one that a dead
// socket has left, and no other, and is removed at the close.
enum actorrt_status actorrt_loop_listen_unix(struct actorrt_loop *event_loop,
                                             const char *path,
                                             const struct actorrt_stream_options *options,
                                             actorrt_event_handler handler,
                                             void *data,
                                             actorrt_callback drop,
                                             struct actorrt_listener **listener);

// Like `actorrt_loop_listen`, on an abstract Unix socket, which has no file. `name` is as for
// `actorrt_loop_connect_abstract`.
enum actorrt_status actorrt_loop_listen_abstract(struct actorrt_loop *event_loop,
                                                 const void *name,
                                                 size_t size,
                                                 const struct actorrt_stream_options *options,
                                                 actorrt_event_handler handler,
                                                 void *data,
                                                 actorrt_callback drop,
                                                 struct actorrt_listener **listener);

// Where it listens. Any thread may call it.
enum actorrt_status actorrt_listener_address(struct actorrt_listener *listener,
                                             struct actorrt_address *address);

// Accepts no more. Its streams go on.
enum actorrt_status actorrt_listener_close(struct actorrt_listener *listener);

// Gives ACTORRT_EVENT_DATAGRAM for each that arrives. The address is as for `actorrt_loop_listen`.
enum actorrt_status actorrt_loop_bind_udp(struct actorrt_loop *event_loop,
                                          const char *host,
                                          uint16_t port,
                                          actorrt_event_handler handler,
                                          void *data,
                                          actorrt_callback drop,
                                          struct actorrt_udp **udp);

// Like `actorrt_loop_bind_udp`, with `bind_flags`: ACTORRT_REUSE_PORT, or 0.
enum actorrt_status actorrt_loop_bind_udp_with(struct actorrt_loop *event_loop,
                                               const char *host,
                                               uint16_t port,
                                               uint64_t bind_flags,
                                               actorrt_event_handler handler,
                                               void *data,
                                               actorrt_callback drop,
                                               struct actorrt_udp **udp);

// Sends one datagram to a numeric address or "localhost". It never blocks: ACTORRT_FULL if the system
// has no room. The socket's first refusal of each status is logged.
enum actorrt_status actorrt_udp_send(struct actorrt_udp *udp,
                                     const char *host,
                                     uint16_t port,
                                     const void *bytes,
                                     size_t size);

// Like `actorrt_udp_send`, but a refusal is not logged.
enum actorrt_status actorrt_udp_try_send(struct actorrt_udp *udp,
                                         const char *host,
                                         uint16_t port,
                                         const void *bytes,
                                         size_t size);

// Where it is bound. Any thread may call it.
enum actorrt_status actorrt_udp_address(struct actorrt_udp *udp, struct actorrt_address *address);

// Like `actorrt_watcher_stop`. Sending is ACTORRT_CLOSED from then on.
enum actorrt_status actorrt_udp_close(struct actorrt_udp *udp);

// Fills in the defaults. `size` is `sizeof *options`.
enum actorrt_status actorrt_simulation_options_init(struct actorrt_simulation_options *options,
                                                    size_t size);

// Makes one, and puts the calling thread in it. An actor or a task cannot.
enum actorrt_status actorrt_simulation_create(const struct actorrt_simulation_options *options,
                                              struct actorrt_simulation **simulation);

// For an actor's options. Without one, an actor joins the latest simulation of its thread.
enum actorrt_status actorrt_simulation_executor(struct actorrt_simulation *simulation,
                                                struct actorrt_executor **executor);

// The executor of the simulation that the calling thread is in, or NULL. It is borrowed.
struct actorrt_executor *actorrt_simulation_current(void);

// Runs until only repeating timers are left. If calls are then still waiting, this is
// ACTORRT_DEADLOCK, the last error says who waits on what, and the simulation can go on.
enum actorrt_status actorrt_simulation_run(struct actorrt_simulation *simulation);

// Runs all that is due within `time_ns`, and moves the clock on by that.
enum actorrt_status actorrt_simulation_advance(struct actorrt_simulation *simulation,
                                               int64_t time_ns);

// Its seed, and how far its clock has come. Each output may be NULL.
enum actorrt_status actorrt_simulation_describe(struct actorrt_simulation *simulation,
                                                uint64_t *seed,
                                                int64_t *now_ns);

// Kills its actors, runs their stop hooks, and takes its thread out of it. It may be called again.
enum actorrt_status actorrt_simulation_close(struct actorrt_simulation *simulation);

// Calls `body` with a new simulation for each of `count` seeds, from that of `options` on, or only for
// the seed in the environment's ACTORRT_SEED. The body runs it, and returns NULL or a new error.
//
// `*failure` is NULL if all passed. Otherwise it tells of the first that did not, with the status and
// the original of the body's error, and `*seed` is that one's.
enum actorrt_status actorrt_simulation_explore(const struct actorrt_simulation_options *options,
                                               uint64_t count,
                                               struct actorrt_error *(*body)(void *data,
                                                                             struct actorrt_simulation *simulation),
                                               void *data,
                                               uint64_t *seed,
                                               struct actorrt_error **failure);

// The time by which the calling thread's timers and timeouts go: that of its simulation, from 0, or
// else the monotonic clock's.
int64_t actorrt_now(void);

// Does what ACTORRT_DEBUG=1 in the environment does, or undoes it: a call that fails logs the chain of
// messages that led to it, and a deadlock's error has those of its waits.
void actorrt_debug_set(bool enabled);

// Whether sends are being recorded, so that a binding should find out where they come from.
bool actorrt_site_is_wanted(void);

// Says where the calling thread's next send comes from, for one that takes no site. It is copied.
// `site` may be NULL.
void actorrt_site_announce(const struct actorrt_site *site);

// That of the running call. It is NULL unless sends are being recorded.
enum actorrt_status actorrt_cause_current(struct actorrt_cause **cause);

// Calls `callback(data)` now, as a later part of that message.
enum actorrt_status actorrt_cause_run(struct actorrt_cause *cause,
                                      actorrt_callback callback,
                                      void *data);

// Does what ACTORRT_TRACE=path in the environment does: keeps the latest `max_turns` turns, up to 10
// million or with 0 the default of 100,000. They are written to `path`, in the Chrome trace format, by
// `actorrt_trace_stop`, `actorrt_shutdown` or the exit.
enum actorrt_status actorrt_trace_start(const char *path,
                                        size_t max_turns);

// Writes the trace, if one is being recorded.
enum actorrt_status actorrt_trace_stop(void);

// A string with each named or busy actor's state, queue and waits, and the counters of the schedulers
// and pools. It needs no other thread.
enum actorrt_status actorrt_dump(enum actorrt_dump_format format,
                                 struct actorrt_value **text);

// Like `actorrt_dump`, for a binding that can see its calls' stacks. It calls `backtraces` on this
// thread for each busy actor, with no lock held.
enum actorrt_status actorrt_dump_with_backtraces(enum actorrt_dump_format format,
                                                 actorrt_backtraces backtraces,
                                                 void *context,
                                                 actorrt_callback drop,
                                                 struct actorrt_value **text);

// Writes the dump to stderr. It is for a debugger, and leaves out what a stopped thread has locked.
void actorrt_dump_print(void);

// A string with the counters of the actors, the schedulers, the pools and the named spaces, in version
// 0.0.4 of Prometheus' text format.
enum actorrt_status actorrt_metrics(struct actorrt_value **text);

// Gives the number of the class `name`, for an actor's `class_id`. It stays the same for the life
// of the process and its forks. Past 500 classes it is 0, which is that of the actors that have none.
enum actorrt_status actorrt_metrics_class(const char *name,
                                          uint32_t *class_id);

// A turn that runs for longer than this, the library's own waits aside, logs a warning. It is 10 s at
// first, and ACTORRT_FOREVER turns it off.
void actorrt_long_turn_set_limit(int64_t limit_ns);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ACTORRT_H */
