#include "record/wait_tracker.h"
#include "support/check.h"

enum {
    OURS = 10,
    STRANGER = 20,
    CGROUP = 7,
};

struct fixture {
    struct wait_round round;
    struct wait_tracker tracker;
};

static uint64_t ms(uint64_t count)
{
    return count * NS_PER_MS;
}

/* At 100 ms. Its quotas are not known, so any long wait for the CPU is just runnable. */
static struct watched_thread *begin(struct fixture *fixture, enum thread_state state)
{
    *fixture = (struct fixture){.tracker.ledger.round = &fixture->round};
    struct thread_span span = {{OURS, OURS, 0, 0, CGROUP}, state, ms(100)};
    return wait_tracker_add(&fixture->tracker, &span);
}

/* At 200 ms. `expected` has milliseconds, by state. */
static void end(struct fixture *fixture, const uint64_t expected[THREAD_STATE_COUNT])
{
    wait_tracker_stop(&fixture->tracker, ms(200));
    wait_ledger_settle(&fixture->tracker.ledger, UINT64_MAX, ms(200));
    uint64_t times[THREAD_STATE_COUNT] = {0};
    vector_for_each(amount, &fixture->round.amounts)
        times[amount->key.state] += amount->length;
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
        assert_int_equal(times[state], ms(expected[state]));
    wait_tracker_free(&fixture->tracker);
    wait_round_free(&fixture->round);
}

#define TIMES(...) ((const uint64_t[THREAD_STATE_COUNT]){__VA_ARGS__})

static void a_sleep_ends_with_the_wake_up(UNUSED void **state)
{
    struct fixture fixture;
    begin(&fixture, THREAD_RUNNING);
    wait_tracker_wake(&fixture.tracker, OURS, 0, ms(105));
    wait_tracker_switch(&fixture.tracker, 0, ms(110), OURS, DEPARTURE_SLEEPS, STRANGER);
    wait_tracker_wake(&fixture.tracker, OURS, 1, ms(150));
    wait_tracker_switch(&fixture.tracker, 1, ms(170), 0, DEPARTURE_PREEMPTED, OURS);
    wait_tracker_switch(&fixture.tracker, 1, ms(190), OURS, DEPARTURE_DIED, 0);
    end(&fixture, TIMES([THREAD_RUNNING] = 30, [THREAD_BLOCKED] = 40, [THREAD_RUNNABLE] = 20));
}

static void the_scheduler_overrules_what_proc_said(UNUSED void **state)
{
    struct fixture fixture;
    begin(&fixture, THREAD_RUNNABLE)->presumed = true;
    wait_tracker_switch(&fixture.tracker, 0, ms(130), OURS, DEPARTURE_SLEEPS, 0);
    end(&fixture, TIMES([THREAD_RUNNING] = 30, [THREAD_BLOCKED] = 70));

    begin(&fixture, THREAD_RUNNABLE)->presumed = true;
    end(&fixture, TIMES([THREAD_UNKNOWN] = 100));
}

static void a_missed_arrival_costs_only_the_time_in_doubt(UNUSED void **state)
{
    struct fixture fixture;
    struct watched_thread *thread = begin(&fixture, THREAD_RUNNABLE);
    wait_tracker_switch(&fixture.tracker, 0, ms(160), 0, DEPARTURE_PREEMPTED, STRANGER);
    wait_tracker_saw_running(&fixture.tracker, thread, 0, ms(165));
    end(&fixture, TIMES([THREAD_RUNNABLE] = 60, [THREAD_UNKNOWN] = 5, [THREAD_RUNNING] = 35));
}

static void a_missed_departure_is_not_running_time(UNUSED void **state)
{
    struct fixture fixture;
    begin(&fixture, THREAD_RUNNING);
    wait_tracker_switch(&fixture.tracker, 0, ms(150), STRANGER, DEPARTURE_SLEEPS, 0);
    end(&fixture, TIMES([THREAD_UNKNOWN] = 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleep_ends_with_the_wake_up),
        cmocka_unit_test(the_scheduler_overrules_what_proc_said),
        cmocka_unit_test(a_missed_arrival_costs_only_the_time_in_doubt),
        cmocka_unit_test(a_missed_departure_is_not_running_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
