#include "runtime/runtime.h"

#include "base/text.h"

extern const struct runtime go_runtime;
extern const struct runtime jvm_runtime;
extern const struct runtime php_runtime;
extern const struct runtime python_runtime;
extern const struct runtime ruby_runtime;
extern const struct runtime v8_runtime;

const struct runtime *const runtimes[] = {
    &jvm_runtime, &php_runtime, &python_runtime, &ruby_runtime, &v8_runtime, &go_runtime, NULL,
};

const struct runtime *runtime_of_command(const char *command)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        if ((*runtime)->command && text_starts_with(path_basename(command), (*runtime)->command))
            return *runtime;
    }
    return NULL;
}
