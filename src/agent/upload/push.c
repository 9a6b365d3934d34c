#include "agent/upload/push.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "agent/upload/uploader.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define GRACE (2 * NS_PER_SECOND)
/* Without its answer a request has to be repeated. Kubernetes kills after 30 s. */
#define ANSWER_OVERTIME (13 * NS_PER_SECOND)
/* libcurl cannot break off the look-up of a name, so a thread may have to be left behind. */
#define LAST_WORDS NS_PER_SECOND

static const struct push_protocol *const protocols[] = {&pyroscope_protocol, &otlp_protocol};

struct pusher {
    struct upload_signal signal;
    char *directory;
    struct uploader uploaders[ARRAY_SIZE(protocols)];
    pthread_t threads[ARRAY_SIZE(protocols)];
    size_t count;
    size_t running;
    bool left_thread_behind;
};

/* If `text` starts with KIND=, it is moved past that. Otherwise the result is NULL. */
static const struct push_protocol *take_kind(const char **text)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        const char *rest = text_after_prefix(*text, protocols[i]->name);
        if (rest && *rest == '=') {
            *text = rest + 1;
            return protocols[i];
        }
    }
    return NULL;
}

/* The file that was given for this kind, or else for all. */
static const char *file_for(const text_vector *files, const struct push_protocol *protocol)
{
    const char *own = NULL;
    const char *common = NULL;
    vector_for_each(given, files) {
        const char *path = *given;
        const struct push_protocol *kind = take_kind(&path);
        own = kind == protocol ? path : own;
        common = kind ? common : path;
    }
    return own ?: common;
}

static const char *variable_for(const char *own, const char *common)
{
    return *(getenv(own) ?: "") ? own : *(getenv(common) ?: "") ? common : NULL;
}

static bool is_late(void *context, bool was_sent)
{
    struct uploader *uploader = context;
    uploader->awaits_answer = was_sent;
    return upload_signal_is_later_than(uploader->signal, was_sent ? ANSWER_OVERTIME : 0);
}

static struct error *add_receiver(struct pusher *pusher, const struct push_options *options,
                                  const char *url)
{
    const struct push_protocol *protocol = take_kind(&url);
    if (!protocol)
        return error_usage("--push takes pyroscope=URL or otlp=URL");
    for (size_t i = 0; i < pusher->count; i++)
        if (pusher->uploaders[i].receiver.protocol == protocol)
            return error_cure(error_usage("--push %s was given twice", protocol->name),
                              "There can be one receiver of each kind.");
    const char *ca_file = file_for(&options->ca_files, protocol);
    if (ca_file && access(ca_file, R_OK))
        return error_errno(errno, "--push-ca-file: cannot read %s", ca_file);

    struct uploader *uploader = &pusher->uploaders[pusher->count++];
    uploader->signal = &pusher->signal;
    uploader->receiver = (struct receiver){
        .protocol = protocol,
        .sources.token = {file_for(&options->token_files, protocol),
                          variable_for(protocol->token_variable, "CGPERF_PUSH_TOKEN")},
        .sources.headers = {file_for(&options->header_files, protocol),
                            variable_for(protocol->headers_variable, "CGPERF_PUSH_HEADERS")},
        .is_cancelled = is_late,
        .context = uploader,
    };
    return error_context(receiver_open(&uploader->receiver, url, ca_file), "--push %s",
                         protocol->name);
}

struct error *pusher_open(const struct push_options *options, struct pusher **pusher)
{
    *pusher = NULL;
    if (!options->receivers.count) {
        bool has_files =
            options->token_files.count || options->header_files.count || options->ca_files.count;
        return has_files ? error_usage("a --push-..-file option needs --push") : NULL;
    }
    *pusher = NEW(struct pusher);
    upload_signal_init(&(*pusher)->signal);
    struct error *error = NULL;
    for (size_t i = 0; i < options->receivers.count && !error; i++)
        error = add_receiver(*pusher, options, options->receivers.items[i]);
    if (error)
        pusher_close(TAKE(*pusher));
    return error;
}

static void *run_uploader(void *uploader)
{
    /* A receiver that hangs up raises SIGPIPE inside the TLS library. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    pthread_setname_np(pthread_self(), "cgperf-upload");
    uploader_run(uploader);
    return NULL;
}

struct error *pusher_start(struct pusher *pusher, const char *directory)
{
    pusher->directory = xstrdup(directory);
    for (; pusher->running < pusher->count; pusher->running++) {
        struct uploader *uploader = &pusher->uploaders[pusher->running];
        TRY(uploader_prepare(uploader, pusher->directory));
        int failure =
            pthread_create(&pusher->threads[pusher->running], NULL, run_uploader, uploader);
        if (failure)
            return error_errno(failure, "cannot start a thread for uploads");
    }
    return NULL;
}

void pusher_wake(struct pusher *pusher, const struct window_file *ended)
{
    upload_signal_window(&pusher->signal, ended);
}

struct push_counters pusher_counters(const struct pusher *pusher)
{
    struct push_counters counters = {0};
    for (size_t i = 0; i < pusher->count; i++) {
        counters.uploads += pusher->uploaders[i].uploads;
        counters.retries += pusher->uploaders[i].retries;
        counters.repeated += pusher->uploaders[i].repeated;
        counters.refused += pusher->uploaders[i].refused;
        counters.dropped += pusher->uploaders[i].dropped;
    }
    return counters;
}

uint64_t pusher_oldest_waiting(const struct pusher *pusher)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < pusher->count; i++) {
        uint64_t own = pusher->uploaders[i].oldest_waiting;
        oldest = MIN(oldest, own);
    }
    return oldest;
}

static bool join_by(pthread_t thread, uint64_t end)
{
    const struct timespec until = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until) == 0;
}

static bool await_uploader(const struct uploader *uploader, pthread_t thread, uint64_t end)
{
    if (join_by(thread, end))
        return true;
    if (!uploader->awaits_answer)
        return join_by(thread, clock_now(CLOCK_MONOTONIC) + LAST_WORDS);
    log_note("%s: waiting for its last answer", uploader->receiver.name);
    return join_by(thread, end + ANSWER_OVERTIME + LAST_WORDS);
}

void pusher_stop(struct pusher *pusher)
{
    upload_signal_stop(&pusher->signal, GRACE);
    uint64_t end = clock_now(CLOCK_MONOTONIC) + GRACE;
    while (pusher->running) {
        size_t last = --pusher->running;
        if (!await_uploader(&pusher->uploaders[last], pusher->threads[last], end))
            pusher->left_thread_behind = true;
    }
}

void pusher_close(struct pusher *pusher)
{
    pusher_stop(pusher);
    if (pusher->left_thread_behind)
        return;
    for (size_t i = 0; i < pusher->count; i++)
        uploader_free(&pusher->uploaders[i]);
    upload_signal_destroy(&pusher->signal);
    free(pusher->directory);
    free(pusher);
}
