#include "elf/elf_file.h"

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "elf/elf_internal.h"
#include "elf/inflate.h"

enum {
    KEPT_SEGMENT_LIMIT = 256 << 20,
    SMALL_RANGE = 1 << 20,
    MAX_HOLES = 4096,
    USUAL_TEXT_SIZE = 1 << 8,
    MAX_TEXT_SIZE = 1 << 16,
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
};

static struct error *finish_opening(struct elf_file *opening, struct elf_file **file)
{
    AUTO(elf_file) *opened = opening;
    pthread_mutex_init(&opened->lock, NULL);
    TRY(elf_headers_read(opened));
    *file = TAKE(opened);
    return NULL;
}

struct error *elf_file_open(int descriptor, struct elf_file **file)
{
    AUTO_CLOSE int owned = descriptor;
    struct stat status;
    if (fstat(owned, &status) != 0)
        return error_errno(errno, "cannot examine it");
    if (!S_ISREG(status.st_mode))
        return error_new("it is not a regular file");

    struct elf_file *opening = NEW(struct elf_file);
    opening->descriptor = take_descriptor(&owned);
    opening->size = (uint64_t)status.st_size;
    opening->modified = status.st_mtim;
    return finish_opening(opening, file);
}

struct error *elf_file_from_memory(void *bytes, size_t size, struct elf_file **file)
{
    struct elf_file *opening = NEW(struct elf_file);
    opening->descriptor = -1;
    opening->memory = bytes;
    opening->size = size;
    return finish_opening(opening, file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    vector_for_each(program, &file->program_headers)
        free(program->bytes);
    vector_free(&file->program_headers);
    vector_free(&file->segments);
    vector_free(&file->sections);
    free(file->section_names);
    free(file->memory);
    cleanup_descriptor(&file->descriptor);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

unsigned elf_file_machine(const struct elf_file *file)
{
    return file->machine;
}

bool elf_file_is_64_bit(const struct elf_file *file)
{
    return file->is_64_bit;
}

unsigned elf_file_type(const struct elf_file *file)
{
    return file->type;
}

uint64_t elf_file_size(const struct elf_file *file)
{
    return file->size;
}

uint64_t elf_file_entry(const struct elf_file *file)
{
    return file->entry;
}

const struct build_id *elf_file_build_id(const struct elf_file *file)
{
    return &file->build_id;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat status;
    return file->descriptor >= 0 &&
           (fstat(file->descriptor, &status) != 0 || (uint64_t)status.st_size != file->size ||
            status.st_mtim.tv_sec != file->modified.tv_sec ||
            status.st_mtim.tv_nsec != file->modified.tv_nsec);
}

struct cursor elf_file_cursor(const struct elf_file *file, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor.swap = file->swap;
    return cursor;
}

uint64_t elf_file_word(const struct elf_file *file, struct cursor *cursor)
{
    return file->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}

static bool is_within(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

/* Holes cost their maker nothing, and would cost us memory and time. */
static bool is_mostly_holes(int descriptor, off_t start, off_t end)
{
    off_t in_holes = 0;
    off_t at = start;
    for (unsigned count = 0; at < end && count < MAX_HOLES; count++) {
        off_t hole = lseek(descriptor, at, SEEK_HOLE);
        if (hole < 0 || hole >= end)
            break;
        off_t data = lseek(descriptor, hole, SEEK_DATA);
        at = data < 0 ? end : MIN(data, end);
        in_holes += at - hole;
    }
    return in_holes > (end - start) / 2;
}

bool elf_file_holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return is_within(file, offset, size) &&
           (size <= SMALL_RANGE || file->descriptor < 0 ||
            !is_mostly_holes(file->descriptor, (off_t)offset, (off_t)(offset + size)));
}

bool elf_file_read_at(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (!is_within(file, offset, size))
        return false;
    if (file->memory) {
        memcpy(bytes, file->memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return !elf_file_has_changed(file);
}

uint8_t *elf_file_copy_range(const struct elf_file *file, uint64_t offset, uint64_t size,
                             uint64_t limit)
{
    if (size > limit || !elf_file_holds(file, offset, size))
        return NULL;
    AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
    bytes[size] = '\0';
    return elf_file_read_at(file, offset, bytes, size) ? TAKE(bytes) : NULL;
}

size_t elf_file_segments(const struct elf_file *file, const struct elf_segment **segments)
{
    *segments = file->segments.items;
    return file->segments.count;
}

/* How many bytes are loaded from the file at `address` and after it. */
static uint64_t locate_address(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        uint64_t skipped = address - segment->address;
        *offset = segment->offset + skipped;
        if (address >= segment->address && skipped < segment->file_size && *offset < file->size)
            return MIN(segment->file_size - skipped, file->size - *offset);
    }
    return 0;
}

bool elf_file_address_to_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    return locate_address(file, address, offset) > 0;
}

size_t elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset;
    uint64_t available = locate_address(file, address, &offset);
    size = MIN(size, available);
    return size && elf_file_read_at(file, offset, bytes, size) ? size : 0;
}

uint64_t elf_file_number_at(const struct elf_file *file, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    struct cursor in = elf_file_cursor(file, bytes, elf_file_read(file, address, bytes, size));
    return size == sizeof(uint64_t) ? cursor_u64(&in) : cursor_u32(&in);
}

bool elf_file_read_text(const struct elf_file *file, uint64_t offset, uint64_t limit,
                        struct buffer *out)
{
    if (offset >= file->size)
        return false;
    limit = MIN(limit, file->size - offset);
    for (size_t wanted = USUAL_TEXT_SIZE; wanted <= MAX_TEXT_SIZE; wanted *= 16) {
        size_t size = MIN(wanted, limit);
        char *text = buffer_reserve(out, size);
        if (!elf_file_read_at(file, offset, text, size))
            return false;
        size_t length = strnlen(text, size);
        if (length < size) {
            out->size += length;
            return length > 0;
        }
    }
    return false;
}

size_t elf_file_section_headers(const struct elf_file *file,
                                const struct elf_section_header **headers)
{
    *headers = file->sections.items;
    return file->sections.count;
}

/* Older tools, and Go before 1.19, mark a compressed .debug_x by calling it .zdebug_x. */
static bool section_is_called(const struct elf_section_header *header, const char *name)
{
    const char *compressed = text_after_prefix(header->name, ".zdebug_");
    return compressed ? text_equal(compressed, text_after_prefix(name, ".debug_"))
                      : !strcmp(header->name, name);
}

const struct elf_section_header *elf_file_find_section(const struct elf_file *file,
                                                       const char *name)
{
    for (size_t i = 0; i < file->sections.count; i++) {
        const struct elf_section_header *header = &file->sections.items[i];
        if (header->type != SHT_NOBITS && section_is_called(header, name))
            return header;
    }
    return NULL;
}

static uint8_t *inflate_section(const struct elf_file *file, struct cursor in, bool gnu_style,
                                uint64_t limit, uint64_t *size)
{
    uint32_t method = cursor_u32(&in);
    if (gnu_style) {
        method = ELFCOMPRESS_ZLIB;
        *size = be64toh(cursor_u64(&(struct cursor){.at = in.at, .end = in.end}));
        cursor_u64(&in);
    } else {
        cursor_take(&in, file->is_64_bit ? 4 : 0);
        *size = elf_file_word(file, &in);
        elf_file_word(file, &in); /* alignment */
    }
    if (in.failed || *size > limit)
        return NULL;
    if (method == ELFCOMPRESS_ZLIB)
        return inflate_zlib(in.at, cursor_left(&in), *size);
    return method == COMPRESSION_ZSTD ? inflate_zstd(in.at, cursor_left(&in), *size) : NULL;
}

uint8_t *elf_file_copy_section(const struct elf_file *file, const struct elf_section_header *header,
                               uint64_t limit, uint64_t *size)
{
    if (header->type == SHT_NOBITS)
        return NULL;
    AUTO_FREE uint8_t *bytes = elf_file_copy_range(file, header->offset, header->size, limit);
    bool gnu_style = text_starts_with(header->name, ".zdebug_");
    *size = header->size;
    if (!bytes || !(gnu_style || header->flags & SHF_COMPRESSED))
        return TAKE(bytes);
    return inflate_section(file, elf_file_cursor(file, bytes, header->size), gnu_style, limit,
                           size);
}

static const uint8_t *keep_bytes(struct elf_file *file, struct program_header *program)
{
    pthread_mutex_lock(&file->lock);
    if (!program->read)
        program->bytes = elf_file_copy_range(file, program->segment.offset,
                                             program->segment.file_size, KEPT_SEGMENT_LIMIT);
    program->read = true;
    pthread_mutex_unlock(&file->lock);
    return program->bytes;
}

bool elf_file_segment_of_type(struct elf_file *file, uint32_t type, struct elf_section *section)
{
    vector_for_each(program, &file->program_headers) {
        if (program->type != type)
            continue;
        *section = (struct elf_section){keep_bytes(file, program), program->segment.file_size,
                                        program->segment.address};
        return section->bytes;
    }
    return false;
}
