/* Tries selectors, and remembers which of their values have matched, and what else there was. */
#pragma once

#include "base/interner.h"
#include "engine/select/selectors.h"

struct selector_state {
    const struct selector *selector;
    size_t count;  /* of its values */
    bool *matched; /* for each value */
    size_t unmatched;
    struct interner seen; /* what there was to match */
};

typedef VECTOR(struct selector_state) selector_states;

void selector_states_free(selector_states *states);

/* Every selector is tried, so that each knows whether it matched. */
bool selector_states_admit(selector_states *states, struct selector_context *context,
                           const struct candidate *candidate);

/* Warns of each value that matched nothing, and fails if a selector has only such values. */
struct error *selector_states_conclude(const selector_states *states,
                                       const struct selection *selection, struct time_span times)
    MUST_CHECK;
