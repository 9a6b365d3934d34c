#include "base/cursor.h"
#include "unwind/cpu.h"

/* ---- Registers. DWARF's order is ax dx cx bx si di bp sp, r8 to r15, ip. ---- */

const uint8_t cpu_preserved_registers[PRESERVED_COUNT] = {3, 12, 13, 14, 15};

bool cpu_is_called(const char *arch)
{
    return !strcmp(arch, "x86_64");
}

unsigned cpu_sample_bit(unsigned dwarf_register)
{
    static const uint8_t bits[REGISTER_COUNT] = {0,  3,  2,  1,  4,  5,  6,  7, 16,
                                                 17, 18, 19, 20, 21, 22, 23, 8};
    return bits[dwarf_register];
}

unsigned cpu_signal_slot(unsigned dwarf_register)
{
    enum {
        CONTEXT_REGISTERS_AT = 40 /* in ucontext_t */
    };
    static const uint8_t words[REGISTER_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                  1,  2,  3,  4,  5, 6, 7,  16};
    return CONTEXT_REGISTERS_AT + words[dwarf_register] * WORD_SIZE;
}

/* ---- The length of an instruction. ---- */

/*
 * What follows each opcode: `.` nothing, `m` a ModRM operand, `b`, `w` and `d` a constant of 1, 2
 * and 4 bytes, `z` one of 2 or 4, `v` one of 2, 4 or 8, `a` an address, `B` and `Z` a ModRM operand
 * and then `b` or `z`, `t` a ModRM operand and, for TEST, a constant. `p` is a prefix, and `x`
 * never completes in user code.
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "xxxxxxxxxxxxxxxx"
                                     "................"
                                     "xxxmppppzZbBxxxx"
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZx.xxxbxx"
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbxxxxddxbxxxx"
                                     "pxppx.tt..xx..mm";

static const char two_byte_forms[] = "mmmmx.xxxxxxxm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "xxxxxxxxmmmmmmmm"
                                     "x.x.xxxxxxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "xx.mBmxxxxxmBmmm"
                                     "mmmmmmmmmxBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmx";

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,

    /* As instructions number them. */
    RSP = 4,
    RBP = 5,
    RIP = 16,
    NO_REGISTER = 17,
};

enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

struct parts {
    bool short_operand;
    bool short_address;
    uint8_t rex;
    unsigned map;
    uint8_t opcode;
    unsigned extension; /* the middle bits of ModRM, which some opcodes take as more opcode */
    unsigned reg;       /* the same bits as a register */
    unsigned direct;    /* the other operand, if it is a register */
    unsigned base;      /* or if it is memory at this register plus `displacement` alone */
    int64_t displacement;
    int64_t constant;
};

static int64_t read_signed(struct cursor *in, unsigned size)
{
    const uint8_t *bytes = cursor_take(in, size);
    uint64_t value = bytes && size && bytes[size - 1] & 0x80 ? UINT64_MAX : 0;
    while (bytes && size)
        value = value << 8 | bytes[--size];
    return (int64_t)value;
}

/* Returns the opcode's form. */
static char read_opcode(struct cursor *in, struct parts *parts)
{
    uint8_t byte;
    while (one_byte_forms[byte = cursor_u8(in)] == 'p') {
        parts->short_operand |= byte == 0x66;
        parts->short_address |= byte == 0x67;
    }
    if ((byte & 0xf0) == 0x40) {
        parts->rex = byte;
        byte = cursor_u8(in);
    }

    if (byte == 0x0f) {
        byte = cursor_u8(in);
        parts->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        parts->opcode = parts->map == MAP_0F ? byte : cursor_u8(in);
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
        uint8_t selector = cursor_u8(in);
        parts->map = byte == 0xc5 ? MAP_0F : selector & 7;
        cursor_take(in, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        parts->opcode = cursor_u8(in);
    } else {
        parts->opcode = byte;
        return one_byte_forms[byte];
    }
    if (parts->map == MAP_0F)
        return two_byte_forms[parts->opcode];
    return parts->map == MAP_0F3A ? 'B' : 'm';
}

static void read_modrm(struct cursor *in, struct parts *parts)
{
    uint8_t modrm = cursor_u8(in);
    unsigned mode = modrm >> 6, low = modrm & 7, high = parts->rex & REX_B ? 8 : 0;
    parts->extension = modrm >> 3 & 7;
    parts->reg = parts->extension | (parts->rex & REX_R ? 8 : 0);
    if (mode == 3) {
        parts->direct = low | high;
        return;
    }

    bool has_sib = low == RSP, indexed = false;
    if (has_sib) {
        uint8_t sib = cursor_u8(in);
        indexed = (sib >> 3 & 7) != RSP || parts->rex & REX_X;
        low = sib & 7;
    }
    bool no_base = mode == 0 && low == RBP;
    parts->displacement = read_signed(in, no_base || mode == 2 ? 4 : mode);
    if (no_base)
        parts->base = has_sib ? NO_REGISTER : RIP;
    else if (!indexed)
        parts->base = low | high;
}

static unsigned constant_size(char form, const struct parts *parts)
{
    unsigned operand_size = parts->short_operand && !(parts->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return operand_size;
    case 'v':
        return parts->rex & REX_W ? 8 : operand_size;
    case 'a':
        return parts->short_address ? 4 : 8;
    case 't':
        return parts->extension > 1 ? 0 : parts->opcode & 1 ? operand_size : 1;
    default:
        return 0;
    }
}

/* ---- What an instruction does. ---- */

static struct instruction effect(enum instruction_effect kind, int64_t operand)
{
    return (struct instruction){.effect = kind, .operand = operand};
}

static struct instruction effect_of_move(unsigned to, unsigned from, int64_t offset)
{
    if (to == RBP && from == RSP)
        return effect(EFFECT_FP_FROM_SP, offset);
    if (to != RSP)
        return effect(EFFECT_NONE, 0);
    if (from == RSP)
        return effect(EFFECT_MOVE_SP, offset);
    return effect(from == RBP ? EFFECT_SP_FROM_FP : EFFECT_LOSE_SP, offset);
}

static struct instruction effect_of_arithmetic(const struct parts *parts)
{
    enum {
        ADD = 0,
        SUBTRACT = 5,
        CMP = 7
    };
    if (parts->direct != RSP || parts->extension == CMP)
        return effect(EFFECT_NONE, 0);
    if (parts->extension == ADD || parts->extension == SUBTRACT)
        return effect(EFFECT_MOVE_SP, parts->extension == ADD ? parts->constant : -parts->constant);
    return effect(EFFECT_LOSE_SP, 0);
}

static struct instruction effect_of_opcode_ff(const struct parts *parts)
{
    switch (parts->extension) {
    case 2:
        return effect(EFFECT_CALL, 0);
    case 4:
        return effect(parts->base == RIP ? EFFECT_RETURN : EFFECT_INDIRECT_JUMP, 0);
    case 6:
        return effect(EFFECT_MOVE_SP, -WORD_SIZE);
    default:
        return effect(parts->extension < 2 ? EFFECT_NONE : EFFECT_HALT, 0);
    }
}

static struct instruction effect_of_one_byte(const struct parts *parts)
{
    bool of_rbp = (parts->opcode & 7) == RBP && !(parts->rex & REX_B);
    switch (parts->opcode) {
    case 0x01: /* add, and, sub */
    case 0x21:
    case 0x29:
        return effect(parts->direct == RSP ? EFFECT_LOSE_SP : EFFECT_NONE, 0);
    case 0x03:
    case 0x23:
    case 0x2b:
        return effect(parts->reg == RSP ? EFFECT_LOSE_SP : EFFECT_NONE, 0);
    case 0x87: /* xchg */
        return effect(parts->reg == RSP || parts->direct == RSP ? EFFECT_LOSE_SP : EFFECT_NONE, 0);
    case 0x50 ... 0x57:
        return effect(of_rbp ? EFFECT_PUSH_FP : EFFECT_MOVE_SP, -WORD_SIZE);
    case 0x58 ... 0x5f:
        return effect(of_rbp ? EFFECT_POP_FP : EFFECT_MOVE_SP, WORD_SIZE);
    case 0x68: /* push a constant or the flags */
    case 0x6a:
    case 0x9c:
        return effect(EFFECT_MOVE_SP, -WORD_SIZE);
    case 0x8f: /* pop to memory or the flags */
    case 0x9d:
        return effect(EFFECT_MOVE_SP, WORD_SIZE);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return effect(EFFECT_BRANCH, parts->constant);
    case 0x81:
    case 0x83:
        return effect_of_arithmetic(parts);
    case 0x89:
        return effect_of_move(parts->direct, parts->reg, 0);
    case 0x8b:
        if (parts->reg == RBP && parts->base == RSP && parts->rex & REX_W)
            return effect(EFFECT_LOAD_FP, parts->displacement);
        if (parts->reg == RBP && parts->base == RBP && !parts->displacement)
            return effect(EFFECT_FOLLOW_FP, 0);
        return effect_of_move(parts->reg, parts->direct, 0);
    case 0x8d: /* lea */
        return effect_of_move(parts->reg, parts->base, parts->displacement);
    case 0xc2:
    case 0xc3:
        return effect(EFFECT_RETURN, 0);
    case 0xc9:
        return effect(EFFECT_LEAVE, 0);
    case 0xe8:
        return effect(EFFECT_CALL, parts->constant);
    case 0xe9:
    case 0xeb:
        return effect(EFFECT_JUMP, parts->constant);
    case 0xff:
        return effect_of_opcode_ff(parts);
    default:
        return effect(EFFECT_NONE, 0);
    }
}

struct instruction cpu_decode(const uint8_t *code, size_t size)
{
    struct cursor in = cursor_over(code, MIN(size, (size_t)MAX_INSTRUCTION_SIZE));
    struct parts parts = {.direct = NO_REGISTER, .base = NO_REGISTER};
    char form = read_opcode(&in, &parts);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_modrm(&in, &parts);
    parts.constant = read_signed(&in, constant_size(form, &parts));
    if (in.failed || form == 'x')
        return (struct instruction){.effect = EFFECT_HALT, .size = 1};

    struct instruction instruction = parts.map == MAP_ONE_BYTE ? effect_of_one_byte(&parts)
                                     : form == 'd' ? effect(EFFECT_BRANCH, parts.constant)
                                                   : effect(EFFECT_NONE, 0);
    instruction.size = (unsigned)(in.at - code);
    return instruction;
}

/* ---- Code that is known by sight. ---- */

#define CODE_IS(bytes, literal) (!memcmp((bytes), (literal), sizeof(literal) - 1))

static const uint8_t *skip_endbr64(const uint8_t *code)
{
    return CODE_IS(code, "\xf3\x0f\x1e\xfa") ? code + 4 : code;
}

bool cpu_follows_call(const struct code_window *code)
{
    /* Prefixes do not change where a call ends, and without them none is longer than 7 bytes. */
    for (unsigned size = 2; size <= 7; size++) {
        const uint8_t *start = code->before + sizeof(code->before) - size;
        if (*start != 0xe8 && *start != 0xff)
            continue;
        struct instruction instruction = cpu_decode(start, size);
        if (instruction.effect == EFFECT_CALL && instruction.size == size)
            return true;
    }
    return false;
}

bool cpu_is_signal_trampoline(const struct code_window *code, bool interrupted)
{
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00" /* mov $15, %rax */
                                    "\x0f\x05";                    /* syscall */
    const uint8_t *here = (const uint8_t *)code + sizeof(code->before);
    return CODE_IS(here, sigreturn) ||
           (interrupted && (CODE_IS(here - 7, sigreturn) || CODE_IS(here - 9, sigreturn)));
}

bool cpu_is_root_stub(const struct code_window *code)
{
    /* musl's clone exits with the thread's result; glibc's makecontext goes to the next one. */
    return CODE_IS(code->after, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05\xf4") ||
           CODE_IS(skip_endbr64(code->after), "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff");
}

size_t cpu_entry_stub_size(const uint8_t *code, size_t size)
{
    if (size < 8)
        return 0;
    /* A program clears %rbp, and its one call never returns. glibc's loader ends with a jump. */
    const uint8_t *first = skip_endbr64(code);
    bool is_program = CODE_IS(first, "\x31\xed") || CODE_IS(first, "\x48\x31\xed");
    if (!is_program && !CODE_IS(first, "\x48\x89\xe7"))
        return 0;

    for (size_t at = 0; at < size;) {
        struct instruction instruction = cpu_decode(code + at, size - at);
        at += instruction.size;
        if (instruction.effect == (is_program ? EFFECT_CALL : EFFECT_INDIRECT_JUMP))
            return at;
        if (instruction.effect == EFFECT_HALT || instruction.effect == EFFECT_RETURN)
            break;
    }
    return 0;
}
