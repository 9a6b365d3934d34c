/* Charges the drain's work to the containers that cause it, and says when one has had enough. */
#pragma once

#include "record/track/foresight.h"
#include "share/share.h"
#include "share/stopwatch.h"

/* Of the task records in one batch. Each holds its share. */
typedef VECTOR(struct backlog_debt {
    struct share *share;
    uint64_t size;
}) backlog_debts;

/* Once the batch has been applied. */
void backlog_debts_settle(backlog_debts *debts);

/* Set the first three fields, and leave the rest zero. */
struct drain_costs {
    struct shares *shares;
    struct source_reader *reader;
    struct foresight foresight;

    struct share *payer; /* for the record in hand, or NULL if it is free */
    backlog_debts debts;
    struct stopwatch watch;
    uint64_t pull_began, time_of_pull;
    uint64_t time_since_reading;
};

void drain_costs_begin_pull(struct drain_costs *costs);

/* Until the end, all is charged to `payer`, which may be NULL. */
void drain_costs_begin(struct drain_costs *costs, struct share *payer);
void drain_costs_end(struct drain_costs *costs);
void drain_costs_add_records(struct drain_costs *costs, size_t size);

/* Whether the payer's tasks may be followed further, by what it has cost until now. */
bool drain_costs_allow_more(struct drain_costs *costs);
