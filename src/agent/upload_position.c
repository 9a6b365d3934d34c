#include "agent/upload_position.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

enum {
    LINE_SIZE = 3 * 21
};

static bool parse_position(const char *line, struct upload_position *position)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector words = {0};
    text_split(line, ' ', &storage, &words);
    return words.count == 3 && text_to_u64(words.items[0], &position->window) &&
           text_to_u64(words.items[1], &position->entries) &&
           text_to_u64(words.items[2], &position->requests);
}

struct error *position_file_open(struct position_file *file, const char *directory,
                                 const char *kind, struct upload_position *position)
{
    AUTO_FREE char *path = xasprintf("%s/cgperf.push-%s", directory, kind);
    int descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (descriptor < 0 && errno != ENOSPC && errno != EDQUOT)
        return error_errno(errno, "cannot open %s", path);
    *file = (struct position_file){TAKE(path), descriptor};

    char line[LINE_SIZE + 1] = {0};
    if (descriptor >= 0 && pread(descriptor, line, LINE_SIZE, 0) > 0 &&
        !parse_position(line, position)) {
        log_warning("%s is damaged, so uploads start again from the oldest window", file->path);
        *position = (struct upload_position){0};
    }
    position_file_save(file, position);
    return NULL;
}

void position_file_save(struct position_file *file, const struct upload_position *position)
{
    char line[LINE_SIZE + 1];
    snprintf(line, sizeof(line), "%20" PRIu64 " %20" PRIu64 " %20" PRIu64 "\n", position->window,
             position->entries, position->requests);
    if (file->descriptor < 0)
        file->descriptor = open(file->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool failed = file->descriptor < 0 || pwrite(file->descriptor, line, LINE_SIZE, 0) != LINE_SIZE;
    if (failed && !file->failing)
        log_error_as_warning(
            error_errno(errno, "a restart may repeat uploads: cannot write %s", file->path));
    file->failing = failed;
}

void position_file_close(struct position_file *file)
{
    if (file->path)
        cleanup_descriptor(&file->descriptor);
    free(TAKE(file->path));
}
