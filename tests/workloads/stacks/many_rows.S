/* A plugin with ROWS rows of CFI and then SIZES frame sizes. It spends its time under one frame of every 100th size. */
        .text
        .type filler, @function
filler:
        .cfi_startproc
        .rept ROWS / 2
        .cfi_escape 0x41, 0x0e, 16, 0x41, 0x0e, 8 /* a byte on, the frame has 16 bytes; another on, it has 8 */
        .endr
        .fill ROWS / 2, 2, 0x5850 /* push %rax; pop %rax */
        ret
        .cfi_endproc
        .size filler, . - filler

        .type count_down, @function
count_down:
        .cfi_startproc
        mov $2000000, %ecx
1:      dec %ecx
        jnz 1b
        ret
        .cfi_endproc
        .size count_down, . - count_down

        .type sized, @function
sized:
        .set size, 8
        .rept SIZES
        .cfi_startproc
        sub $size, %rsp
        .cfi_adjust_cfa_offset size
        .if size % 1600 == 8
        call count_down
        .endif
        add $size, %rsp
        .cfi_adjust_cfa_offset -size
        nop
        .cfi_endproc
        .set size, size + 16
        .endr
        ret
        .size sized, . - sized

        .globl enter_plugin
        .type enter_plugin, @function
enter_plugin:
        .cfi_startproc
        jmp sized
        .cfi_endproc
        .size enter_plugin, . - enter_plugin

        .section .note.GNU-stack, "", @progbits
