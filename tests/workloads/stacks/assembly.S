/* Routines as people write them by hand. Each leaves an address in `decoy` where a guess would look for the caller. */
        .macro routine name
        .globl \name
        .type \name, @function
        .p2align 4
\name:
        .endm

        .macro end name
        .size \name, . - \name
        .endm

        .macro spin_over_decoys
        lea decoy + 1(%rip), %rdx
        mov %rdx, (%rsp)
        mov %rdx, 8(%rsp)
        mov $100000, %ecx
1:      dec %ecx
        jnz 1b
        .endm

        .text
routine decoy
        nop
        ret
end decoy

routine expression_cfi
        .cfi_startproc
        mov %rsp, %rax
        .cfi_def_cfa_register %rax
        sub $64, %rsp
        and $-64, %rsp
        mov %rax, 16(%rsp)
        .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8 /* CFA = *(rsp + 16) + 8 */
        xor %eax, %eax
        spin_over_decoys
        mov 16(%rsp), %rsp
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
end expression_cfi

routine no_cfi
        push %rbp
        sub $32, %rsp
        mov %rsp, %rbp
        spin_over_decoys
        add $32, %rsp
        pop %rbp
        ret
end no_cfi

routine no_cfi_realigned
        mov %rsp, %rax
        and $-32, %rsp
        sub $32, %rsp
        mov %rax, 24(%rsp)
        xor %eax, %eax
        spin_over_decoys
        mov 24(%rsp), %rsp
        ret
end no_cfi_realigned

routine no_cfi_computed_jump
        push %rbx
        sub $16, %rsp
        spin_over_decoys
        lea 2f(%rip), %rax
        jmp *%rax
2:      add $16, %rsp
        pop %rbx
        ret
end no_cfi_computed_jump

routine helper
        mov $100000, %ecx
1:      dec %ecx
        jnz 1b
        ret
end helper

routine calls_without_frame
        call helper
        xor %eax, %eax
        ret
end calls_without_frame

routine frame_in_scratch_register
        mov %rsp, %rsi
        and $-32, %rsp
        sub $32, %rsp
        call helper
        mov %rsi, %rsp
        ret
end frame_in_scratch_register

routine no_ret_after_landing_pad
        endbr64
        push %rbx
        sub $16, %rsp
        spin_over_decoys
        add $16, %rsp
        pop %rbx
        pop %r8
        jmp *%r8
end no_ret_after_landing_pad

routine no_way_back
        pop %r8
        not %r8
        sub $16, %rsp
        spin_over_decoys
        add $16, %rsp
        not %r8
        jmp *%r8
end no_way_back

        .section .note.GNU-stack, "", @progbits
