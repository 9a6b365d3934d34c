/* Two levels of inlining in one hot loop. The tests find lines by their comments. */
#include <cstdlib>

#define INLINE static inline __attribute__((always_inline))

namespace shop
{
struct cart {
    INLINE void add(volatile long *total)
    {
        *total = *total * 31 + 7; // in add
    }
};

INLINE void checkout(volatile long *total)
{
    cart::add(total); // calls add
}
} // namespace shop

namespace
{
__attribute__((noinline)) long serve(long count)
{
    volatile long total = 0;
    while (count--)
        shop::checkout(&total); // calls checkout
    return total;
}
} // namespace

int main(int, char **argv)
{
    return serve(atol(argv[1])) == 1;
}
