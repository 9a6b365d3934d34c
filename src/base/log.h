/* Messages on stderr. Each is one line with control characters escaped; any thread may call. */
#pragma once

#include "base/error.h"

void log_note(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Both print the message, then the cure on a line of its own, and free the error. */
enum exit_status log_error(struct error *error);
void log_error_as_warning(struct error *error);
