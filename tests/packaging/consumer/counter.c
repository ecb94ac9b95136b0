// Sums 1 to 100 in an actor.

#include <actorrt.h>

#include <stdio.h>
#include <stdlib.h>

static void check(actorrt_status status) {
    if (status != ACTORRT_OK) {
        fprintf(stderr, "%s\n", actorrt_last_error());
        exit(EXIT_FAILURE);
    }
}

static void add(void* amount, void* count) {
    *(int*)count += *(int*)amount;
}

int main(void) {
    int amounts[100];
    int count = 0;
    actorrt_actor* counter = NULL;
    check(actorrt_actor_create(NULL, &count, NULL, &counter));
    check(actorrt_actor_start(counter));
    for (int i = 0; i < 100; ++i) {
        amounts[i] = i + 1;
        check(actorrt_actor_enqueue(counter, ACTORRT_DELIVER_WAIT, add, &amounts[i], NULL));
    }
    check(actorrt_actor_wait_till_caught_up(counter));
    printf("count: %d\n", count);
    actorrt_release(counter);
    return EXIT_SUCCESS;
}
