/*
 * Sends a directory's windows to one receiver, in rounds of requests that are under way together.
 * Each runs on a thread of its own.
 */
#pragma once

#include "agent/upload/upload_state.h"

/* Finds out where to go on from. The caller has opened the receiver. */
struct error *uploader_prepare(struct uploader *uploader, const char *directory) MUST_CHECK;
/* Returns once the signal has said to stop. */
void uploader_run(struct uploader *uploader);
void uploader_free(struct uploader *uploader);
