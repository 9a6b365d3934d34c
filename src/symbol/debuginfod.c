#include "symbol/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdlib.h>

#include "base/log.h"

#define LOAD_FUNCTION(library, name) ((__typeof__(name) *)dlsym((library), #name))

int debuginfod_fetch(const struct build_id *id)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers)
        return -1;
    /* It brings in libcurl and thirty more, which would slow every start. It is never unloaded. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library) {
        log_warning("DEBUGINFOD_URLS is set, but libdebuginfod is not installed");
        return -1;
    }
    __auto_type begin = LOAD_FUNCTION(library, debuginfod_begin);
    __auto_type find = LOAD_FUNCTION(library, debuginfod_find_debuginfo);
    __auto_type end = LOAD_FUNCTION(library, debuginfod_end);
    debuginfod_client *client = begin && find && end ? begin() : NULL;
    if (!client)
        return -1;
    int descriptor = find(client, id->bytes, id->size, NULL);
    end(client);
    return MAX(descriptor, -1);
}
