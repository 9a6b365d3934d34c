#include "agent/upload/upload_outcome.h"

#include <inttypes.h>

#include "agent/upload/backoff.h"
#include "base/log.h"
#include "base/text.h"

enum {
    /* A receiver that finds less too large is badly set up, which can be mended. */
    LOWEST_MEANT_LIMIT = 16 << 10,
    REGROWTH_PART = 16,
};

struct outcome {
    struct uploader *uploader;
    const struct upload_request *request;
    struct waiting_window *window;
    enum verdict verdict;
    const char *reason;
};

static void mark(const struct outcome *outcome, const struct upload_piece *piece,
                 enum span_state state)
{
    upload_ledger_mark(&outcome->uploader->ledger, outcome->window,
                       (struct entry_span){piece->span.first, piece->span.end, state});
}

static void note_acceptance(const struct outcome *outcome)
{
    struct uploader *uploader = outcome->uploader;
    uploader->uploads++;
    if (*outcome->reason && !text_equal(outcome->reason, uploader->last_warning)) {
        log_warning("%s accepts uploads, but says: %s", uploader->receiver.name, outcome->reason);
        free(uploader->last_warning);
        uploader->last_warning = xstrdup(outcome->reason);
    }
}

static void note_refusal(const struct outcome *outcome)
{
    struct waiting_window *window = outcome->window;
    outcome->uploader->refused++;
    vector_for_each(piece, &outcome->request->pieces)
        window->refused_samples += piece->samples;
    window->refused_in_part |= outcome->verdict == VERDICT_PARTLY_REFUSED;
    window->why_refused = window->why_refused ?: xstrdup(outcome->reason);
}

static void note_repeat(const struct outcome *outcome, const struct upload_piece *piece)
{
    outcome->uploader->repeated++;
    problem_report(&outcome->uploader->repeats,
                   error_new("%s: %" PRIu64 " samples of %s were sent again, as no answer had "
                             "told their fate; they count twice if it had taken them, and keeps "
                             "copies",
                             outcome->uploader->receiver.name, piece->samples,
                             outcome->window->file.name));
}

static void finish_request(const struct outcome *outcome)
{
    struct uploader *uploader = outcome->uploader;
    if (outcome->verdict == VERDICT_ACCEPTED)
        note_acceptance(outcome);
    else
        note_refusal(outcome);
    bool taken = outcome->verdict == VERDICT_ACCEPTED || outcome->verdict == VERDICT_PARTLY_REFUSED;
    vector_for_each(piece, &outcome->request->pieces) {
        if (taken && piece->span.state == SPAN_IN_DOUBT)
            note_repeat(outcome, piece);
        mark(outcome, piece, SPAN_DONE);
        series_note_answer(&uploader->series, piece->series, outcome->request->window,
                           &uploader->ledger);
    }
}

static void repeat_soon(const struct outcome *outcome)
{
    outcome->uploader->retries++;
    outcome->window->urgency = URGENCY_FIRST;
}

static void put_back(const struct outcome *outcome)
{
    vector_for_each(piece, &outcome->request->pieces)
        mark(outcome, piece, piece->span.state);
    repeat_soon(outcome);
}

static void rest_series(const struct outcome *outcome, uint64_t now, uint64_t least_rest)
{
    struct uploader *uploader = outcome->uploader;
    const struct upload_piece *piece = outcome->request->pieces.items;
    if (outcome->verdict != VERDICT_UNANSWERED && piece->span.state != SPAN_IN_DOUBT)
        mark(outcome, piece, SPAN_ALONE);
    series_note_failure(&uploader->series, piece->series, outcome->request->window, now,
                        least_rest);
    uploader->retries++;
    problem_report(&uploader->failing_series,
                   error_new("%s: cannot upload the samples of %s, and will keep trying: %s",
                             uploader->receiver.name, outcome->request->title, outcome->reason));
}

static void shrink_requests(const struct outcome *outcome, uint64_t now)
{
    const struct upload_request *request = outcome->request;
    const struct entry_span *first = &request->pieces.items[0].span;
    size_t *max_size = &outcome->uploader->max_request_size;
    /* If even one entry is too large, small requests are no cure. */
    if (request->pieces.count == 1 && first->end - first->first == 1) {
        *max_size = MAX_REQUEST_SIZE;
        if (request->size < LOWEST_MEANT_LIMIT)
            rest_series(outcome, now, 0);
        else
            finish_request(outcome);
        return;
    }
    *max_size = MIN(*max_size, request->size / 2);
    vector_for_each(piece, &request->pieces)
        mark(outcome, piece, SPAN_WAITING);
    repeat_soon(outcome);
}

/* Returns how long all requests have to wait. */
static uint64_t apply(const struct outcome *outcome, uint64_t now, uint64_t retry_after)
{
    enum verdict verdict = outcome->verdict;
    if (verdict == VERDICT_ACCEPTED || verdict == VERDICT_PARTLY_REFUSED) {
        finish_request(outcome);
    } else if (verdict == VERDICT_TOO_LARGE) {
        shrink_requests(outcome, now);
    } else if (verdict == VERDICT_UNAVAILABLE) {
        put_back(outcome);
        return retry_after;
    } else if (outcome->request->pieces.count > 1) {
        repeat_soon(outcome); /* any of them may have been taken, so they stay in doubt */
        return MAX(retry_after, FIRST_BACKOFF);
    } else if (verdict == VERDICT_INVALID) {
        finish_request(outcome);
    } else {
        rest_series(outcome, now, retry_after);
        return verdict == VERDICT_LIMITED ? 0 : retry_after;
    }
    return 0;
}

uint64_t upload_outcome_back_off(struct uploader *uploader, const char *reason)
{
    problem_report(&uploader->outage, error_new("%s: cannot upload, and will keep trying: %s",
                                                uploader->receiver.name, reason));
    return backoff_next(&uploader->backoff, clock_now(CLOCK_MONOTONIC));
}

static void end_problem(struct problem *problem, const char *receiver)
{
    if (problem->quiet_until)
        log_note("%s answers again", receiver);
    *problem = (struct problem){0};
}

/* Puts its pieces in doubt, and returns their window; NULL if that was given up meanwhile. */
static struct waiting_window *take_back(struct upload_ledger *ledger,
                                        const struct upload_request *request)
{
    upload_ledger_revisit(ledger, request->oldest_passed);
    struct waiting_window *window = upload_ledger_find(ledger, request->window);
    if (!window || !window->spans.count)
        return NULL;
    vector_for_each(piece, &request->pieces)
        upload_ledger_mark(ledger, window,
                           (struct entry_span){piece->span.first, piece->span.end, SPAN_IN_DOUBT});
    return window;
}

uint64_t upload_outcome_apply(struct uploader *uploader, const upload_requests *ended)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), pause = 0;
    const char *why_unavailable = NULL;
    vector_for_each(request, ended) {
        struct push_exchange *exchange = &(*request)->exchange;
        const struct outcome outcome = {uploader, *request, take_back(&uploader->ledger, *request),
                                        exchange->verdict, buffer_text(&exchange->reason)};
        uint64_t wanted = outcome.window ? apply(&outcome, now, exchange->retry_after) : 0;
        pause = MAX(pause, wanted);
        if (outcome.verdict == VERDICT_UNAVAILABLE)
            why_unavailable = outcome.reason;
    }
    if (why_unavailable) {
        uint64_t wait = upload_outcome_back_off(uploader, why_unavailable);
        return MAX(pause, wait);
    }
    uploader->backoff = 0;
    /* A limit may have been raised since. */
    size_t *max_size = &uploader->max_request_size;
    if (ended->count)
        *max_size = MIN(*max_size + *max_size / REGROWTH_PART + 1, (size_t)MAX_REQUEST_SIZE);
    end_problem(&uploader->outage, uploader->receiver.name);
    if (!series_any_failing(&uploader->series))
        end_problem(&uploader->failing_series, uploader->receiver.name);
    return pause;
}
