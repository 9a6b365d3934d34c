#include "record/track/drain_costs.h"

#include "base/clock.h"
#include "foreign/file_server.h"

/* So often, the drain looks at what has arrived meanwhile. */
#define READING_INTERVAL (250 * NS_PER_US)
#define LATE_PULL (20 * NS_PER_MS)
#define LONG_PULL (200 * NS_PER_MS)
/* Far more than the start of a container takes. */
#define NOTABLE_TIME (40 * NS_PER_MS)

enum {
    MANY_ARRIVALS = 8192
};

void backlog_debts_settle(backlog_debts *debts)
{
    vector_for_each(debt, debts) {
        share_give_back(debt->share, RESOURCE_BACKLOG, debt->size);
        share_release(debt->share);
    }
    vector_free(debts);
}

void drain_costs_begin_pull(struct drain_costs *costs)
{
    costs->pull_began = clock_now(CLOCK_MONOTONIC_COARSE);
    costs->time_of_pull = 0;
}

static void read_ahead(struct drain_costs *costs, bool tasks_only)
{
    source_reader_read_ahead(costs->reader, tasks_only);
    if (costs->pull_began && clock_now(CLOCK_MONOTONIC_COARSE) > costs->pull_began + LATE_PULL)
        foresight_look(&costs->foresight, costs->reader);
}

static void empty_rings(void *costs)
{
    read_ahead(costs, false);
}

void drain_costs_begin(struct drain_costs *costs, struct share *payer)
{
    /* Before the recording has begun, there is more time. */
    file_server_begin_step(
        (struct server_patience){(payer ? 1 : 4) * USUAL_SERVER_PATIENCE, empty_rings, costs});
    costs->payer = share_hold(payer);
    if (payer)
        stopwatch_start(&costs->watch);
}

static void charge_time(struct drain_costs *costs)
{
    uint64_t time = stopwatch_read(&costs->watch);
    share_spend(costs->payer, RESOURCE_DRAIN_TIME, time);
    costs->time_of_pull += time;
    costs->time_since_reading += time;
    if (costs->time_since_reading > READING_INTERVAL) {
        costs->time_since_reading = 0;
        read_ahead(costs, true);
    }
}

void drain_costs_end(struct drain_costs *costs)
{
    if (costs->payer)
        charge_time(costs);
    share_release(TAKE(costs->payer));
    /* The recording begins on another thread, which must not read the rings afterwards. */
    file_server_begin_step((struct server_patience){USUAL_SERVER_PATIENCE});
}

void drain_costs_add_records(struct drain_costs *costs, size_t size)
{
    if (!costs->payer)
        return;
    if (!costs->debts.count || vector_last(&costs->debts).share != costs->payer)
        vector_push(&costs->debts, (struct backlog_debt){share_hold(costs->payer)});
    vector_last(&costs->debts).size += size;
    share_spend(costs->payer, RESOURCE_BACKLOG, size);
}

/* On a crowded machine the drain may get less time in all than one share allows. */
static bool takes_scarce_time(const struct drain_costs *costs)
{
    if (costs->watch.started < costs->pull_began + 2 * LONG_PULL)
        return false;
    uint64_t used = share_used(costs->payer, RESOURCE_DRAIN_TIME);
    uint64_t all = shares_used(costs->shares, RESOURCE_DRAIN_TIME);
    return used > NOTABLE_TIME && used < all && 3 * used > all;
}

bool drain_costs_allow_more(struct drain_costs *costs)
{
    if (!costs->payer)
        return true;
    charge_time(costs);
    stopwatch_start(&costs->watch);
    if (!share_allows(costs->payer, RESOURCE_BACKLOG, 1) ||
        !share_allows(costs->payer, RESOURCE_MAPPINGS, 1))
        return false;
    if (takes_scarce_time(costs)) {
        share_warn(costs->payer, RESOURCE_DRAIN_TIME);
        return false;
    }
    if (costs->reader->arrivals.count > MANY_ARRIVALS)
        return share_allows(costs->payer, RESOURCE_DRAIN_TIME, 1);
    /* Time that nobody else is waiting for is anyone's to use. */
    return costs->time_of_pull < LONG_PULL || !share_must_yield(costs->payer, RESOURCE_DRAIN_TIME);
}
