/* What one output is told of one module: each function, text and line once. */
#pragma once

#include "base/interner.h"
#include "format/ext/names_extension.h"
#include "record/enrich/code_list.h"

struct name_lists {
    uint64_t output;
    struct interner functions;
    struct interner texts;
    struct names_list_encoder function_list;
    struct names_list_encoder identity_list;
    struct names_list_encoder line_list;
    struct code_list code;
};

/* They start zeroed. What they have told another output is forgotten. */
void name_lists_prepare(struct name_lists *lists, uint64_t output, uint64_t file_number);
void name_lists_clear(struct name_lists *lists);

void name_lists_put(struct name_lists *lists, uint64_t offset, const struct resolution *resolution);
/* Of the names and lines that wait to be flushed. */
size_t name_lists_size(const struct name_lists *lists);
void name_lists_flush(struct name_lists *lists, struct buffer *out);
