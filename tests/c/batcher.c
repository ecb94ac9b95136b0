// Batchers, in C.
#include "support.h"

typedef struct {
    actorrt_batcher* batcher;
    /// Each item is a string. A batch ends with a semicolon.
    char text[64];
    int batches;
} collector;

static void collect(void* context, void* actor_context) {
    collector* self = context;
    actorrt_batch* batch = NULL;
    void* const* items = NULL;
    size_t count = 0;
    (void)actor_context;
    CHECK_OK(actorrt_batcher_pop(self->batcher, &batch));
    CHECK_OK(actorrt_batch_items(batch, &items, &count));
    for (size_t i = 0; i < count; ++i) {
        const size_t used = strlen(self->text);
        snprintf(self->text + used, sizeof self->text - used, "%s%s", (const char*)items[i],
                 i + 1 == count ? ";" : "");
    }
    actorrt_release(batch);
    bump(&self->batches);
}

static void attach(collector* self, actorrt_actor* actor, int64_t latency, size_t capacity,
                   size_t limit) {
    actorrt_batcher_options options;
    CHECK_OK(actorrt_batcher_options_init(&options, sizeof options));
    options.latency_ns = latency;
    options.capacity = capacity;
    options.limit = limit;
    CHECK_OK(actorrt_batcher_create(actor, &options, collect, self, NULL, &self->batcher));
}

static void push(collector* self, char* text) {
    CHECK_OK(actorrt_batcher_push(self->batcher, ACTORRT_DELIVER_WAIT, text, NULL));
}

static const actorrt_message_type short_text = {8, 1, NULL, NULL};

static actorrt_message* reserve(collector* self, const char* text) {
    actorrt_message* item = NULL;
    void* data = NULL;
    CHECK_OK(
        actorrt_batcher_reserve(self->batcher, ACTORRT_DELIVER_TRY, &short_text, &item, &data));
    snprintf(data, short_text.size, "%s", text);
    return item;
}

TEST(pushed_and_reserved_items_arrive_in_order) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    attach(&self, actor, HOUR, 3, 0);
    push(&self, "a");
    CHECK_OK(actorrt_message_commit(reserve(&self, "b")));
    push(&self, "c");
    finish(actor);
    CHECK_TEXT(self.text, "abc;");
    actorrt_release(self.batcher);
}

static void push_tick(void* self, void* actor_context) {
    (void)actor_context;
    push(self, "tick");
}

TEST(a_timer_on_one_actor_feeds_the_batcher_of_another) {
    actorrt_actor *source = spawn(0), *sink = spawn(0);
    collector self = {0};
    attach(&self, sink, MILLISECOND, 0, 0);
    CHECK_OK(actorrt_actor_enqueue_after(source, MILLISECOND, push_tick, &self, NULL, NULL));
    CHECK_EVENTUALLY(load(&self.batches) == 1);
    CHECK_TEXT(self.text, "tick;");
    finish(source);
    finish(sink);
    actorrt_release(self.batcher);
}

TEST(items_are_dropped_with_their_batch) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    int drops = 0;
    attach(&self, actor, HOUR, 0, 0);
    CHECK_OK(actorrt_batcher_push(self.batcher, ACTORRT_DELIVER_WAIT, &drops, bump));
    CHECK_OK(actorrt_batcher_push(self.batcher, ACTORRT_DELIVER_WAIT, NULL, NULL));

    actorrt_batch* batch = NULL;
    CHECK_OK(actorrt_batcher_pop(self.batcher, &batch));
    actorrt_release(self.batcher);
    actorrt_release(actor);
    void* const* items = NULL;
    size_t count = 0;
    CHECK_OK(actorrt_batch_items(batch, &items, &count));
    CHECK_EQ(count, 2);
    CHECK(items[0] == &drops && !items[1]);
    CHECK_EQ(drops, 0);
    actorrt_release(batch);
    CHECK_EQ(drops, 1);
}

TEST(a_reserved_item_counts_towards_the_limit_until_it_is_abandoned) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    int drops = 0;
    attach(&self, actor, 0, 0, 1);
    actorrt_message* item = reserve(&self, "lost");
    CHECK_STATUS(actorrt_batcher_push(self.batcher, ACTORRT_DELIVER_TRY, &drops, bump),
                 ACTORRT_FULL);
    CHECK_EQ(drops, 1);
    CHECK_OK(actorrt_message_abandon(item));
    CHECK_OK(actorrt_message_commit(reserve(&self, "kept")));
    finish(actor);
    CHECK_TEXT(self.text, "kept;");
    actorrt_release(self.batcher);
}

TEST(an_item_cannot_be_timed_and_stays_the_callers) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    attach(&self, actor, 0, 0, 0);
    actorrt_message* item = reserve(&self, "item");
    CHECK_STATUS(actorrt_message_commit_after(item, 1, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_message_commit_every(item, 1, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_message_commit(item));
    finish(actor);
    CHECK_TEXT(self.text, "item;");
    actorrt_release(self.batcher);
}

TEST(an_empty_batcher_does_not_keep_its_actor_alive) {
    int actor_drops = 0, context_drops = 0, item_drops = 0;
    actorrt_actor* actor = spawn_with(NULL, &actor_drops, bump);
    actorrt_batcher* batcher = NULL;
    CHECK_OK(actorrt_batcher_create(actor, NULL, must_not_run, &context_drops, bump, &batcher));
    actorrt_release(actor);
    CHECK_EQ(actor_drops, 1);

    CHECK_STATUS(actorrt_batcher_push(batcher, ACTORRT_DELIVER_TRY, &item_drops, bump),
                 ACTORRT_CLOSED);
    CHECK_STATUS(actorrt_batcher_push(batcher, ACTORRT_DELIVER_REPLY, &item_drops, bump),
                 ACTORRT_CLOSED);
    CHECK_EQ(item_drops, 2);
    CHECK_EQ(context_drops, 0);
    actorrt_release(batcher);
    CHECK_EQ(context_drops, 1);
}

TEST(an_item_that_waits_for_room_is_part_of_a_flush) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    actorrt_message* item = NULL;
    actorrt_future *sent = NULL, *flushed = NULL;
    void* data = NULL;
    bool ready = true;
    int gate = 0;
    attach(&self, actor, HOUR, 0, 1);
    hold(actor, &gate);
    CHECK_OK(
        actorrt_batcher_reserve(self.batcher, ACTORRT_DELIVER_QUEUE, &short_text, &item, &data));
    snprintf(data, short_text.size, "a");
    CHECK_OK(actorrt_message_commit_async(item, &sent));
    CHECK(sent == NULL);
    CHECK_OK(
        actorrt_batcher_reserve(self.batcher, ACTORRT_DELIVER_QUEUE, &short_text, &item, &data));
    snprintf(data, short_text.size, "b");
    CHECK_STATUS(actorrt_message_commit_async(item, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_message_commit_async(item, &sent));
    CHECK_OK(actorrt_batcher_flush(self.batcher, &flushed));
    CHECK_OK(actorrt_future_is_ready(sent, &ready));
    CHECK(!ready);
    bump(&gate);
    CHECK_OK(actorrt_future_wait(flushed, CHECK_PATIENCE));
    CHECK_OK(actorrt_future_is_ready(sent, &ready));
    CHECK(ready);
    CHECK_TEXT(self.text, "ab;");
    actorrt_release(sent);
    actorrt_release(flushed);
    actorrt_release(self.batcher);
    finish(actor);
}

TEST(pending_items_keep_a_released_batcher_until_they_are_flushed) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    attach(&self, actor, MILLISECOND, 0, 0);
    push(&self, "a");
    actorrt_release(self.batcher);
    actorrt_release(actor);
    CHECK_EVENTUALLY(load(&self.batches) == 1);
    CHECK_TEXT(self.text, "a;");
}

TEST(a_closed_batcher_takes_nothing_and_calls_nobody) {
    actorrt_actor* actor = spawn(0);
    collector self = {0};
    probe item = {0};
    attach(&self, actor, HOUR, 0, 0);
    CHECK_OK(actorrt_batcher_push(self.batcher, ACTORRT_DELIVER_TRY, &item, probe_drop));
    CHECK_OK(actorrt_batcher_close(self.batcher));
    CHECK_EQ(item.drops, 1);
    CHECK_STATUS(actorrt_batcher_push(self.batcher, ACTORRT_DELIVER_TRY, "a", NULL),
                 ACTORRT_CLOSED);
    CHECK_EQ(event_count(actor), 0);
    actorrt_release(self.batcher);
    finish(actor);
    CHECK_EQ(self.batches, 0);
}
