# The source of the other seeds:
#   cc -nostdlib -static -s -Wl,-N,--build-id=none,--eh-frame-hdr frames.s -o indexed
#   cc -nostdlib -static -s -Wl,-N,--build-id=none,--no-eh-frame-hdr frames.s -o unindexed
	.globl _start
_start:	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	call *%rax
	.cfi_remember_state
	.cfi_def_cfa rbx, 24
	.cfi_offset rbx, -24
	call *%rax
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	call *%rax
	.cfi_escape 0x10, 6, 2, 0x76, 0, 0x0f, 3, 0x76, 0, 0x06
	call *%rax
	.cfi_restore_state
	call *%rax
	.cfi_endproc
	push %rbp
	call *%rax
	jz 1f
	pop %rbp
	ret
1:	call *%rax
	leave
	ret
	mov $15, %rax
	syscall
	call *%rax
	jmp *%rax
