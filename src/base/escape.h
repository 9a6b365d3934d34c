/*
 * Any bytes can be in a comm, a symbol or a path. These append such text so that it stays text, and
 * they are the only place that knows how. The result is always valid UTF-8.
 */
#pragma once

#include "base/buffer.h"

/* Control characters and bytes that are not UTF-8 become \xNN. */
void escape_terminal(struct buffer *out, const char *text);
/* The same, and `;` becomes `:`, so that the text is one frame of a folded stack. */
void escape_folded(struct buffer *out, const char *text);
/* The same as for a terminal, as one cell that a spreadsheet does not take for a formula. */
void escape_csv(struct buffer *out, const char *text);
/* A quoted string, or null for NULL. It is also safe inside an HTML script element. */
void escape_json(struct buffer *out, const char *text);
/* Bytes that are not UTF-8 become U+FFFD, and all else is kept. */
void escape_utf8(struct buffer *out, const char *text);
