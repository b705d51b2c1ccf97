/* Calls each routine of assembly.S. */
#include "../modes.h"

void expression_cfi(void), no_cfi(void), no_cfi_realigned(void), no_cfi_computed_jump(void), no_way_back(void);
void calls_without_frame(void), frame_in_scratch_register(void), no_ret_after_landing_pad(void);

int main(void)
{
    REPEAT_FOR(0.5, 1)
    {
        expression_cfi();
        no_cfi();
        no_cfi_realigned();
        no_cfi_computed_jump();
        calls_without_frame();
        frame_in_scratch_register();
        no_ret_after_landing_pad();
        no_way_back();
    }
}
