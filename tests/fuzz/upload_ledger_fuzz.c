/* The file in which an agent keeps what is left to upload. */
#include <assert.h>

#include "agent/upload/upload_ledger.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    CLEANUP(upload_ledger_close) struct upload_ledger ledger = {0};
    if (!upload_ledger_parse(&ledger, text))
        return 0;
    vector_for_each(window, &ledger.windows) {
        assert(upload_ledger_find(&ledger, window->file.number) == window);
        waiting_window_trim(window, 100);
        for (struct entry_span span; (span = waiting_window_next(window, 0)).state != SPAN_DONE;) {
            assert(span.first < span.end && span.end <= 100);
            upload_ledger_mark(&ledger, window, (struct entry_span){span.first, span.first + 1});
        }
    }
    return 0;
}
