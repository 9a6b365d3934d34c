/* Turns the records that map code into modules in a session's address spaces. */
#pragma once

#include "engine/session.h"

void mappings_apply_mmap(struct session *session, const struct mmap_record *record, uint64_t time);
void mappings_apply_ksymbol(struct session *session, const struct ksymbol_record *record,
                            uint64_t time);
