/* Gets the calling thread ahead of others, as far as it has the right and was not told to be nice.
 */
#pragma once

void urgency_raise(void);
/* Only for a thread that does little: the fair scheduler can keep any other waiting for 100 ms. */
void urgency_raise_to_real_time(void);
