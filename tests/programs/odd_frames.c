/*
 * usage: odd_frames FUNCTION
 *
 * Spends time below a function whose call frame information is unusual, wrong or absent, and then
 * as much again in plain code.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

__attribute__((noipa)) void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 200000; i++) {
        }
}

#define FUNCTION(name, before, after)                                                 \
    __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": " before \
            "; call spin; " after "; .size " #name ", . - " #name)
#define WITH_CFI(name, cfi)                                                   \
    FUNCTION(name, ".cfi_startproc; push %rax; .cfi_def_cfa_offset 16; " cfi, \
             "pop %rax; ret; .cfi_endproc")

/* Sound. */
FUNCTION(cfa_in_rbx,
         ".cfi_startproc; push %rbx; .cfi_offset rbx, -16; mov %rsp, %rbx; .cfi_def_cfa rbx, 16;"
         "sub $100, %rsp; and $-64, %rsp",
         "mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc");
WITH_CFI(cfa_by_expression, ".cfi_escape 0x0f, 6, 0x77, 0, 0x34, 0x34, 0x1e, 0x22");
FUNCTION(no_cfi, "push %rbp; push %rbx; sub $24, %rsp; mov $1, %ebp",
         "add $24, %rsp; pop %rbx; pop %rbp; ret");
/* It has no way to a return: spin() is followed by a jump that only the running program knows. */
FUNCTION(no_cfi_and_no_return, "push %rbx; sub $32, %rsp",
         "lea 1f(%rip), %rax; jmp *%rax; 1: add $32, %rsp; pop %rbx; ret");

/* Broken. */
WITH_CFI(endless_expression, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
WITH_CFI(divides_by_zero, ".cfi_escape 0x0f, 3, 0x31, 0x30, 0x1b");
WITH_CFI(remembers_too_much, ".rept 500; .cfi_escape 0x0a; .endr");
WITH_CFI(stands_still, ".cfi_def_cfa_offset 0");
WITH_CFI(returns_to_itself, ".cfi_same_value rip");
/* This makes the function pointer in %rax look like the return address. */
FUNCTION(wrong_offset, ".cfi_startproc; lea spin(%rip), %rax; push %rax",
         "pop %rax; ret; .cfi_endproc");
/* Nothing to go by, and a frame pointer that leads to a function pointer. */
FUNCTION(false_frame_pointer,
         "push %rbp; lea spin(%rip), %rax; push %rax; push %rax; mov %rsp, %rbp; xchg %rsp, %rbp",
         "lea 1f(%rip), %rax; jmp *%rax; 1: add $16, %rsp; pop %rbp; ret");

/* As a JIT would make it. */
__attribute__((noipa)) void generated(void)
{
    /* push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret */
    static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof(code));
    ((void (*)(void (*)(void)))page)(spin);
    munmap(page, 4096);
}

int main(int count, char **arguments)
{
    void (*function)(void) = count > 1 ? (void (*)(void))dlsym(NULL, arguments[1]) : NULL;
    if (!function)
        return 2;
    function();
    spin();
    return 0;
}
