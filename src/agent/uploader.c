#include "agent/uploader.h"

#include <errno.h>
#include <inttypes.h>

#include "agent/upload_window.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#define FIRST_BACKOFF (500 * NS_PER_MS)
#define LONGEST_BACKOFF (60 * NS_PER_SECOND)

/* What a receiver would not take of one window, which makes one line of the log. */
struct refusals {
    uint64_t samples;
    bool partial;
    char *first_reason;
};

struct error *uploader_prepare(struct uploader *uploader, const char *directory)
{
    uploader->directory = directory;
    uploader->max_size = uploader->receiver.protocol->max_size;
    TRY(position_file_open(&uploader->position_file, directory, uploader->receiver.protocol->name,
                           &uploader->position));
    /* If the windows were removed by hand, their numbers may have started again. */
    CLEANUP(vector_free) window_files windows = {0};
    TRY(window_folder_list(directory, &windows));
    if (!windows.count || uploader->position.window > vector_last(&windows).number + 1) {
        uploader->position = (struct upload_position){0};
        position_file_save(&uploader->position_file, &uploader->position);
    }
    return NULL;
}

void uploader_free(struct uploader *uploader)
{
    receiver_close(&uploader->receiver);
    position_file_close(&uploader->position_file);
    free(uploader->last_warning);
}

static void move_to_window(struct uploader *uploader, uint64_t number)
{
    uploader->position = (struct upload_position){number};
    position_file_save(&uploader->position_file, &uploader->position);
}

static bool has_expired(const struct uploader *uploader, const struct window_file *file)
{
    uint64_t max_age = uploader->receiver.protocol->max_age;
    return max_age && file->start + max_age < clock_now(CLOCK_REALTIME);
}

static void log_expired(struct uploader *uploader)
{
    if (uploader->expired)
        log_warning("%s: %" PRIu64 " windows were not sent, since it takes none older than an hour",
                    uploader->receiver.name, uploader->expired);
    uploader->expired = 0;
}

/* False if the agent stops meanwhile. */
static bool back_off(struct uploader *uploader, const char *reason, uint64_t at_least)
{
    if (upload_signal_is_late(uploader->signal))
        return false;
    if (!uploader->backoff)
        log_warning("%s: cannot upload, and will keep trying: %s", uploader->receiver.name, reason);
    uploader->backoff = MIN(MAX(2 * uploader->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    uploader->retries++;
    /* So that a fleet does not come back all at once. */
    uint64_t jitter = hash_number(clock_now(CLOCK_MONOTONIC)) % (uploader->backoff / 2);
    return upload_signal_sleep(uploader->signal, MAX(uploader->backoff - jitter, at_least));
}

static void note_answer(struct uploader *uploader, enum verdict verdict, uint64_t samples,
                        struct refusals *refusals)
{
    const char *reason = buffer_text(&uploader->receiver.reason);
    if (uploader->backoff)
        log_note("%s answers again", uploader->receiver.name);
    uploader->backoff = 0;
    if (verdict != VERDICT_ACCEPTED) {
        uploader->refused++;
        refusals->samples += samples;
        refusals->partial |= verdict == VERDICT_PARTLY_REFUSED;
        refusals->first_reason = refusals->first_reason ?: xstrdup(reason);
        return;
    }
    uploader->uploads++;
    if (*reason && !text_equal(reason, uploader->last_warning)) {
        log_warning("%s accepts uploads, but says: %s", uploader->receiver.name, reason);
        free(uploader->last_warning);
        uploader->last_warning = xstrdup(reason);
    }
}

/* One attempt, and the wait after it. False if the agent stops. */
static bool send_request(struct uploader *uploader, struct upload_window *window,
                         struct refusals *refusals)
{
    struct receiver *receiver = &uploader->receiver;
    if (upload_signal_is_late(uploader->signal))
        return false;
    CLEANUP(upload_request_free) struct upload_request request;
    upload_window_encode(window, &uploader->position, uploader->max_size, &request);
    enum verdict verdict = receiver_send(receiver, &request.part, &request.body);
    if (verdict == VERDICT_TRY_AGAIN) {
        if (!back_off(uploader, buffer_text(&receiver->reason), receiver->response.retry_after))
            return false;
        receiver_refresh(receiver);
    } else if (verdict == VERDICT_TOO_LARGE && request.part.entry_count > 1) {
        uploader->max_size = request.plain_size / 2;
        uploader->retries++;
    } else {
        /* If even one entry is too large, small requests are no cure. */
        if (verdict == VERDICT_TOO_LARGE)
            uploader->max_size = receiver->protocol->max_size;
        uploader->position.entries += request.part.entry_count;
        uploader->position.requests++;
        position_file_save(&uploader->position_file, &uploader->position);
        note_answer(uploader, verdict, request.samples, refusals);
    }
    return true;
}

static bool send_entries(struct uploader *uploader, struct upload_window *window)
{
    struct refusals refusals = {0};
    bool going_on = true;
    receiver_refresh(&uploader->receiver);
    while (going_on && uploader->position.entries < window->order.count &&
           !has_expired(uploader, &window->file))
        going_on = send_request(uploader, window, &refusals);
    if (refusals.first_reason)
        log_warning("%s refused %s%" PRIu64 " samples of %s for good: %s", uploader->receiver.name,
                    refusals.partial ? "some of " : "", refusals.samples, window->file.name,
                    refusals.first_reason);
    free(refusals.first_reason);
    return going_on;
}

static void expire_window(struct uploader *uploader)
{
    uploader->expired++;
    uploader->dropped++;
}

/* False if the agent stops before the window is done with. */
static bool send_window(struct uploader *uploader, const struct window_file *file)
{
    if (has_expired(uploader, file)) {
        expire_window(uploader);
        return true;
    }
    if (!uploader->backoff)
        log_expired(uploader);
    CLEANUP(upload_window_free) struct upload_window window = {uploader->receiver.protocol, *file};
    AUTO(error) *error = NULL;
    while ((error = upload_window_read(&window, uploader->directory)) &&
           (error->errnum == EMFILE || error->errnum == ENFILE || error->errnum == ENOMEM)) {
        if (!back_off(uploader, error->message, 0))
            return false;
        error_free(error);
    }
    if (error) {
        log_warning("%s: a window was not sent: %s", uploader->receiver.name, error->message);
        uploader->dropped++;
        return true;
    }
    if (!send_entries(uploader, &window))
        return false;
    if (uploader->position.entries < window.order.count)
        expire_window(uploader);
    return true;
}

static void skip_to_window(struct uploader *uploader, uint64_t number)
{
    uint64_t missed = uploader->position.window ? number - uploader->position.window : 0;
    if (missed)
        log_warning("%s: %" PRIu64 " windows were deleted before they could be sent",
                    uploader->receiver.name, missed);
    uploader->dropped += missed;
    if (uploader->position.window != number)
        move_to_window(uploader, number);
}

static bool send_in_turn(struct uploader *uploader, const struct window_file *file)
{
    if (upload_signal_is_late(uploader->signal))
        return false;
    skip_to_window(uploader, file->number);
    if (!send_window(uploader, file))
        return false;
    move_to_window(uploader, file->number + 1);
    return true;
}

/* A listing that has waited for a receiver is stale, so it starts afresh after each such wait. */
static bool catch_up(struct uploader *uploader)
{
    CLEANUP(vector_free) window_files windows = {0};
    for (bool stale = true; stale;) {
        struct error *error = window_folder_list(uploader->directory, &windows);
        if (error) {
            log_error_as_warning(error);
            return true;
        }
        uint64_t retries = uploader->retries;
        stale = false;
        for (size_t i = 0; i < windows.count && !stale; i++) {
            const struct window_file *file = &windows.items[i];
            if (file->open || file->number < uploader->position.window)
                continue;
            if (!send_in_turn(uploader, file))
                return false;
            stale = uploader->retries != retries;
        }
    }
    return true;
}

void uploader_run(struct uploader *uploader)
{
    struct window_file latest = {0};
    bool going_on = catch_up(uploader);
    while (going_on && upload_signal_wait(uploader->signal, &latest)) {
        /* A day's windows are too many to list each time that one ends. */
        if (latest.number == uploader->position.window)
            going_on = send_in_turn(uploader, &latest);
        else if (latest.number > uploader->position.window)
            going_on = catch_up(uploader);
    }
    log_expired(uploader);
    if (!going_on)
        log_note("%s: what is left will be sent after the next start", uploader->receiver.name);
}
