#include "record/enrich/name_lists.h"

#include "demangle/demangle.h"

void name_lists_clear(struct name_lists *lists)
{
    interner_free(&lists->functions);
    interner_free(&lists->texts);
    buffer_free(&lists->function_list.records);
    buffer_free(&lists->identity_list.records);
    buffer_free(&lists->line_list.records);
    code_list_free(&lists->code);
    *lists = (struct name_lists){0};
}

void name_lists_prepare(struct name_lists *lists, uint64_t output, uint64_t file_number)
{
    if (lists->output != output)
        name_lists_clear(lists);
    lists->output = output;
    lists->function_list.type = EXTENSION_NAMES;
    lists->identity_list.type = EXTENSION_IDENTITIES;
    lists->line_list.type = EXTENSION_LINES;
    lists->function_list.file_number = lists->identity_list.file_number =
        lists->line_list.file_number = file_number;
}

/* Half of a mangled name could never be read, so one that does not fit is stored as it is shown. */
static const char *fitting_name(const char *name, struct buffer *scratch)
{
    if (!name || strnlen(name, NAMES_MAX_TEXT + 1) <= NAMES_MAX_TEXT)
        return name;
    demangle(scratch, name);
    return buffer_text(scratch);
}

static void put_function(struct name_lists *lists, uint64_t offset,
                         const struct resolution *resolution)
{
    struct names_function function = {
        .start = resolution->function_start,
        .size = resolution->function_size,
        .reason = (uint8_t)resolution->why_unknown,
        .name = resolution->frames[resolution->frame_count - 1].name,
    };
    if (!function.name && !function.reason)
        function.reason = UNKNOWN_NO_SYMBOL;
    /* A symbol with no size reaches at least as far as the addresses that it named. */
    if (!function.reason && function.start <= offset)
        function.size = MAX(function.size, offset - function.start + 1);
    else if (!function.size)
        function.start = offset;

    uint32_t known = interner_count(&lists->functions);
    const uint64_t extent[] = {function.start, function.size};
    if (interner_add(&lists->functions, extent, sizeof(extent)) != known)
        return;
    CLEANUP(buffer_free) struct buffer scratch = {0};
    function.name = fitting_name(function.name, &scratch);
    names_list_put_function(&lists->function_list, &function);
    struct names_identity identity = {function.start, resolution->identity.unit,
                                      resolution->identity.aliases};
    if (identity.unit || identity.aliases)
        names_list_put_identity(&lists->identity_list, &identity);
}

static uint64_t text_number(struct name_lists *lists, const char *text)
{
    if (!text)
        return 0;
    uint32_t known = interner_count(&lists->texts);
    uint32_t index = interner_add(&lists->texts, text, strlen(text));
    CLEANUP(buffer_free) struct buffer scratch = {0};
    if (index == known)
        names_list_put_line(&lists->line_list,
                            &(struct names_line){.text = fitting_name(text, &scratch)});
    return index + 1;
}

static void put_source(struct name_lists *lists, uint64_t offset,
                       const struct resolution *resolution)
{
    size_t count = resolution->frame_count;
    if (count == 1 && !resolution->frames[0].source_file)
        return;
    struct names_line line = {.offset = offset, .frame_count = count};
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &resolution->frames[i];
        line.frames[i].name = i + 1 < count ? text_number(lists, frame->name) : 0;
        line.frames[i].source_file = text_number(lists, frame->source_file);
        line.frames[i].line = frame->line;
    }
    names_list_put_line(&lists->line_list, &line);
}

void name_lists_put(struct name_lists *lists, uint64_t offset, const struct resolution *resolution)
{
    put_function(lists, offset, resolution);
    put_source(lists, offset, resolution);
}

size_t name_lists_size(const struct name_lists *lists)
{
    return lists->function_list.records.size + lists->identity_list.records.size +
           lists->line_list.records.size;
}

void name_lists_flush(struct name_lists *lists, struct buffer *out)
{
    names_list_flush(&lists->function_list, out);
    names_list_flush(&lists->identity_list, out);
    names_list_flush(&lists->line_list, out);
    code_list_flush(&lists->code, out);
}
