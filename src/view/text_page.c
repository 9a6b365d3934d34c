#include "view/text_page.h"

#include "base/escape.h"
#include "base/utf8.h"
#include "view/table.h"

void page_free(struct text_page *page)
{
    buffer_free(&page->text);
}

size_t page_room(const struct text_page *page)
{
    return page->width - MIN(page->column, page->width);
}

void page_put(struct text_page *page, const char *look, const char *text)
{
    bool styled = page->colour && *look;
    buffer_put_text(&page->text, styled ? look : "");
    size_t start = page->text.size;
    escape_terminal(&page->text, text);
    page->column += table_text_width(buffer_text(&page->text) + start);
    buffer_put_text(&page->text, styled ? "\033[m" : "");
}

void page_printf(struct text_page *page, const char *look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    page_put(page, look, text);
}

void page_end_line(struct text_page *page)
{
    buffer_put_char(&page->text, '\n');
    page->lines += page->column ? (page->column - 1) / page->width + 1 : 1;
    page->column = 0;
}

static size_t width_of(const char *text, size_t size)
{
    AUTO_FREE char *part = xstrndup(text, size);
    CLEANUP(buffer_free) struct buffer escaped = {0};
    escape_terminal(&escaped, part);
    return table_text_width(buffer_text(&escaped));
}

size_t page_width_of(const char *text)
{
    return width_of(text, strlen(text));
}

/* Steps over as many characters as fit in `width`. */
static const char *skip_width(const char *text, size_t width)
{
    for (size_t used = 0; *text; text += utf8_decode(text).size) {
        used += width_of(text, utf8_decode(text).size);
        if (used > width)
            break;
    }
    return text;
}

void page_put_fitted(struct text_page *page, const char *look, const char *text, size_t room)
{
    size_t width = page_width_of(text);
    if (width <= room) {
        page_put(page, look, text);
    } else if (room > 3) {
        const char *head_end = skip_width(text, (room - 3) / 2);
        size_t tail_room = room - 3 - width_of(text, (size_t)(head_end - text));
        const char *tail = skip_width(text, width - tail_room - 1);
        page_printf(page, look, "%.*s...%s", (int)(head_end - text), text,
                    tail + utf8_decode(tail).size);
    }
}

void page_put_paragraph(struct text_page *page, const char *look, const char *text,
                        size_t max_lines)
{
    int indent = (int)strspn(text, " ");
    for (text += indent; *text; max_lines--) {
        page_printf(page, PLAIN, "%*s", indent, "");
        const char *end = skip_width(text, page_room(page));
        const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;
        if (!space || max_lines == 1) {
            page_put_fitted(page, look, text, page_room(page));
            page_end_line(page);
            return;
        }
        page_printf(page, look, "%.*s", (int)(space - text), text);
        page_end_line(page);
        text = space + 1;
    }
}
