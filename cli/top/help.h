#pragma once

/* Shows top's keys, and waits for any. */
void help_show(void);
