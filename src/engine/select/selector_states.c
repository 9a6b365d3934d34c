#include "engine/select/selector_states.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

enum {
    MAX_LISTED = 20
};

void selector_states_free(selector_states *states)
{
    vector_for_each(state, states) {
        free(state->matched);
        interner_free(&state->seen);
    }
    vector_free(states);
}

static void note_seen(struct selector_state *state, const struct selector_context *context,
                      const struct candidate *candidate)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (state->selector->describe)
        state->selector->describe(context, candidate, &text);
    for (char *rest = buffer_text(&text), *line; (line = text_next_line(&rest));)
        interner_text(&state->seen, line);
}

bool selector_states_admit(selector_states *states, struct selector_context *context,
                           const struct candidate *candidate)
{
    bool all = true;
    vector_for_each(state, states) {
        bool any = false;
        for (size_t i = 0; i < state->count; i++) {
            const void *value = selector_value(state->selector, context->selection, i);
            if (!state->selector->matches(context, value, candidate))
                continue;
            any = true;
            state->unmatched -= !state->matched[i];
            state->matched[i] = true;
        }
        if (state->unmatched)
            note_seen(state, context, candidate);
        all &= any;
    }
    return all;
}

static struct error *say_what_exists(const struct selector_state *state, struct time_span times,
                                     struct error *error)
{
    if (!state->selector->describe)
        return error_cure(error, "The samples run from %.6f to %.6f.",
                          floor((double)times.since / NS_PER_US) / 1e6,
                          ceil((double)times.until / NS_PER_US) / 1e6);
    if (!interner_count(&state->seen))
        return error_cure(error, "%s", state->selector->if_none);

    CLEANUP(vector_free) text_vector seen = {0};
    for (uint32_t id = 0; id < interner_count(&state->seen); id++)
        vector_push(&seen, interner_key(&state->seen, id));
    text_vector_sort(&seen);
    AUTO_FREE char *list = text_join(&seen, ", ", MAX_LISTED);
    return error_cure(error, "There are samples in: %s", list);
}

struct error *selector_states_conclude(const selector_states *states,
                                       const struct selection *selection, struct time_span times)
{
    vector_for_each(state, states) {
        if (!state->unmatched)
            continue;
        CLEANUP(buffer_free) struct buffer values = {0};
        for (size_t i = 0; i < state->count; i++) {
            if (state->matched[i])
                continue;
            buffer_put_text(&values, values.size ? ", " : " ");
            state->selector->spell(selector_value(state->selector, selection, i), &values);
        }
        struct error *error = say_what_exists(
            state, times,
            error_new("no sample matches %s%s", state->selector->option, buffer_text(&values)));
        if (state->unmatched == state->count)
            return error;
        log_error_as_warning(error);
    }
    return NULL;
}
