// actorrt's C API. Generated from ffi/src by `make header`: do not edit.
//
// These conventions hold for every function:
//
// - Handles are opaque and ref-counted. An output handle is a new reference, which the caller
//   passes to actorrt_release. Any handle may be used from any thread.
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
#define ACTORRT_ABI_VERSION 1

// As a timeout: never. As a delay: so long that it never ends.
#define ACTORRT_FOREVER INT64_MAX

// The `context_type` of the C++ API's actors. Numbers below 256 are reserved for this project.
#define ACTORRT_CONTEXT_CPP 1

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
    // Memory or a thread could not be had.
    ACTORRT_EXHAUSTED = 8,
    // The thread's interrupt poll ended the wait.
    ACTORRT_INTERRUPTED = 9,
    // The handle belongs to the process that this one was forked from.
    ACTORRT_INHERITED = 10,
    // A bug in this library.
    ACTORRT_INTERNAL = 11,
    // Reserved: a connection could not be made or was lost.
    ACTORRT_CONNECTION_FAILED = 12,
    // Reserved: access was denied.
    ACTORRT_ACCESS_DENIED = 13,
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

// How a message gets into a bounded mailbox. An actor's sends to itself always get in at once.
typedef enum actorrt_delivery {
    // Wait for room. A refusal is also logged.
    ACTORRT_DELIVER_WAIT = 0,
    // Fail with ACTORRT_FULL instead of waiting.
    ACTORRT_DELIVER_TRY = 1,
    // For an answer or a timer: it needs no room, and an actor that is stopping still takes it.
    ACTORRT_DELIVER_REPLY = 2,
} actorrt_delivery;

// A context, and a mailbox whose messages run on it one at a time. It lives while it has a
// reference, or a queued or delayed call.
typedef struct actorrt_actor actorrt_actor;

// The items of one pop. They are dropped when it is destroyed.
typedef struct actorrt_batch actorrt_batch;

// Collects items for an actor to process together. It keeps the actor alive only while a call to
// its processor is pending. Items that are left when it is destroyed are logged and dropped.
typedef struct actorrt_batcher actorrt_batcher;

// Where an actor's messages run. Its threads end when it and all its actors are gone.
typedef struct actorrt_executor actorrt_executor;

// A message that is being built. It is not a handle: its one owner must commit or abandon it,
// and keep its receiver alive until then.
typedef struct actorrt_message actorrt_message;

// The means to cancel a delayed or repeating call. Releasing it cancels nothing.
typedef struct actorrt_timer actorrt_timer;

// Refers to a handle without keeping it alive.
typedef struct actorrt_weak actorrt_weak;

// Receives a log line: UTF-8, with no control characters, valid during the call. It may be called
// on several threads at once.
typedef void (*actorrt_log_handler)(void *context, enum actorrt_log_level level, const char *line);

// A callback that takes only its context, such as a drop function.
typedef void (*actorrt_callback)(void *context);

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
} actorrt_scheduler_options;

// The settings of an actor. All default to zero or NULL.
typedef struct actorrt_actor_options {
    // Set by the init function.
    size_t size;
    // Shown in logs. It is copied.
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

// Where a message comes from, for the log. Each field may be NULL or 0.
typedef struct actorrt_site {
    // The method that the message calls.
    const char *method;
    // The sender's source file.
    const char *file;
    // The line in that file.
    uint32_t line;
} actorrt_site;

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

// How many references `handle` has. A delayed call is one; a queued message is not.
enum actorrt_status actorrt_handle_reference_count(const void *handle, size_t *count);

// How many handles are alive in this process, for leak checks. It is exact while no thread is
// creating or destroying one.
size_t actorrt_live_handles(void);

// Makes a weak handle to any handle.
enum actorrt_status actorrt_weak_create(void *handle, struct actorrt_weak **weak);

// Gives a new reference to what `weak` refers to, or ACTORRT_CLOSED if that is gone.
enum actorrt_status actorrt_weak_upgrade(struct actorrt_weak *weak, void **strong);

// The ACTORRT_ABI_VERSION that the library was built with.
uint32_t actorrt_abi_version(void);

// Ends the runtime, for good. It refuses new work from outside the actors, drops the timers,
// flushes the batchers, and waits until the actors have nothing left to do. Then it stops them
// all and joins the threads.
//
// After `timeout_ns` it drops what is still queued and returns ACTORRT_TIMEOUT, with the names
// of the busy actors in the last error. From inside an actor it is ACTORRT_DEADLOCK.
enum actorrt_status actorrt_shutdown(int64_t timeout_ns);

// Has every blocking call on this thread call `poll(context)` each 50 ms. When that returns true,
// the call ends with ACTORRT_INTERRUPTED, having sent and taken nothing. NULL removes the poll.
// `context` is borrowed until then.
void actorrt_thread_set_interrupt_poll(bool (*poll)(void *context), void *context);

// Sends every log line to `handler`. NULL restores the default: warnings and errors to stderr.
// The previous handler's context is dropped when its last running call returns.
void actorrt_log_set_handler(actorrt_log_handler handler, void *context, actorrt_callback drop);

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

// Lets a new actor run its messages.
enum actorrt_status actorrt_actor_start(struct actorrt_actor *actor);

// Ends an actor whose construction failed. Its messages are dropped, no hook runs, and its context
// is dropped during this call. The caller still releases its reference.
//
// `remains` may be NULL. It is dropped with the last reference, for memory that others may still
// point to. The actor may have been started only if none of its messages can be running.
enum actorrt_status actorrt_actor_abandon(struct actorrt_actor *actor,
                                          void *remains,
                                          actorrt_callback drop);

// Gives up the caller's reference without destroying the actor: the next retain or send takes it
// over. It is for bindings whose objects start with a count of zero. Call it at most once.
enum actorrt_status actorrt_actor_float(struct actorrt_actor *actor);

// The actor whose message the calling thread is running, or NULL. It is borrowed, not retained.
struct actorrt_actor *actorrt_actor_current(void);

// The actor's context, if it was created with `context_type`.
enum actorrt_status actorrt_actor_context(struct actorrt_actor *actor,
                                          uint32_t context_type,
                                          void **context);

// The actor's name, or an empty string. It lives as long as the actor.
enum actorrt_status actorrt_actor_name(struct actorrt_actor *actor, const char **name);

// The exact number of calls that are queued, delayed or running. A repeating timer counts only
// while its call runs.
enum actorrt_status actorrt_actor_event_count(struct actorrt_actor *actor, size_t *count);

// Blocks until the messages that were queued before this call have run. It does not wait for
// timers. A wait for the calling actor itself is ACTORRT_DEADLOCK.
enum actorrt_status actorrt_actor_wait_till_caught_up(struct actorrt_actor *actor);

// Sends `actor` a message that calls `run(data, actor_context)`, and then `drop(data)`.
enum actorrt_status actorrt_actor_enqueue(struct actorrt_actor *actor,
                                          enum actorrt_delivery delivery,
                                          actorrt_run run,
                                          void *data,
                                          actorrt_callback drop);

// Reserves a message to `actor`, and its place in the mailbox. Build its data at `*data`, then
// commit or abandon it. This costs no allocation of the caller's, and a full mailbox is known
// before anything is moved. `site` may be NULL.
enum actorrt_status actorrt_actor_reserve(struct actorrt_actor *actor,
                                          enum actorrt_delivery delivery,
                                          const struct actorrt_message_type *message_type,
                                          const struct actorrt_site *site,
                                          struct actorrt_message **message,
                                          void **data);

// Sends a reserved message, or pushes a reserved item. If its receiver has stopped since the
// reserve, it is dropped instead. Either way the caller no longer owns it.
enum actorrt_status actorrt_message_commit(struct actorrt_message *message);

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

// Commits a message to an actor as `actorrt_actor_enqueue_after` would. Reserve it with
// ACTORRT_DELIVER_REPLY. An item for a batcher is refused, and stays the caller's.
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

// The batch's items, oldest first: each is the pointer that was pushed, or the data that was
// reserved. They and the array live as long as the batch.
enum actorrt_status actorrt_batch_items(struct actorrt_batch *batch,
                                        void *const **items,
                                        size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ACTORRT_H */
