"""Write a C program that wanders through a random call graph: call_tree.py FILE.c

Every walk is DEPTH calls long and works only in its last function. Each function has a likely
and an unlikely callee, so a few stacks are common and very many are rare.
"""

import random
import sys
from pathlib import Path

FUNCTIONS = 2000
DEPTH = 20
LIKELY_IN_16 = 13
LEAF_STEPS = 400

HEAD = """\
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define NEXT(state, increment) ((state) * 0xd1342543de82ef95u + (increment))

static volatile uint64_t result;
"""

FUNCTION = """
__attribute__((noinline)) uint64_t node_{number}(uint64_t state, int calls_left)
{{
    if (calls_left == 0) {{
        for (int step = 0; step < {leaf_steps}; step++)
            result = state = NEXT(state, {number} * 2 + 1);
        return state;
    }}
    state = NEXT(state, 1);
    if (state >> 60 < {likely_in_16})
        return node_{likely}(state, calls_left - 1) + 1;
    return node_{unlikely}(state, calls_left - 1) + 1;
}}
"""

MAIN = f"""
static double now(void)
{{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}}

int main(int argc, char **argv)
{{
    double end = now() + (argc > 1 ? atof(argv[1]) : 1);
    uint64_t state = 1;
    while (now() < end)
        for (int walk = 0; walk < 1000; walk++)
            state = node_0(state + walk, {DEPTH});
    return 0;
}}
"""


def generate() -> str:
    choose = random.Random(1).randrange
    prototypes = [f"uint64_t node_{number}(uint64_t, int);\n" for number in range(FUNCTIONS)]
    functions = [
        FUNCTION.format(number=number, likely=choose(FUNCTIONS), unlikely=choose(FUNCTIONS),
                        likely_in_16=LIKELY_IN_16, leaf_steps=LEAF_STEPS)
        for number in range(FUNCTIONS)
    ]
    return "".join([HEAD, *prototypes, *functions, MAIN])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(generate())
