/* Gathers the cgroups' readings of one recording after another into a profile's usage. */
#pragma once

#include "engine/replay.h"
#include "profile/profile.h"

/* `keys` numbers the profile's series: it is zeroed for a new profile, and the caller frees it. */
void stored_usage_merge(struct profile *profile, struct interner *keys,
                        const struct replay *replay);
