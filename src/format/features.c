#include "format/features.h"

void features_free(struct features *features)
{
    vector_free(&features->command_line);
    vector_free(&features->build_ids);
    vector_free(&features->pmus);
    buffer_free(&features->tracing_data);
    arena_free(&features->storage);
    *features = (struct features){0};
}

const char *feature_name(uint64_t id)
{
    static const char *const names[] = {
        NULL,
        "TRACING_DATA",
        "BUILD_ID",
        "HOSTNAME",
        "OSRELEASE",
        "VERSION",
        "ARCH",
        "NRCPUS",
        "CPUDESC",
        "CPUID",
        "TOTAL_MEM",
        "CMDLINE",
        "EVENT_DESC",
        "CPU_TOPOLOGY",
        "NUMA_TOPOLOGY",
        "BRANCH_STACK",
        "PMU_MAPPINGS",
        "GROUP_DESC",
        "AUXTRACE",
        "STAT",
        "CACHE",
        "SAMPLE_TIME",
        "MEM_TOPOLOGY",
        "CLOCKID",
        "DIR_FORMAT",
        "BPF_PROG_INFO",
        "BPF_BTF",
        "COMPRESSED",
        "CPU_PMU_CAPS",
        "CLOCK_DATA",
        "HYBRID_TOPOLOGY",
        "PMU_CAPS",
        "CPU_DOMAIN_INFO",
        "E_MACHINE",
        "CLN_SIZE",
        "MEMORY_RANGES",
    };
    return id < ARRAY_SIZE(names) ? names[id] : NULL;
}
