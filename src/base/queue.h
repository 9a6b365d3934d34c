/* A first-in, first-out queue of pointers between threads. Its users bound what they put in it. */
#pragma once

#include <pthread.h>

#include "base/vector.h"

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    VECTOR(void *) waiting;
    size_t head;
    bool closed;
};

void queue_init(struct queue *queue);
void queue_destroy(struct queue *queue);

/* `item` is not NULL. */
void queue_push(struct queue *queue, void *item);
/* Waits for an item. Returns NULL once the queue is closed and empty. */
void *queue_pop(struct queue *queue);
/* Returns NULL rather than wait. */
void *queue_try_pop(struct queue *queue);
void queue_close(struct queue *queue);
