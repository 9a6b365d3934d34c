/* What the cgroups' own files said of each row of the overview, in the steps of its timeline. */
#pragma once

#include "view/flame.h"
#include "view/flame_timeline.h"

/* As a JSON array; page/types.d.ts has its shape. */
void flame_usage_put_json(struct buffer *out, const struct profile *profile, enum flame_grouping by,
                          const struct flame_timeline *timeline);
