#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "view/states.h"
#include "view/table.h"

/* Exactly, so that the states add up to the periods of the off-CPU event. */
#define SECONDS_FORMAT "%" PRIu64 ".%09" PRIu64
#define SECONDS(time) (time) / NS_PER_SECOND, (time) % NS_PER_SECOND

void states_print_csv(const struct state_table *states, struct output *output)
{
    CLEANUP(table_free) struct table table = {0};
    for (size_t i = 0; i < states->keys.count; i++)
        table_add_column(&table, sort_key_traits(states->keys.items[i])->name, TABLE_LEFT);
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
        table_add_column(&table, thread_state_name(state), TABLE_RIGHT);
    table_add_column(&table, "dominant", TABLE_LEFT);
    table_add_column(&table, "neighbours", TABLE_LEFT);

    CLEANUP(buffer_free) struct buffer scratch = {0};
    vector_for_each(row, &states->rows) {
        for (size_t i = 0; i < states->keys.count; i++)
            table_add_text(&table,
                           states_key_text(states, row->labels, states->keys.items[i], &scratch));
        for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
            table_add_number(&table, SECONDS_FORMAT, SECONDS(row->times[state]));
        table_add_text(&table, thread_state_name(state_row_dominant(row)));
        scratch.size = 0;
        states_put_neighbours(&scratch, states, row, SIZE_MAX);
        table_add_text(&table, buffer_text(&scratch));
    }
    table_print_csv(&table, output);
}

static void put_keys(struct buffer *out, const struct state_table *states, uint32_t labels)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    for (size_t i = 0; i < states->keys.count; i++) {
        enum sort_key key = states->keys.items[i];
        struct key_value value = key_value_of(states->profile, key, VALUES_FOR_PROGRAMS, labels, 0);
        buffer_printf(out, "\"%s\": ", sort_key_traits(key)->name);
        if (value.shape == VALUE_NUMBER)
            buffer_put_decimal(out, value.number, 0);
        else
            escape_json(out, states_key_text(states, labels, key, &scratch));
        buffer_put_text(out, ", ");
    }
}

static void put_neighbours(struct buffer *out, const struct profile *profile,
                           const struct state_row *row)
{
    static const struct labels not_recorded;
    vector_for_each(neighbour, &row->neighbours) {
        const struct labels *labels = neighbour->labels == PROFILE_NOT_RECORDED
                                          ? &not_recorded
                                          : &profile->labels.items[neighbour->labels];
        buffer_put_text(out, neighbour == row->neighbours.items ? "{" : ", {");
        buffer_put_text(out, "\"cgroup\": ");
        escape_json(out, labels->cgroup);
        buffer_put_text(out, ", \"container\": ");
        escape_json(out, labels->container);
        buffer_printf(out, ", \"seconds\": " SECONDS_FORMAT "}", SECONDS(neighbour->time));
    }
}

void states_print_json(const struct state_table *states, struct output *output)
{
    struct buffer *out = &output->buffer;
    buffer_put_text(out, "{\"states\": [");
    vector_for_each(row, &states->rows) {
        buffer_put_text(out, row == states->rows.items ? "\n {" : ",\n {");
        put_keys(out, states, row->labels);
        for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
            buffer_printf(out, "\"%s\": " SECONDS_FORMAT ", ", thread_state_name(state),
                          SECONDS(row->times[state]));
        buffer_printf(out, "\"dominant\": \"%s\", \"neighbours\": [",
                      thread_state_name(state_row_dominant(row)));
        put_neighbours(out, states->profile, row);
        buffer_put_text(out, "]}");
        output_flush_if_full(output);
    }
    buffer_put_text(out, "]}\n");
}
