#include "format/window.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

struct window {
    struct chunk chunk;
    void *mapping;
    size_t size;
};

static void unmap(struct chunk *chunk)
{
    struct window *window = container_of(chunk, struct window, chunk);
    munmap(window->mapping, window->size);
    free(window);
}

const uint8_t *window_map(int descriptor, uint64_t offset, size_t size, struct chunk **chunk)
{
    size_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    uint8_t *mapping =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)(offset - lead));
    if (mapping == MAP_FAILED)
        return NULL;
    struct window *window = NEW(struct window);
    *window = (struct window){.chunk = {1, unmap}, .mapping = mapping, .size = lead + size};
    *chunk = &window->chunk;
    return mapping + lead;
}

static void report_fault(UNUSED int number)
{
    static const char message[] =
        "cgperf: a file was cut short, or its disk failed, while it was being read\n"
        "  Try again once nothing else is changing it.\n";
    UNUSED ssize_t ignored = write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILED);
}

void window_catch_faults(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = report_fault}, NULL);
}
