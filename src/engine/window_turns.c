#include "engine/window_turns.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/parallel.h"

enum {
    /* More would only wait for their turns. */
    MOST_WINDOWS_IN_HAND = 6,
    /* Ten seconds of a busy host, or a packed window. The rest of a larger one is read as usual. */
    ROOM_SIZE = 48 << 20,
    LARGEST_KEPT_TABLE = 16 << 20,
};

struct window_turns {
    struct history *history;
    unsigned width;
    window_visitor *visit;
    void *context;
    uint8_t *rooms[MOST_WINDOWS_IN_HAND];

    pthread_mutex_t lock;
    pthread_cond_t passed_on;
    size_t current;
    size_t visited;
    atomic_bool stopped;
};

bool window_turn_await(struct window_turn *turn)
{
    struct window_turns *all = turn->all;
    if (!turn->has_come) {
        pthread_mutex_lock(&all->lock);
        while (all->current != turn->index)
            pthread_cond_wait(&all->passed_on, &all->lock);
        pthread_mutex_unlock(&all->lock);
        turn->has_come = true;
        turn->is_first = !all->visited || all->stopped; /* a failed one may have begun nothing */
    }
    return !all->stopped;
}

static void take_window(void *context, size_t index)
{
    struct window_turns *all = context;
    struct window_turn turn = {all, index};
    turn.reader = all->stopped ? NULL : history_open_window(all->history, index);
    bool goes_on = true;
    if (turn.reader) {
        /* Turns end in order, so the last window to have this room is done with it. */
        uint8_t **room = &all->rooms[index % all->width];
        *room = *room ?: xmalloc_dense(ROOM_SIZE);
        reader_preload(turn.reader, *room, ROOM_SIZE);
        goes_on = all->visit(all->context, &turn);
    }
    all->stopped = !window_turn_await(&turn) || !goes_on;
    all->visited += turn.reader != NULL;
    reader_close(turn.reader);

    pthread_mutex_lock(&all->lock);
    all->current++;
    pthread_cond_broadcast(&all->passed_on);
    pthread_mutex_unlock(&all->lock);
}

unsigned window_turns_width(const struct history *history, unsigned threads)
{
    size_t useful = MIN(history->windows.count, (size_t)MOST_WINDOWS_IN_HAND);
    return threads == 1 ? 1 : (unsigned)MIN((size_t)threads + 1, useful);
}

size_t window_turns_run(struct history *history, unsigned threads, window_visitor *visit,
                        void *context)
{
    struct window_turns all = {
        history, window_turns_width(history, threads), visit,
        context, .lock = PTHREAD_MUTEX_INITIALIZER,    .passed_on = PTHREAD_COND_INITIALIZER};
    /* Each window's tables would go back to the kernel, and be faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_TABLE);
    mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_KEPT_TABLE);
    parallel_for(history->windows.count, all.width, take_window, &all);
    for (size_t i = 0; i < all.width; i++)
        free(all.rooms[i]);
    return all.visited;
}
