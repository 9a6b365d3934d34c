/* Turns the records that map code into modules in a session's address spaces. */
#pragma once

#include "engine/session.h"

/* Executable memory with no file behind it. */
bool mmap_record_is_jit_code(const struct mmap_record *record);

/* Ahead of its turn, so that a path that several files had is distrusted from the start. */
void mappings_foresee(struct session *session, const struct mmap_record *record);

void mappings_apply_mmap(struct session *session, const struct mmap_record *record, uint64_t time);
void mappings_apply_ksymbol(struct session *session, const struct ksymbol_record *record,
                            uint64_t time);
