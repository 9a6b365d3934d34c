/* What each of our own records does to a session. */
#pragma once

#include "engine/session.h"

/* EXTENSION_FILE, EXTENSION_MAPPING, EXTENSION_NAMES and EXTENSION_LINES. */
enum extension_outcome stored_names_apply(struct session *session, struct extension extension);
/* EXTENSION_CONTAINER. */
enum extension_outcome stored_container_apply(struct session *session, struct extension extension);
/* EXTENSION_JIT_CODE and EXTENSION_JIT_RUNTIME. */
enum extension_outcome stored_jit_apply(struct session *session, struct extension extension);
