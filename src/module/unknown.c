#include "module/unknown.h"

#include <errno.h>

#include "base/compiler.h"

static const char record_with_cgperf[] =
    "Record with cgperf, which stores the names, or give a copy of the files with --symfs.";
static const char give_debug_file[] =
    "Install its debug symbols, name their folder with --debug-dir, or set DEBUGINFOD_URLS, "
    "and read the recording again.";
static const char give_debug_folder[] =
    "Read the recording again with --debug-dir, and the folder of its debug symbols.";

static const struct unknown_advice advice[UNKNOWN_REASON_COUNT] = {
    [UNKNOWN_NONE] = {"it is known"},
    [UNKNOWN_NOT_MAPPED] = {"the recording has no code at that address"},
    [UNKNOWN_FILE_GONE] = {"the file was gone before it could be read", record_with_cgperf},
    [UNKNOWN_FILE_DIFFERS] = {"the file at that path is not the one that ran", record_with_cgperf},
    [UNKNOWN_FILE_UNPROVEN] = {"nothing proves that the file at that path is the one that ran",
                               "Record with cgperf, or with perf record --buildid-mmap."},
    [UNKNOWN_FILE_UNREADABLE] = {"the file is not ELF, or is damaged"},
    [UNKNOWN_STRIPPED] = {"the file is stripped", give_debug_file},
    [UNKNOWN_NO_SYMBOL] = {"no symbol covers that address", give_debug_file},
    [UNKNOWN_KERNEL_HIDDEN] = {"the kernel hides its addresses from this user",
                               "Run as root or with CAP_SYSLOG, with kernel.kptr_restrict at "
                               "0 or 1."},
    [UNKNOWN_OTHER_KERNEL] = {"the recording is of another kernel",
                              "Give a copy of that kernel's /proc/kallsyms with --kallsyms."},
    [UNKNOWN_GUEST] = {"the code ran in a virtual machine", "Record inside the guest."},
    [UNKNOWN_FILE_DENIED] = {"this user may not read the file", "Run as root."},
    [UNKNOWN_NOT_A_FILE] = {"what is at that path is not an ordinary file"},
    [UNKNOWN_TOO_MANY_FILES] = {"too many files were open",
                                "Raise the limit on open files (ulimit -n)."},
    [UNKNOWN_OTHER_VDSO] = {"the vdso is that of another kernel, or of a 32-bit program"},
    [UNKNOWN_NOT_STORED] = {"the recording has no name for that address",
                            "Read it where the files are, or give a copy of them with --symfs."},
    [UNKNOWN_OVERWRITTEN] = {"the file was overwritten in place during the recording",
                             "Replace files by renaming, as install and mv do."},
    [UNKNOWN_FILE_MISSED] = {"the file was deleted or replaced before the recorder could open it",
                             "Record as root, or keep the file for a moment after it has run."},
    [UNKNOWN_SERVER_SILENT] = {"the file's FUSE or NFS server did not answer"},
};

struct unknown_advice unknown_reason_advice(enum unknown_reason reason, bool files_searched)
{
    if ((size_t)reason >= ARRAY_SIZE(advice))
        return (struct unknown_advice){"a newer cgperf gave the reason", "Upgrade cgperf."};
    if (!files_searched && (reason == UNKNOWN_STRIPPED || reason == UNKNOWN_NO_SYMBOL))
        return (struct unknown_advice){advice[reason].why, give_debug_folder};
    return advice[reason];
}

enum unknown_reason unknown_reason_of_errno(int errnum)
{
    switch (errnum) {
    case EACCES:
    case EPERM:
    case EWOULDBLOCK:
        return UNKNOWN_FILE_DENIED;
    case ENXIO:
    case ELOOP:
        return UNKNOWN_NOT_A_FILE;
    case EMFILE:
    case ENFILE:
        return UNKNOWN_TOO_MANY_FILES;
    case ETIMEDOUT:
        return UNKNOWN_SERVER_SILENT;
    default:
        return UNKNOWN_FILE_GONE;
    }
}

enum unknown_reason unknown_reason_prefer(enum unknown_reason first, enum unknown_reason second)
{
    return first == UNKNOWN_NONE || first == UNKNOWN_FILE_GONE ? second : first;
}
