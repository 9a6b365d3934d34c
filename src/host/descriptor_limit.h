/* How many files this process may have open. */
#pragma once

/* As far as the hard limit. Commands that are started afterwards inherit it. */
void descriptor_limit_raise(void);
