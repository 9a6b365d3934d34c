/* Facts about the kernel that is running now. Any thread may ask. */
#pragma once

#include "base/build_id.h"
#include "elf/elf_file.h"

/* Of a module, or of the kernel itself for NULL. Zeroed if it has none or is not loaded. */
struct build_id running_kernel_build_id(const char *module_name);

/* 0 if the module is not loaded, or its address is hidden. */
uint64_t running_kernel_module_address(const char *module_name);

/* A copy of this process's vdso, for the caller to close; or NULL. */
struct elf_file *running_kernel_vdso(void) MUST_CHECK;

/* How far CLOCK_MONOTONIC is ahead of the clock that perf uses by default. 0 if that is denied. */
int64_t running_kernel_perf_clock_lag(void);
