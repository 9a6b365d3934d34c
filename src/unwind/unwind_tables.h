/* What one file says about its frames, and the rule that follows for an address. */
#pragma once

#include "elf/frame_table.h"
#include "unwind/cfi_row.h"
#include "unwind/rule.h"

struct unwind_tables;

/* NULL for a file of another CPU. The file outlives the tables, which any thread may read. */
struct unwind_tables *unwind_tables_load(struct elf_file *file) MUST_CHECK;
void unwind_tables_free(struct unwind_tables *tables);

/* Each thread has its own. */
struct rule_workspace {
    struct cfi_scratch scratch;
    struct cfi_row row; /* of the last rule, if that was RULE_ROW */
    uint64_t work;      /* grows by about one for each byte that is interpreted */
};

/* `offset` is in the file, and is a return address unless `interrupted`. */
struct rule unwind_tables_find_rule(const struct unwind_tables *tables, uint64_t offset,
                                    bool interrupted, struct rule_workspace *workspace);
