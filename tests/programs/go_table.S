/*
 * Two functions, and the table that Go's linker would write for them.
 *
 *     cc -nostdlib -static -s -DLAYOUT=126 go_table.S
 *
 * LAYOUT is 102, 116, 118 or 126. With -DMERGED the table has no section of its own.
 */
    .text
    .globl _start
_start:
    .fill 16, 1, 0x90
first:
    .fill 32, 1, 0x90
second:
    .fill 32, 1, 0x90
end:

#if LAYOUT >= 118
#define FIELD .long
#define ENTRY(function) function - first
#else
#define FIELD .quad
#define ENTRY(function) function
#endif
#if LAYOUT == 102
#define BASE(part) table
#else
#define BASE(part) part
#endif

#ifdef MERGED
    .section .go.buildinfo, "aw"
    .byte 0
    .section .data.rel.ro, "aw"
    .long 0xfffffff1, 0x08010000, 0, 0 /* only looks like a table */
#else
    .section .gopclntab, "a"
#endif
    .balign 8
table:
#if LAYOUT == 102
    .long 0xfffffffb, 0x08010000
    .quad 2
#elif LAYOUT == 116
    .long 0xfffffffa, 0x08010000
    .quad 2, 1
#elif LAYOUT == 118
    .long 0xfffffff0, 0x08010000
    .quad 2, 1, first
#else
    .long 0xfffffff1, 0x08010000
    .quad 2, 1, 0
#endif
#if LAYOUT != 102
    .quad names - table, unit_files - table, files - table, values - table, index - table
#endif

index:
    FIELD ENTRY(first), first_record - BASE(index)
    FIELD ENTRY(second), second_record - BASE(index)
    FIELD ENTRY(end)
    .long unit_files - table
first_record:
    FIELD ENTRY(first)
    .long first_name - BASE(names), 0, 0
    .long stack - BASE(values), file - BASE(values), lines - BASE(values), 0, 0
second_record:
    FIELD ENTRY(second)
    .long second_name - BASE(names), 0, 0, 0, 0, 0, 0, 0
unit_files:
    .long 2, file_name - BASE(files)
names:
first_name:
    .asciz "main.first"
second_name:
    .asciz "main.(*T).second"
files:
file_name:
    .asciz "/src/main.go"
values:
    .byte 0
stack: /* 24 bytes of code, and so 8 of padding */
    .byte 2, 24, 0
file:
    .byte 4, 24, 0
lines: /* line 9 for 8 bytes, then line 7 */
    .byte 20, 8, 3, 16, 0

#if LAYOUT == 126
    .section .go.module, "aw"
    .quad table
    .fill 19, 8, 0
    .quad first, end, first
#endif
