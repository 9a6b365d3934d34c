#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "unwind/cpu.h"

#define CODE(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static void instructions_have_their_size_and_effect(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        enum instruction_effect effect;
        int64_t operand;
    } cases[] = {
        {CODE("\x55"), EFFECT_PUSH_FP, -8},
        {CODE("\x41\x55"), EFFECT_MOVE_SP, -8},                       /* push %r13 */
        {CODE("\x48\x81\xec\x98\x01\x00\x00"), EFFECT_MOVE_SP, -408}, /* sub $408, %rsp */
        {CODE("\x48\x83\xec\x80"), EFFECT_MOVE_SP, 128},              /* sub $-128, %rsp */
        {CODE("\x49\x83\xec\x08"), EFFECT_NONE},                      /* sub $8, %r12 */
        {CODE("\x48\x83\xe4\xf0"), EFFECT_LOSE_SP},                   /* and $-16, %rsp */
        {CODE("\x48\x89\xe5"), EFFECT_FP_FROM_SP},
        {CODE("\x48\x8d\x65\xd8"), EFFECT_SP_FROM_FP, -40},
        {CODE("\x48\x8d\x24\xdc"), EFFECT_LOSE_SP}, /* lea (%rsp,%rbx,8), %rsp */
        {CODE("\x48\x8b\x6c\x24\x10"), EFFECT_LOAD_FP, 16},
        {CODE("\x0f\x85\xfa\xff\xff\xff"), EFFECT_BRANCH, -6},
        {CODE("\xf2\xff\x25\x01\x02\x03\x04"), EFFECT_RETURN}, /* bnd jmp *x(%rip) */
        {CODE("\x3e\xff\xe0"), EFFECT_INDIRECT_JUMP},
        {CODE("\x41\xff\x54\x24\x08"), EFFECT_CALL},
        {CODE("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"), EFFECT_NONE},
        {CODE("\x66\xf7\x07\x01\x02"), EFFECT_NONE}, /* testw $x, (%rdi) */
        {CODE("\xf7\x1f"), EFFECT_NONE},             /* negl (%rdi) */
        {CODE("\x64\x48\x8b\x04\x25\x28\x00\x00\x00"), EFFECT_NONE},
        {CODE("\xc5\xf8\x77"), EFFECT_NONE},                 /* vzeroupper */
        {CODE("\xc4\xe3\x7d\x39\xc1\x01"), EFFECT_NONE},     /* vextracti128 */
        {CODE("\x62\xe1\xfe\x48\x6f\x46\x01"), EFFECT_NONE}, /* vmovdqu64 */
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct instruction instruction = cpu_decode(cases[i].code, cases[i].size);
        assert_int_equal(instruction.size, cases[i].size);
        assert_int_equal(instruction.effect, cases[i].effect);
        assert_int_equal(instruction.operand, cases[i].operand);
        assert_int_equal(cpu_decode(cases[i].code, cases[i].size - 1).effect, EFFECT_HALT);
    }
}

static bool follows_call(const uint8_t *code, size_t size)
{
    struct code_window window = {0};
    memcpy(window.before + sizeof(window.before) - size, code, size);
    return cpu_follows_call(&window);
}

static void a_return_address_follows_a_call(void **state)
{
    assert_true(follows_call(CODE("\xe8\x01\x02\x03\x04")));
    assert_true(follows_call(CODE("\x41\xff\xd4")));
    assert_true(follows_call(CODE("\xff\x94\x24\x00\x01\x00\x00")));
    assert_false(follows_call(CODE("\xe9\x01\x02\x03\x04")));
    assert_false(follows_call(CODE("\xff\xd0\xc3")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_their_size_and_effect),
        cmocka_unit_test(a_return_address_follows_a_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
