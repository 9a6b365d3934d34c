/* Records that say what a file's header would, for pipes and for files whose writer is killed. */
#pragma once

#include "format/feature_encode.h"

/* An ATTR record with the ids from `first_id` on. Those that do not fit go into further ones. */
void attr_records_encode(struct buffer *out, const struct event *event, size_t first_id);
/* The same ids in extension records, which unlike a second ATTR make no second event for perf. */
void event_ids_records_encode(struct buffer *out, const struct event *event, size_t first_id);
void event_name_record_encode(struct buffer *out, const struct event *event);
/* Nothing is appended for a feature that is absent or does not fit in a record. */
void feature_record_encode(struct buffer *out, const struct feature_source *source, unsigned id);
void tracing_data_record_encode(struct buffer *out, const struct buffer *tracing_data);
