/*
 * Run the function of a burner that was built as a shared library.
 *
 *     run_library SECONDS STEP..
 *
 * A step is PATH:FUNCTION, which loads, runs and unloads; or `keep`, after which libraries stay
 * loaded; or `again`, which reruns the last function; or !COMMAND, for the shell.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? atof(argv[1]) : 0;
    void *(*function)(void *) = NULL;
    int keep = 0;
    for (int i = 2; i < argc; i++) {
        char *step = argv[i];
        if (step[0] == '!') {
            if (system(step + 1) != 0)
                return 1;
        } else if (strcmp(step, "keep") == 0) {
            keep = 1;
        } else if (function && strcmp(step, "again") == 0) {
            function(&seconds);
        } else {
            void *library = dlopen(strsep(&step, ":"), RTLD_NOW);
            function = library && step ? dlsym(library, step) : NULL;
            if (!function) {
                fprintf(stderr, "%s\n", dlerror());
                return 1;
            }
            function(&seconds);
            if (!keep)
                dlclose(library);
        }
    }
    return 0;
}
