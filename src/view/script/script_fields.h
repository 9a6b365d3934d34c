/* Which fields `script` prints for which event. */
#pragma once

#include "format/event.h"

enum field {
    FIELD_COMM,
    FIELD_PID,
    FIELD_TID,
    FIELD_CPU,
    FIELD_MISC,
    FIELD_TOD,
    FIELD_TIME,
    FIELD_HOST,
    FIELD_CGROUP,
    FIELD_CONTAINER,
    FIELD_POD,
    FIELD_IMAGE,
    FIELD_NAMESPACES,
    FIELD_ID,
    FIELD_STREAM_ID,
    FIELD_PERIOD,
    FIELD_EVENT,
    FIELD_TRACE,
    FIELD_ADDR,
    FIELD_DATA_SRC,
    FIELD_WEIGHT,
    FIELD_INS_LAT,
    FIELD_IP,
    FIELD_SYM,
    FIELD_SYMOFF,
    FIELD_DSO,
    FIELD_SRCLINE,
    FIELD_IREGS,
    FIELD_UREGS,
    FIELD_BRSTACK,
    FIELD_BRSTACKSYM,
    FIELD_BRSTACKOFF,
    FIELD_PHYS_ADDR,
    FIELD_DATA_PAGE_SIZE,
    FIELD_CODE_PAGE_SIZE,
    FIELD_COUNT,
};

typedef uint64_t field_set;

#define FIELD(name) ((field_set)1 << FIELD_##name)

enum event_class {
    EVENT_CLASS_HARDWARE,
    EVENT_CLASS_SOFTWARE,
    EVENT_CLASS_TRACEPOINT,
    EVENT_CLASS_RAW,
    EVENT_CLASS_BREAKPOINT,
    EVENT_CLASS_OTHER,
    EVENT_CLASS_COUNT,
};

/* What -F said. Zeroed, it leaves the defaults. */
struct field_choice {
    struct class_choice {
        bool replaces_defaults;
        field_set added;
        field_set removed;
    } of[EVENT_CLASS_COUNT];
    bool is_for_windows; /* of an agent, where the weight is a count and every sample has one */
};

/* One -F: "[TYPE:]FIELD,.." or "+FIELD,-FIELD,..". */
struct error *field_choice_parse(const char *text, struct field_choice *choice) MUST_CHECK;

/* Whether a field was asked for by name, for any event. */
bool field_choice_names(const struct field_choice *choice, field_set fields);

/* Fails if a field was asked for by name, and no event has it. */
struct error *field_choice_check(const struct field_choice *choice, const struct event_list *events)
    MUST_CHECK;

field_set field_choice_for_event(const struct field_choice *choice, const struct event *event,
                                 bool callchains_shown);
