/*
 * What one receiver has not had yet. It is kept in the agent's directory: a line for each window
 * that is begun, with the spans of its entries that are left, and then the first untouched window.
 *
 *     30 thinned-40 0-980w
 *     41 120-135a
 *     42 0-17d 17-980w
 *     43
 *
 * The file is overwritten in place, which is cheap and as a rule needs no free space.
 */
#pragma once

#include "format/window_folder.h"

enum span_state {
    SPAN_WAITING = 'w',
    SPAN_ALONE = 'a',     /* it has failed, and so shares no request */
    SPAN_IN_DOUBT = 'd',  /* the same, and it may have arrived: only an exact copy may follow */
    SPAN_UNDER_WAY = 'u', /* in the file it is in doubt, since the agent may be killed */
    SPAN_DONE = 0,
};

struct entry_span {
    uint32_t first, end;
    enum span_state state;
};

enum urgency {
    URGENCY_NONE, /* all that is left of it is of series that rest */
    URGENCY_BACKLOG,
    URGENCY_FIRST,
};

struct waiting_window {
    struct window_file file;
    VECTOR(struct entry_span) spans; /* in order, and none is done */
    enum urgency urgency;
    bool is_begun; /* some of it is done with, or may be */
    /* What was refused for good, until it is logged. */
    uint64_t refused_samples;
    bool refused_in_part;
    char *why_refused;
};

struct upload_ledger {
    VECTOR(struct waiting_window) windows; /* by number */
    uint64_t first_untouched;              /* these two are 0 for whichever is oldest */
    uint64_t first_unlisted;
    char *path; /* NULL until it is open */
    int descriptor;
    bool failing;
};

/* Its windows have only their numbers until upload_ledger_take_listing(). */
struct error *upload_ledger_open(struct upload_ledger *ledger, const char *directory,
                                 const char *kind) MUST_CHECK;
/* Fills an empty ledger from the text of its file, which it cuts up. */
bool upload_ledger_parse(struct upload_ledger *ledger, char *text) MUST_CHECK;
/* It warns if it cannot. */
void upload_ledger_save(struct upload_ledger *ledger);
/* Forgets all windows. */
void upload_ledger_reset(struct upload_ledger *ledger);
void upload_ledger_close(struct upload_ledger *ledger);

/* These return how many windows turn out to have been deleted. */
uint64_t upload_ledger_take_listing(struct upload_ledger *ledger, const window_files *listing);
uint64_t upload_ledger_add(struct upload_ledger *ledger, const struct window_file *file);

/* NULL if it is done with. */
struct waiting_window *upload_ledger_find(const struct upload_ledger *ledger, uint64_t number);
/* Gives all windows from that one on at least URGENCY_BACKLOG. */
void upload_ledger_revisit(struct upload_ledger *ledger, uint64_t oldest);
/* Removes the windows that have no span left. */
void upload_ledger_sweep(struct upload_ledger *ledger);

/* The first span that ends after entry `from`, cut to start no earlier. It is done if none does. */
struct entry_span waiting_window_next(const struct waiting_window *window, uint32_t from);
/* Gives a part of one of the window's spans a new state. */
void upload_ledger_mark(struct upload_ledger *ledger, struct waiting_window *window,
                        struct entry_span part);
/* Drops what lies past its last entry. */
void waiting_window_trim(struct waiting_window *window, uint32_t entry_count);
