#include "agent/upload/upload_series.h"

#include "agent/upload/backoff.h"

enum {
    WINDOWS_REMEMBERED = 60
};

static size_t place_of(const series_records *records, uint64_t series)
{
    return COUNT_LEADING(i, records->count, records->items[i].series < series);
}

static struct series_record *record_of(series_records *records, uint64_t series)
{
    size_t at = place_of(records, series);
    if (at == records->count || records->items[at].series != series)
        vector_insert(records, at, (struct series_record){series});
    return &records->items[at];
}

static bool is_failing(const struct series_record *record)
{
    return record->standing == STANDING_ON_TRIAL || record->standing == STANDING_RESTING;
}

enum standing series_standing(const series_records *records, uint64_t series)
{
    size_t at = place_of(records, series);
    bool found = at < records->count && records->items[at].series == series;
    return found ? records->items[at].standing : STANDING_UNKNOWN;
}

bool series_any_failing(const series_records *records)
{
    vector_for_each(record, records)
        if (is_failing(record))
            return true;
    return false;
}

void series_note_waiting(series_records *records, uint64_t series, uint64_t window)
{
    struct series_record *record = record_of(records, series);
    record->oldest = MIN(record->oldest, window);
    record->newest = MAX(record->newest, window);
}

void series_note_failure(series_records *records, uint64_t series, uint64_t window, uint64_t now,
                         uint64_t least_rest)
{
    struct series_record *record = record_of(records, series);
    if (!is_failing(record))
        *record = (struct series_record){series, .oldest = window};
    if (record->standing != STANDING_RESTING)
        record->due = now + backoff_next(&record->backoff, now);
    record->due = MAX(record->due, now + least_rest);
    record->standing = STANDING_RESTING;
    series_note_waiting(records, series, window);
}

void series_note_answer(series_records *records, uint64_t series, uint64_t window,
                        struct upload_ledger *ledger)
{
    struct series_record *record = record_of(records, series);
    if (is_failing(record))
        upload_ledger_revisit(ledger, record->oldest);
    *record = (struct series_record){series, STANDING_GOOD, .newest = MAX(record->newest, window)};
}

/* False if there is no more to know of it. */
static bool wake(struct series_record *record, uint64_t now, struct upload_ledger *ledger)
{
    if (!is_failing(record))
        return record->newest + WINDOWS_REMEMBERED >= ledger->first_untouched;
    if (now < record->due)
        return true;
    struct waiting_window *newest = upload_ledger_find(ledger, record->newest);
    if (!newest)
        upload_ledger_revisit(ledger, record->oldest);
    else if (record->standing == STANDING_RESTING)
        newest->urgency = URGENCY_FIRST;
    record->standing = STANDING_ON_TRIAL;
    return newest;
}

uint64_t series_wake(series_records *records, uint64_t now, struct upload_ledger *ledger)
{
    uint64_t next = 0;
    size_t kept = 0;
    vector_for_each(record, records) {
        if (!wake(record, now, ledger))
            continue;
        if (record->standing == STANDING_RESTING)
            next = next ? MIN(next, record->due) : record->due;
        records->items[kept++] = *record;
    }
    records->count = kept;
    return next;
}
