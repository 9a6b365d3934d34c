#include "agent/upload/upload_ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

enum {
    MAX_FILE_SIZE = 64 << 20
};

static void add_span(struct waiting_window *window, uint64_t first, uint64_t end,
                     enum span_state state)
{
    if (first < end)
        vector_push(&window->spans, (struct entry_span){(uint32_t)first, (uint32_t)end, state});
}

static struct waiting_window *add_window(struct upload_ledger *ledger, struct window_file file)
{
    vector_push(&ledger->windows, (struct waiting_window){file, .urgency = URGENCY_FIRST});
    ledger->first_unlisted = file.last + 1;
    return &vector_last(&ledger->windows);
}

static const char *const form_words[WINDOW_FORM_COUNT] = {NULL, "packed-", "thinned-"};

/* A merged window has entries of its own, so it must not be taken for the first that it replaced.
 */
static bool parse_form(const char *word, struct window_file *file)
{
    for (enum window_form form = WINDOW_PACKED; form < WINDOW_FORM_COUNT; form++) {
        const char *digits = text_after_prefix(word, form_words[form]);
        uint64_t last;
        if (digits && text_to_u64(digits, &last) && last >= file->number && last < UINT64_MAX) {
            *file = (struct window_file){file->number, last, form};
            return true;
        }
    }
    return false;
}

static bool parse_span(const char *word, struct waiting_window *window)
{
    char *rest;
    uint64_t first = strtoull(word, &rest, 10);
    uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 10) : 0;
    uint64_t reached = window->spans.count ? vector_last(&window->spans).end : 0;
    if (first < reached || end <= first || end > UINT32_MAX || strlen(rest) != 1 ||
        (*rest != SPAN_WAITING && *rest != SPAN_ALONE && *rest != SPAN_IN_DOUBT))
        return false;
    add_span(window, first, end, (enum span_state)rest[0]);
    return true;
}

/* The first release wrote one line: a window, how many of its entries were sent, and more counts.
 */
static bool parse_first_release(struct upload_ledger *ledger, uint64_t number, uint64_t sent)
{
    if (sent) {
        struct waiting_window *window = add_window(ledger, (struct window_file){number, number});
        window->is_begun = true;
        add_span(window, sent, UINT32_MAX, SPAN_WAITING);
    }
    ledger->first_unlisted = ledger->first_untouched = number + (sent > 0);
    return true;
}

bool upload_ledger_parse(struct upload_ledger *ledger, char *text)
{
    for (const char *line; (line = text_next_line(&text));) {
        CLEANUP(arena_free) struct arena storage = {0};
        CLEANUP(vector_free) text_vector words = {0};
        text_split(line, ' ', &storage, &words);
        uint64_t number, sent;
        if (!words.count || !text_to_u64(words.items[0], &number) ||
            number < ledger->first_unlisted || number == UINT64_MAX)
            return false;
        /* What follows the last line is left from a longer file. */
        if (words.count == 1) {
            ledger->first_unlisted = ledger->first_untouched = number;
            return true;
        }
        if (text_to_u64(words.items[1], &sent))
            return parse_first_release(ledger, number, sent);
        struct window_file file = {number, number};
        size_t first_span = parse_form(words.items[1], &file) ? 2 : 1;
        struct waiting_window *window = add_window(ledger, file);
        window->is_begun = true;
        for (size_t i = first_span; i < words.count; i++)
            if (!parse_span(words.items[i], window))
                return false;
    }
    return !ledger->windows.count;
}

static int open_file(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

struct error *upload_ledger_open(struct upload_ledger *ledger, const char *directory,
                                 const char *kind)
{
    AUTO_FREE char *path = xasprintf("%s/cgperf.push-%s", directory, kind);
    int descriptor = open_file(path);
    if (descriptor < 0 && errno != ENOSPC && errno != EDQUOT)
        return error_errno(errno, "cannot open %s", path);
    *ledger = (struct upload_ledger){.path = TAKE(path), .descriptor = descriptor};

    CLEANUP(buffer_free) struct buffer text = {0};
    if (descriptor >= 0 && (read_fully(descriptor, MAX_FILE_SIZE, &text) ||
                            !upload_ledger_parse(ledger, buffer_text(&text)))) {
        log_warning("%s is damaged, so uploads start again from the oldest window", ledger->path);
        upload_ledger_reset(ledger);
    }
    /* The first release, which padded its numbers, counted OTLP's entries in another order. */
    if (text_equal(kind, "otlp") && *buffer_text(&text) == ' ' && ledger->windows.count &&
        ledger->windows.items[0].spans.count)
        ledger->windows.items[0].spans.items[0] = (struct entry_span){0, UINT32_MAX, SPAN_IN_DOUBT};
    return NULL;
}

static bool is_in_doubt(const struct entry_span *span)
{
    return span->state == SPAN_IN_DOUBT || span->state == SPAN_UNDER_WAY;
}

static void put_lines(const struct upload_ledger *ledger, struct buffer *text)
{
    vector_for_each(window, &ledger->windows) {
        if (window->file.number >= ledger->first_untouched || !window->spans.count)
            continue;
        buffer_printf(text, "%" PRIu64, window->file.number);
        if (window->file.form)
            buffer_printf(text, " %s%" PRIu64, form_words[window->file.form], window->file.last);
        vector_for_each(span, &window->spans)
            buffer_printf(text, " %" PRIu32 "-%" PRIu32 "%c", span->first, span->end,
                          is_in_doubt(span) ? SPAN_IN_DOUBT : span->state);
        buffer_put_char(text, '\n');
    }
    buffer_printf(text, "%" PRIu64 "\n", ledger->first_untouched);
}

void upload_ledger_save(struct upload_ledger *ledger)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    put_lines(ledger, &text);
    if (ledger->descriptor < 0)
        ledger->descriptor = open_file(ledger->path);
    int failure = ledger->descriptor < 0 || lseek(ledger->descriptor, 0, SEEK_SET) != 0
                      ? errno
                      : write_fully(ledger->descriptor, text.data, text.size);
    if (!failure && ftruncate(ledger->descriptor, (off_t)text.size) != 0)
        failure = errno;
    if (failure && !ledger->failing)
        log_error_as_warning(
            error_errno(failure, "a restart may repeat uploads: cannot write %s", ledger->path));
    ledger->failing = failure;
}

void upload_ledger_reset(struct upload_ledger *ledger)
{
    vector_for_each(window, &ledger->windows)
        window->spans.count = 0;
    upload_ledger_sweep(ledger);
    ledger->first_untouched = ledger->first_unlisted = 0;
}

void upload_ledger_close(struct upload_ledger *ledger)
{
    upload_ledger_reset(ledger);
    vector_free(&ledger->windows);
    if (ledger->path)
        cleanup_descriptor(&ledger->descriptor);
    free(TAKE(ledger->path));
}

uint64_t upload_ledger_add(struct upload_ledger *ledger, const struct window_file *file)
{
    uint64_t skipped = ledger->first_unlisted ? file->number - ledger->first_unlisted : 0;
    add_span(add_window(ledger, *file), 0, UINT32_MAX, SPAN_WAITING);
    return skipped;
}

static bool may_have_arrived(const struct waiting_window *window)
{
    bool in_doubt = false;
    vector_for_each(span, &window->spans)
        in_doubt |= is_in_doubt(span);
    return in_doubt || window->is_begun;
}

/* It is sent in place of those that it replaced, unless a part of them may have been. */
static uint64_t take_merged(struct upload_ledger *ledger, const struct window_file *merged)
{
    uint64_t listed_until = MIN(merged->last + 1, ledger->first_unlisted);
    uint64_t unsent_until = merged->number;
    for (const struct waiting_window *part; unsent_until < listed_until &&
                                            (part = upload_ledger_find(ledger, unsent_until)) &&
                                            !may_have_arrived(part);)
        unsent_until = part->file.last + 1;
    ledger->first_unlisted = MAX(ledger->first_unlisted, merged->last + 1);
    if (unsent_until != listed_until) {
        ledger->first_untouched = MAX(ledger->first_untouched, merged->last + 1);
        return merged->last + 1 - listed_until;
    }
    size_t first = (size_t)(upload_ledger_find(ledger, merged->number) - ledger->windows.items);
    size_t end = first;
    for (; end < ledger->windows.count && ledger->windows.items[end].file.last < listed_until;
         end++) {
        vector_free(&ledger->windows.items[end].spans);
        free(ledger->windows.items[end].why_refused);
    }
    vector_remove_run(&ledger->windows, first + 1, end - first - 1);
    ledger->windows.items[first] = (struct waiting_window){*merged, .urgency = URGENCY_FIRST};
    add_span(&ledger->windows.items[first], 0, UINT32_MAX, SPAN_WAITING);
    if (merged->number < ledger->first_untouched)
        ledger->first_untouched = MAX(ledger->first_untouched, merged->last + 1);
    return 0;
}

uint64_t upload_ledger_take_listing(struct upload_ledger *ledger, const window_files *listing)
{
    uint64_t deleted = 0;
    vector_for_each(window, &ledger->windows)
        *window->file.name = '\0';
    vector_for_each(file, listing) {
        struct waiting_window *known = upload_ledger_find(ledger, file->number);
        if (known && known->file.last == file->last && known->file.form == file->form)
            known->file = *file;
        else if (file->form && file->number < ledger->first_unlisted)
            deleted += take_merged(ledger, file);
        else if (!file->open && file->number >= ledger->first_unlisted)
            deleted += upload_ledger_add(ledger, file);
    }
    vector_for_each(window, &ledger->windows) {
        if (!*window->file.name) {
            window->spans.count = 0;
            deleted++;
        }
    }
    upload_ledger_sweep(ledger);
    return deleted;
}

struct waiting_window *upload_ledger_find(const struct upload_ledger *ledger, uint64_t number)
{
    struct waiting_window *windows = ledger->windows.items;
    size_t at = COUNT_LEADING(i, ledger->windows.count, windows[i].file.number < number);
    return at < ledger->windows.count && windows[at].file.number == number ? &windows[at] : NULL;
}

void upload_ledger_revisit(struct upload_ledger *ledger, uint64_t oldest)
{
    vector_for_each(window, &ledger->windows)
        if (window->file.number >= oldest)
            window->urgency = MAX(window->urgency, URGENCY_BACKLOG);
}

static void touch(struct upload_ledger *ledger, const struct waiting_window *window)
{
    ledger->first_untouched = MAX(ledger->first_untouched, window->file.last + 1);
}

void upload_ledger_sweep(struct upload_ledger *ledger)
{
    size_t kept = 0;
    vector_for_each(window, &ledger->windows) {
        if (window->spans.count) {
            ledger->windows.items[kept++] = *window;
            continue;
        }
        touch(ledger, window);
        vector_free(&window->spans);
        free(window->why_refused);
    }
    ledger->windows.count = kept;
}

static size_t count_spans_before(const struct waiting_window *window, uint32_t entry)
{
    return COUNT_LEADING(i, window->spans.count, window->spans.items[i].end <= entry);
}

struct entry_span waiting_window_next(const struct waiting_window *window, uint32_t from)
{
    size_t at = count_spans_before(window, from);
    if (at == window->spans.count)
        return (struct entry_span){.state = SPAN_DONE};
    struct entry_span span = window->spans.items[at];
    span.first = MAX(span.first, from);
    return span;
}

void upload_ledger_mark(struct upload_ledger *ledger, struct waiting_window *window,
                        struct entry_span part)
{
    size_t at = count_spans_before(window, part.first);
    struct entry_span whole = window->spans.items[at];
    vector_remove(&window->spans, at);
    window->is_begun |= part.state == SPAN_DONE;
    if (part.end < whole.end)
        vector_insert(&window->spans, at, (struct entry_span){part.end, whole.end, whole.state});
    if (part.state != SPAN_DONE)
        vector_insert(&window->spans, at, part);
    if (whole.first < part.first)
        vector_insert(&window->spans, at,
                      (struct entry_span){whole.first, part.first, whole.state});
    touch(ledger, window);
}

void waiting_window_trim(struct waiting_window *window, uint32_t entry_count)
{
    while (window->spans.count && vector_last(&window->spans).first >= entry_count)
        window->spans.count--;
    if (window->spans.count)
        vector_last(&window->spans).end = MIN(vector_last(&window->spans).end, entry_count);
}
