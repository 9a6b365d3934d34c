/*
 * Run a program from a copy in memory, as container runtimes run themselves.
 *
 *     run_from_memfd NAME PROGRAM [ARGUMENT..]
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int program = open(argv[2], O_RDONLY | O_CLOEXEC);
    int copy = memfd_create(argv[1], MFD_CLOEXEC);
    while (sendfile(copy, program, NULL, 1 << 20) > 0)
        continue;
    fexecve(copy, argv + 2, environ);
    perror(argv[2]);
    return 1;
}
