/* Text for a terminal that knows how many of its lines it takes. All that is put in is escaped. */
#pragma once

#include "base/buffer.h"

/* Looks. */
#define PLAIN ""
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define REVERSE "\033[7m"
#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[1;36m"

struct text_page {
    bool colour;
    size_t width;

    struct buffer text;
    size_t column;
    size_t lines;
};

void page_free(struct text_page *page);

/* The columns that `text` would take, and those left on this line. */
size_t page_width_of(const char *text);
size_t page_room(const struct text_page *page);

void page_put(struct text_page *page, const char *look, const char *text);
void page_printf(struct text_page *page, const char *look, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Cuts the middle out of a text that is too wide: both ends tell in paths and in C++ names. */
void page_put_fitted(struct text_page *page, const char *look, const char *text, size_t room);
void page_end_line(struct text_page *page);

/* Up to `max_lines` whole lines, broken at spaces, and all indented like the first. */
void page_put_paragraph(struct text_page *page, const char *look, const char *text,
                        size_t max_lines);
