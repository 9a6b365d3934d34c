/* What a recorder needs to know of the CPU that it runs on. Reading depends on the recorded one. */
#pragma once

/* The masks are perf's, for attr.sample_regs_user. */
#if defined(__x86_64__)
#define HOST_CPU_UNWINDS 1
#define HOST_CPU_REGISTER_MASK 0xff0fffULL
#elif defined(__aarch64__)
#define HOST_CPU_UNWINDS 0
#define HOST_CPU_REGISTER_MASK 0x1ffffffffULL
#else
#define HOST_CPU_UNWINDS 0
#define HOST_CPU_REGISTER_MASK 0ULL
#endif
