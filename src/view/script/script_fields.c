#include "view/script/script_fields.h"

#include "base/parse.h"
#include "base/text.h"

#define ANY_ID (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)
#define LOCATION (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO))

static const struct field_description {
    const char *name;
    uint64_t needs; /* one of these sample types */
    const char *record_with;
} descriptions[FIELD_COUNT] = {
    [FIELD_COMM] = {"comm"},
    [FIELD_PID] = {"pid", PERF_SAMPLE_TID},
    [FIELD_TID] = {"tid", PERF_SAMPLE_TID},
    [FIELD_CPU] = {"cpu", PERF_SAMPLE_CPU, "--sample-cpu"},
    [FIELD_MISC] = {"misc"},
    [FIELD_TOD] = {"tod", PERF_SAMPLE_TIME},
    [FIELD_TIME] = {"time", PERF_SAMPLE_TIME},
    [FIELD_HOST] = {"host"},
    [FIELD_CGROUP] = {"cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups"},
    [FIELD_CONTAINER] = {"container", PERF_SAMPLE_CGROUP, "--all-cgroups"},
    [FIELD_POD] = {"pod", PERF_SAMPLE_CGROUP, "--all-cgroups"},
    [FIELD_IMAGE] = {"image", PERF_SAMPLE_CGROUP, "--all-cgroups"},
    [FIELD_NAMESPACES] = {"namespaces"},
    [FIELD_ID] = {"id", ANY_ID},
    [FIELD_STREAM_ID] = {"stream_id", PERF_SAMPLE_STREAM_ID},
    [FIELD_PERIOD] = {"period"},
    [FIELD_EVENT] = {"event"},
    [FIELD_TRACE] = {"trace"},
    [FIELD_ADDR] = {"addr", PERF_SAMPLE_ADDR, "-d"},
    [FIELD_DATA_SRC] = {"data_src", PERF_SAMPLE_DATA_SRC},
    [FIELD_WEIGHT] = {"weight", PERF_SAMPLE_WEIGHT_TYPE},
    [FIELD_INS_LAT] = {"ins_lat", PERF_SAMPLE_WEIGHT_STRUCT},
    [FIELD_IP] = {"ip", PERF_SAMPLE_IP},
    [FIELD_SYM] = {"sym"},
    [FIELD_SYMOFF] = {"symoff"},
    [FIELD_DSO] = {"dso"},
    [FIELD_SRCLINE] = {"srcline"},
    [FIELD_IREGS] = {"iregs", PERF_SAMPLE_REGS_INTR},
    [FIELD_UREGS] = {"uregs", PERF_SAMPLE_REGS_USER},
    [FIELD_BRSTACK] = {"brstack"},
    [FIELD_BRSTACKSYM] = {"brstacksym"},
    [FIELD_BRSTACKOFF] = {"brstackoff"},
    [FIELD_PHYS_ADDR] = {"phys_addr", PERF_SAMPLE_PHYS_ADDR},
    [FIELD_DATA_PAGE_SIZE] = {"data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE},
    [FIELD_CODE_PAGE_SIZE] = {"code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE},
};

static struct error *parse_field(const char *name, field_set *field)
{
    const char *names[FIELD_COUNT + 1] = {0};
    for (size_t i = 0; i < FIELD_COUNT; i++)
        names[i] = descriptions[i].name;
    int index;
    TRY(error_context(parse_choice(name, names, &index), "field"));
    *field = (field_set)1 << index;
    return NULL;
}

static struct error *parse_fields(const char *text, struct class_choice *choice)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector names = {0};
    text_split(text, ',', &storage, &names);
    bool adjusts = names.count && strchr("+-", names.items[0][0]);
    if (!adjusts)
        *choice = (struct class_choice){.replaces_defaults = true};

    vector_for_each(name, &names) {
        if (adjusts != !!strchr("+-", **name))
            return error_cure(error_usage("'%s' mixes a list of fields with changes to one", text),
                              "Put + or - before every field, or before none.");
        field_set field;
        TRY(parse_field(*name + adjusts, &field));
        bool removed = **name == '-';
        choice->added = removed ? choice->added & ~field : choice->added | field;
        choice->removed = removed ? choice->removed | field : choice->removed & ~field;
    }
    return NULL;
}

struct error *field_choice_parse(const char *text, struct field_choice *choice)
{
    static const char *const classes[] = {"hw", "sw", "trace", "raw", "break", NULL};
    const char *colon = strchr(text, ':');
    if (colon) {
        AUTO_FREE char *name = xstrndup(text, (size_t)(colon - text));
        int class;
        TRY(error_context(parse_choice(name, classes, &class), "event type"));
        return parse_fields(colon + 1, &choice->of[class]);
    }
    if (!text[strspn(text, ", ")])
        return error_usage("the list of fields is empty");
    for (size_t class = 0; class < EVENT_CLASS_COUNT; class ++)
        TRY(parse_fields(text, &choice->of[class]));
    return NULL;
}

bool field_choice_names(const struct field_choice *choice, field_set fields)
{
    for (size_t class = 0; class < EVENT_CLASS_COUNT; class ++)
        if (choice->of[class].added & fields)
            return true;
    return false;
}

static enum event_class class_of(const struct event *event)
{
    switch (event->attr.type) {
    case PERF_TYPE_HARDWARE:
        return EVENT_CLASS_HARDWARE;
    case PERF_TYPE_SOFTWARE:
        return EVENT_CLASS_SOFTWARE;
    case PERF_TYPE_TRACEPOINT:
        return EVENT_CLASS_TRACEPOINT;
    case PERF_TYPE_HW_CACHE:
        return EVENT_CLASS_OTHER;
    case PERF_TYPE_BREAKPOINT:
        return EVENT_CLASS_BREAKPOINT;
    default:
        return EVENT_CLASS_RAW;
    }
}

static field_set fields_recorded(const struct field_choice *choice, const struct event *event)
{
    field_set fields = choice->is_for_windows ? FIELD(WEIGHT) : 0;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!descriptions[i].needs || event->attr.sample_type & descriptions[i].needs)
            fields |= (field_set)1 << i;
    return fields;
}

struct error *field_choice_check(const struct field_choice *choice, const struct event_list *events)
{
    field_set wanted = 0, recorded = 0;
    vector_for_each(event, &events->events) {
        wanted |= choice->of[class_of(*event)].added;
        recorded |= fields_recorded(choice, *event);
    }
    if (!(wanted & ~recorded))
        return NULL;
    const struct field_description *missing = &descriptions[__builtin_ctzll(wanted & ~recorded)];
    struct error *error = error_new("the samples do not have the field '%s'", missing->name);
    if (!missing->record_with || choice->is_for_windows)
        return error_cure(error, "Leave it out of -F.");
    return error_cure(error, "Leave it out of -F, or record with %s.", missing->record_with);
}

static field_set default_fields(const struct event *event, bool callchains_shown)
{
    field_set common = FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT);
    bool has_callchain = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
    switch (class_of(event)) {
    case EVENT_CLASS_TRACEPOINT:
        return common | FIELD(TRACE) | (has_callchain && callchains_shown ? LOCATION : 0);
    case EVENT_CLASS_RAW:
        return common | FIELD(PERIOD) | LOCATION | FIELD(ADDR) | FIELD(DATA_SRC) | FIELD(WEIGHT) |
               FIELD(INS_LAT) | FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE);
    default:
        return common | FIELD(PERIOD) | LOCATION;
    }
}

field_set field_choice_for_event(const struct field_choice *choice, const struct event *event,
                                 bool callchains_shown)
{
    const struct class_choice *own = &choice->of[class_of(event)];
    field_set fields = own->replaces_defaults ? 0 : default_fields(event, callchains_shown);
    fields = (fields | own->added) & ~own->removed & fields_recorded(choice, event);
    return class_of(event) == EVENT_CLASS_TRACEPOINT ? fields : fields & ~FIELD(TRACE);
}
