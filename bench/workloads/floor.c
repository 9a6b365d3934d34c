/*
 * The least that reading a recording takes: visit each record, and fold each sample's words into a
 * hash. Of a raw stack it reads the first kilobyte, which is less than any unwinder does.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    DATA_OFFSET_WORD = 5,
    DATA_SIZE_WORD = 6,
    MAX_WORDS_READ = 160,
};

int main(int argc, char **argv)
{
    struct stat status;
    int file = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    if (file < 0 || fstat(file, &status) != 0)
        return 1;
    const uint64_t *words = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (words == MAP_FAILED)
        return 1;

    uint64_t hash = 0;
    const uint64_t *at = words + words[DATA_OFFSET_WORD] / 8;
    for (const uint64_t *end = at + words[DATA_SIZE_WORD] / 8; at < end;) {
        const struct perf_event_header *header = (const void *)at;
        size_t count = header->size / 8;
        if (!count)
            return 1;
        for (size_t i = 1; header->type == PERF_RECORD_SAMPLE && i < count && i < MAX_WORDS_READ;
             i++)
            hash = hash * 31 + at[i];
        at += count;
    }
    printf("%llx\n", (unsigned long long)hash);
    return 0;
}
