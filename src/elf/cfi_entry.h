/* The entries of .eh_frame and .debug_frame: a CIE for many functions, and an FDE for each. */
#pragma once

#include "base/buffer.h"
#include "elf/elf_file.h"

enum {
    CFI_MAX_FDE_SIZE = 256 << 10,
    CFI_MAX_CIE_SIZE = 256,
};

/* Where entries are: in memory or, if there are no `bytes`, at `address` in the file. */
struct cfi_section {
    struct elf_file *file;
    const uint8_t *bytes;
    uint64_t size;
    uint64_t address;
    bool is_debug_frame;
    struct cursor head; /* of one in the file, if it is at hand: most FDEs share the first CIEs */
};

/* An FDE, with what its CIE adds. The cursors borrow from the section or from the scratch. */
struct cfi_function {
    uint64_t start;
    uint64_t size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    bool is_signal_frame;
    struct cursor common_instructions;
    struct cursor instructions;
};

/* Bytes that were read from a file. */
struct cfi_room {
    uint64_t file_id;
    uint64_t offset;
    struct buffer bytes;
};

/* Room for entries that are read from a file. Zeroed is empty. */
struct cfi_scratch {
    /* Unless it is 0, it tells the file from all others, and entries are kept for the next time. */
    uint64_t file_id;
    struct cfi_room fde;
    struct cfi_room cie;
    struct cfi_room *recent_fdes;
};

void cfi_scratch_free(struct cfi_scratch *scratch);

/* False unless a sound FDE is at `offset` in the section. */
bool cfi_function_read(const struct cfi_section *section, uint64_t offset,
                       struct cfi_scratch *scratch, struct cfi_function *function) MUST_CHECK;

/* For a section in memory: where the entry at `offset` ends, or 0 if it is cut short. */
uint64_t cfi_entry_end(const struct cfi_section *section, uint64_t offset);

/* Reads a pointer in a DW_EH_PE encoding. `address` is where the pointer itself is loaded. */
uint64_t cfi_pointer_read(const struct elf_file *file, struct cursor *in, uint8_t encoding,
                          uint64_t address);
