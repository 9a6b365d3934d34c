/* `script`: every sample as perf's text, or as a line of JSON. */
#pragma once

#include "profile/stream.h"
#include "view/script_fields.h"

struct script_options {
    struct field_choice fields;
    bool header;
    bool hide_callchains;
    bool nanoseconds;
    bool full_source_paths;
    uint64_t max_stack; /* 0 for no limit */
    enum stream_inlines inlines;
    uint32_t record_types; /* a bit for each PERF_RECORD_ type to show */
};

/* `options` outlives the printer. */
struct stream_printer script_text_printer(struct script_options *options);
struct stream_printer script_json_printer(struct script_options *options);
