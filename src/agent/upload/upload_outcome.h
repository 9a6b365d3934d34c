/* What a receiver's answers mean for the ledger, the series, the counters and the log. */
#pragma once

#include "agent/upload/upload_round.h"
#include "agent/upload/upload_state.h"

/* For requests that have been judged. Returns how long to wait before the next round. */
uint64_t upload_outcome_apply(struct uploader *uploader, const upload_requests *ended);

/* Nothing can be sent for now. Returns how long to wait. */
uint64_t upload_outcome_back_off(struct uploader *uploader, const char *reason);
