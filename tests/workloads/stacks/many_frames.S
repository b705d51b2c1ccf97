/* 20 MB of functions with a frame and no CFI, which the linker puts before the rest of the program. */
    .section .text.unlikely, "ax"
    .rept 33000
    push %rbp
    mov %rsp, %rbp
    .fill 150, 4, 0x00401f0f
    pop %rbp
    ret
    .endr
    .section .note.GNU-stack, "", @progbits
