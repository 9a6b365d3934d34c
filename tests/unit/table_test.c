#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "view/table.h"

static void assert_printed(void (*print)(const struct table *, struct output *), const char *wanted)
{
    CLEANUP(table_free) struct table table = {0};
    table_add_column(&table, "NAME", TABLE_LEFT);
    table_add_column(&table, "N", TABLE_RIGHT);
    table_add_column(&table, "NOTE", TABLE_LEFT);
    table_add_text(&table, "日本é");
    table_add_number(&table, "%.1f", -1.5);
    table_add_text(&table, NULL);
    table_add_text(&table, "a\033b");
    table_add_number(&table, "%d", 7);
    table_add_printf(&table, "=%s", "x,y");

    struct output output = {.descriptor = -1};
    print(&table, &output);
    assert_string_equal(buffer_text(&output.buffer), wanted);
    buffer_free(&output.buffer);
}

static void columns_align_by_width_on_the_screen(void **state)
{
    assert_printed(table_print, "NAME       N  NOTE\n"
                                "日本é   -1.5\n"
                                "a\\x1bb     7  =x,y\n");
}

static void csv_guards_text_and_leaves_numbers(void **state)
{
    assert_printed(table_print_csv, "NAME,N,NOTE\n"
                                    "日本é,-1.5,\n"
                                    "a\\x1bb,7,\"'=x,y\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_align_by_width_on_the_screen),
        cmocka_unit_test(csv_guards_text_and_leaves_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
