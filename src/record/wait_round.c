#include "record/wait_round.h"

void wait_round_free(struct wait_round *round)
{
    vector_for_each(site, &round->retired_sites) {
        vector_free(&(*site)->callchain);
        free(*site);
    }
    vector_free(&round->retired_sites);
    vector_free(&round->new_sites);
    vector_free(&round->amounts);
}
