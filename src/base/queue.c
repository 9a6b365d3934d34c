#include "base/queue.h"

void queue_init(struct queue *queue)
{
    *queue = (struct queue){0};
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->filled, NULL);
}

void queue_destroy(struct queue *queue)
{
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->filled);
    vector_free(&queue->waiting);
}

void queue_push(struct queue *queue, void *item)
{
    pthread_mutex_lock(&queue->lock);
    vector_push(&queue->waiting, item);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->filled);
}

static void *take_first(struct queue *queue)
{
    if (queue->head == queue->waiting.count)
        return NULL;
    void *item = queue->waiting.items[queue->head++];
    if (queue->head * 2 >= queue->waiting.count) {
        vector_remove_run(&queue->waiting, 0, queue->head);
        queue->head = 0;
    }
    return item;
}

void *queue_pop(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    void *item;
    while (!(item = take_first(queue)) && !queue->closed)
        pthread_cond_wait(&queue->filled, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    return item;
}

void *queue_try_pop(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    void *item = take_first(queue);
    pthread_mutex_unlock(&queue->lock);
    return item;
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->filled);
}
