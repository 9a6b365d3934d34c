#include "agent/upload/uploader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/upload/upload_outcome.h"
#include "base/clock.h"
#include "base/log.h"

/* A round waits so long for its answers. What is then overdue goes on beside the next rounds. */
#define ROUND_PATIENCE (5 * NS_PER_SECOND)

enum {
    MOST_UNDER_WAY = 4 * MAX_ROUND_REQUESTS,
    BYTES_PER_SECOND = 3 << 20 /* before compression; by default Pyroscope takes 4 MB */
};

static void log_refusals(const struct uploader *uploader, struct waiting_window *window)
{
    AUTO_FREE char *reason = TAKE(window->why_refused);
    if (reason)
        log_warning("%s refused %s%" PRIu64 " samples of %s for good: %s", uploader->receiver.name,
                    window->refused_in_part ? "some of " : "", window->refused_samples,
                    window->file.name, reason);
    window->refused_samples = window->refused_in_part = 0;
}

static void settle(struct uploader *uploader)
{
    struct upload_ledger *ledger = &uploader->ledger;
    vector_for_each(window, &ledger->windows)
        if (!window->spans.count || window->urgency == URGENCY_NONE)
            log_refusals(uploader, window);
    upload_ledger_sweep(ledger);
    upload_ledger_save(ledger);
    uploader->oldest_waiting =
        ledger->windows.count ? ledger->windows.items[0].file.number : ledger->first_unlisted;
}

static void note_deleted(struct uploader *uploader, uint64_t count)
{
    uploader->dropped += count;
    if (count)
        problem_report(&uploader->deleted,
                       error_new("%s: %" PRIu64 " windows were deleted before they could be sent",
                                 uploader->receiver.name, count));
}

struct error *uploader_prepare(struct uploader *uploader, const char *directory)
{
    struct upload_ledger *ledger = &uploader->ledger;
    uploader->directory = directory;
    uploader->max_request_size = MAX_REQUEST_SIZE;
    TRY(upload_ledger_open(ledger, directory, uploader->receiver.protocol->name));
    CLEANUP(vector_free) window_files listing = {0};
    TRY(window_folder_list(directory, &listing));
    /* If the windows were removed by hand, their numbers may have started again. */
    if (!listing.count || ledger->first_untouched > vector_last(&listing).last + 1)
        upload_ledger_reset(ledger);
    note_deleted(uploader, upload_ledger_take_listing(ledger, &listing));
    settle(uploader);
    return NULL;
}

void uploader_free(struct uploader *uploader)
{
    receiver_close(&uploader->receiver);
    upload_ledger_close(&uploader->ledger);
    vector_free(&uploader->series);
    vector_free(&uploader->under_way);
    upload_window_free(&uploader->window);
    free(uploader->last_warning);
}

static void list_windows(struct uploader *uploader)
{
    CLEANUP(vector_free) window_files listing = {0};
    struct error *error = window_folder_list(uploader->directory, &listing);
    if (error) {
        log_error_as_warning(error);
        return;
    }
    uploader->is_out_of_date = false;
    note_deleted(uploader, upload_ledger_take_listing(&uploader->ledger, &listing));
    settle(uploader);
}

/* A day's windows are too many to list each time that one ends. */
static void add_windows_up_to(struct uploader *uploader, const struct window_file *latest)
{
    struct upload_ledger *ledger = &uploader->ledger;
    if (!latest->number || latest->number < ledger->first_unlisted)
        return;
    if (latest->number == ledger->first_unlisted)
        upload_ledger_add(ledger, latest);
    else
        list_windows(uploader);
}

static bool has_expired(const struct uploader *uploader, const struct window_file *file)
{
    uint64_t max_age = uploader->receiver.protocol->max_age;
    return max_age && file->start + max_age < clock_now(CLOCK_REALTIME);
}

/* It may have been deleted, or merged. */
static bool is_gone(const struct uploader *uploader, const struct window_file *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", uploader->directory, file->name);
    return lstat(path, &(struct stat){0}) != 0 && errno == ENOENT;
}

/* Both ends overtake the oldest windows first. */
static void drop_lost_windows(struct uploader *uploader)
{
    const struct upload_ledger *ledger = &uploader->ledger;
    if (uploader->is_out_of_date ||
        (ledger->windows.count && is_gone(uploader, &ledger->windows.items[0].file)))
        list_windows(uploader);
    uint64_t expired = 0;
    vector_for_each(window, &ledger->windows) {
        if (!has_expired(uploader, &window->file))
            break;
        expired++;
        window->spans.count = 0;
    }
    uploader->dropped += expired;
    if (expired)
        problem_report(&uploader->expired,
                       error_new("%s: %" PRIu64 " windows were not sent, or not in full, since it "
                                 "takes none older than an hour",
                                 uploader->receiver.name, expired));
    if (expired)
        settle(uploader);
}

/* A window that will never be readable is dropped. It fails if a later try may do better. */
static struct error *open_window(struct uploader *uploader, struct waiting_window *waiting)
{
    struct upload_window *window = &uploader->window;
    if (window->profile && !strcmp(window->file.name, waiting->file.name))
        return NULL;
    upload_window_free(window);
    *window = (struct upload_window){uploader->receiver.protocol, waiting->file};
    AUTO(error) *error = upload_window_read(window, uploader->directory);
    if (error && (error->errnum == EMFILE || error->errnum == ENFILE || error->errnum == ENOMEM))
        return TAKE(error);
    /* If the directory cannot be listed either, that would never end. */
    if (error && !uploader->is_out_of_date && is_gone(uploader, &waiting->file)) {
        uploader->is_out_of_date = true;
        return NULL;
    }
    if (error) {
        log_warning("%s: a window was not sent: %s", uploader->receiver.name, error->message);
        uploader->dropped++;
    }
    waiting_window_trim(waiting, (uint32_t)window->order.count);
    return NULL;
}

/* The oldest of the most urgent, or NULL. */
static struct waiting_window *next_window(const struct uploader *uploader)
{
    struct waiting_window *next = NULL;
    vector_for_each(window, &uploader->ledger.windows)
        if (window->urgency > (next ? next->urgency : URGENCY_NONE))
            next = window;
    return next;
}

static struct error *fill_round(struct uploader *uploader, struct upload_round *round)
{
    struct waiting_window *waiting;
    while (round->requests.count < round->max_requests && (waiting = next_window(uploader)) &&
           !upload_signal_is_late(uploader->signal)) {
        TRY(open_window(uploader, waiting));
        if (!uploader->window.profile && waiting->spans.count)
            break;
        if (!upload_round_add(round, &uploader->window, &uploader->ledger, &uploader->series))
            break;
        waiting->urgency = URGENCY_NONE;
        upload_window_free(&uploader->window);
    }
    return NULL;
}

static void pause_for(struct uploader *uploader, uint64_t time)
{
    uploader->paused_until = MAX(uploader->paused_until, clock_now(CLOCK_MONOTONIC) + time);
}

/* False if there were none. */
static bool take_answers(struct uploader *uploader)
{
    CLEANUP(vector_free) upload_requests ended = {0};
    size_t kept = 0;
    vector_for_each(request, &uploader->under_way) {
        if ((*request)->exchange.post.has_ended)
            vector_push(&ended, *request);
        else
            uploader->under_way.items[kept++] = *request;
    }
    uploader->under_way.count = kept;
    if (!kept)
        uploader->awaits_answer = false;
    vector_for_each(request, &ended)
        receiver_judge(&uploader->receiver, &(*request)->exchange);
    if (ended.count)
        pause_for(uploader, upload_outcome_apply(uploader, &ended));
    vector_for_each(request, &ended)
        upload_request_free(*request);
    return ended.count;
}

static void send_round(struct uploader *uploader, const struct upload_round *round)
{
    upload_ledger_save(&uploader->ledger);
    receiver_refresh(&uploader->receiver);
    vector_for_each(request, &round->requests) {
        receiver_begin(&uploader->receiver, &(*request)->exchange, &(*request)->body);
        vector_push(&uploader->under_way, *request);
    }
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    uploader->paced_until = start + round->size * NS_PER_SECOND / BYTES_PER_SECOND;
    vector_for_each(request, &round->requests)
        while (!(*request)->exchange.post.has_ended &&
               clock_now(CLOCK_MONOTONIC) < start + ROUND_PATIENCE)
            receiver_advance(&uploader->receiver);
    take_answers(uploader);
}

static void run_round(struct uploader *uploader)
{
    CLEANUP(upload_round_free)
    struct upload_round round = {uploader->backoff ? 1 : MAX_ROUND_REQUESTS,
                                 uploader->max_request_size};
    vector_for_each(request, &uploader->under_way)
        upload_round_note_overdue(&round, *request);
    AUTO(error) *error = fill_round(uploader, &round);
    if (round.requests.count)
        send_round(uploader, &round);
    else if (error)
        pause_for(uploader, upload_outcome_back_off(uploader, error->message));
    settle(uploader);
}

static uint64_t next_round_time(const struct uploader *uploader)
{
    return MAX(uploader->paused_until, uploader->paced_until);
}

static bool may_run_round(struct uploader *uploader)
{
    return next_window(uploader) && clock_now(CLOCK_MONOTONIC) >= next_round_time(uploader) &&
           uploader->under_way.count + MAX_ROUND_REQUESTS <= MOST_UNDER_WAY &&
           !upload_signal_is_late(uploader->signal);
}

static void await_overdue(struct uploader *uploader)
{
    receiver_advance(&uploader->receiver);
    if (take_answers(uploader))
        settle(uploader);
}

/* False if the agent stops first. Its last seconds are not paced. */
static bool await_next_round(struct uploader *uploader)
{
    if (upload_signal_sleep_until(uploader->signal, next_round_time(uploader)))
        return true;
    uploader->paced_until = 0;
    return may_run_round(uploader);
}

void uploader_run(struct uploader *uploader)
{
    for (bool going_on = true; going_on;) {
        struct window_file latest = upload_signal_latest(uploader->signal);
        add_windows_up_to(uploader, &latest);
        drop_lost_windows(uploader);
        uint64_t due =
            series_wake(&uploader->series, clock_now(CLOCK_MONOTONIC), &uploader->ledger);
        if (may_run_round(uploader))
            run_round(uploader);
        else if (uploader->under_way.count)
            await_overdue(uploader);
        else if (next_window(uploader))
            going_on = await_next_round(uploader);
        else
            going_on = upload_signal_wait(uploader->signal, latest.number, due);
    }
    vector_for_each(window, &uploader->ledger.windows)
        log_refusals(uploader, window);
    if (uploader->ledger.windows.count)
        log_note("%s: what is left will be sent after the next start", uploader->receiver.name);
}
