/* Calls a spinner from a function whose CFI misses two pushes, so that a zero lies where its return address should. */
#include <pthread.h>

#include "../spin.h"

SPINNER(leaf)

NOINLINE void spin(void)
{
    leaf(0.15);
    KEEP_FRAME();
}

/* Its argument becomes the frame pointer. */
void *sloppy(void *frame_pointer);
__asm__(".text\n.globl sloppy\n.type sloppy, @function\nsloppy: .cfi_startproc\n"
        "push %rbp\npush $0\npush $0\n.cfi_adjust_cfa_offset 8\n"
        "mov %rdi, %rbp\ncall spin\nadd $16, %rsp\npop %rbp\nret\n.cfi_endproc\n.size sloppy, . - sloppy");

int main(void)
{
    pthread_t thread;
    sloppy(NULL);
    return pthread_create(&thread, NULL, sloppy, &thread) || pthread_join(thread, NULL);
}
