/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the recorder tells the runtimes' programs, and what they send back. */
#pragma once

#include "bpf/user_registers.h"

enum {
    RUNTIME_MOST_PROGRAMS = 16,
    RUNTIME_MOST_PROCESSES = 8192,
    RUNTIME_PARAMETER_WORDS = 31,
    RUNTIME_KNOWN_IDENTITIES = 1 << 16,
    PAYLOAD_MOST_FRAMES = 1024,
    DESCRIPTION_LARGEST_PART = 16 << 10,
    STACK_MESSAGE_LARGEST = 63 << 10,
};

/* The rings of a CPU whose samples get frames. */
enum payload_ring {
    PAYLOAD_RING_SAMPLES,
    PAYLOAD_RING_SWITCHES,
    PAYLOAD_RING_COUNT,
};

struct runtime_process {
    unsigned long long program; /* the runtime's place in the table */
    unsigned long long parameters[RUNTIME_PARAMETER_WORDS];
};

/* The first word of a message. */
enum message_kind {
    MESSAGE_PAYLOAD = 1,
    MESSAGE_DESCRIPTION,
    MESSAGE_STACK,
    MESSAGE_SOCKET_WAIT, /* of the next sample. The second word says which kind */
};

/* The numbers are those of enum wait_hint. */
enum socket_wait {
    SOCKET_UNKNOWN,
    SOCKET_AWAITS_REPLY,
    SOCKET_AWAITS_REQUEST,
    SOCKET_LOOP_HELD,
    SOCKET_NONE_BUT_STORAGE,
    SOCKET_LOOP_MAY_BE_HELD,
};

enum {
    LATE_REPLY = 10 * 1000 * 1000 /* nanoseconds, from which on a reply holds an event loop */
};

/* Where a frame goes among the native ones. */
enum frame_place {
    PLACE_WITH_CALLER, /* directly inside the next frame */
    /* Directly outside the native frame that holds `stack_address`, or for generated code, instead.
     */
    PLACE_AT_ADDRESS,
    PLACE_AT_ENTRY,    /* where, inside its caller, the stack enters the file at `stack_address` */
    PLACE_AT_FUNCTION, /* of several such entries, that which leads to the function there */
    PLACE_INSTEAD,     /* in the place of the native frame that holds `stack_address` */
    /*
     * Directly outside the next call of the runtime's evaluator. Unless it is 0, `stack_address` is
     * a value that the evaluator's caller keeps in a preserved register.
     */
    PLACE_AT_EVALUATOR,
    PLACE_AT_ROOT, /* outside them all, since it waits on another stack */
};

struct payload_frame {
    /* Of its function's description, or 0 if it has none. Equal only where those are equal. */
    unsigned long long identity;
    unsigned long long stack_address;
    unsigned position; /* the runtime's own, as is `kind`: such as the offset of an instruction */
    unsigned short kind;
    unsigned short place;
};

/* It goes directly ahead of its sample, with only the frames that are in use. */
struct payload {
    struct payload_header {
        unsigned kind;
        unsigned program;
        unsigned frame_count;
        unsigned is_cut; /* there were more, or they could not be read */
        /* The user registers, by which its sample is recognised. */
        unsigned long long ip, sp;
        /* Unless 0: the runtime's own stack, which may be a thread's first native frame. */
        unsigned long long own_stack;
    } header;
    struct payload_frame frames[PAYLOAD_MOST_FRAMES]; /* innermost first */
};

/* The next sample's stack. Its bytes follow, but for those that it keeps. */
struct stack_header {
    unsigned kind;
    unsigned size;
    unsigned kept;   /* at its end, from the end of the CPU's last */
    unsigned number; /* one more than that one's */
};

/* What names a function, sent when it is first seen. Each part is a 32-bit size and its bytes. */
struct description_header {
    unsigned kind;
    unsigned size; /* of the parts that follow */
    unsigned long long identity;
};
