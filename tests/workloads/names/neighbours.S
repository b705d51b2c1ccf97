/* Code whose nearest symbol is not always its own. */
#define MARK(number) movl $number, %eax; ret

    .text
    .globl exported, __exported, sizeless, bare
    .weak export_alias
    .type exported, @function
    .type __exported, @function
    .type export_alias, @function
    .type a_local, @function
    .type a_local.cold, @function
    .type hidden, @function
a_local:
__exported:
export_alias:
exported:
    .cfi_startproc
    MARK(0x5eed0001)
    .cfi_endproc
    .size exported, . - exported
    .size __exported, . - exported
    .size export_alias, . - exported
    .size a_local, . - exported

hidden:
    .cfi_startproc
    nop
    MARK(0x5eed0002)
    .cfi_endproc
    .size hidden, . - hidden

sizeless:
    .cfi_startproc
    nop
inner_label:
    MARK(0x5eed0003)
    .cfi_endproc

    .cfi_startproc
    nop
    MARK(0x5eed0004)
    .cfi_endproc

    MARK(0x5eed0005)

bare:
    nop
    MARK(0x5eed0006)

a_local.cold:
    MARK(0x5eed0007)
    .size a_local.cold, . - a_local.cold

    .section .note.GNU-stack, "", @progbits
