#include "symbol/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps out libiberty.h, whose xmemdup() and the like are not ours. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include "base/text.h"

enum {
    MAX_MANGLED_SIZE = 1 << 14,
    /* Back-references let a short name stand for one of any length. */
    MAX_DEMANGLED_SIZE = 1 << 16,
    MAX_CPP_MANGLED_SIZE = DEMANGLE_RECURSION_LIMIT / 2, /* libiberty refuses longer ones */
};

typedef int demangler_fn(const char *mangled, int options, demangle_callbackref emit, void *sink);

struct bounded_output {
    struct buffer *out;
    size_t limit;
    jmp_buf too_long;
};

static void sink_put(const char *text, size_t size, void *opaque)
{
    struct bounded_output *sink = opaque;
    if (sink->out->size + size > sink->limit)
        longjmp(sink->too_long, 1);
    buffer_put(sink->out, text, size);
}

static bool run_demangler(demangler_fn *demangler, struct buffer *out, const char *name)
{
    struct bounded_output sink = {.out = out, .limit = out->size + MAX_DEMANGLED_SIZE};
    if (!setjmp(sink.too_long))
        if (demangler(name, DMGL_NO_OPTS, sink_put, &sink))
            return true;
    out->size = sink.limit - MAX_DEMANGLED_SIZE;
    return false;
}

static bool has_two_children(const struct demangle_component *node)
{
    switch (node->type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return false;
    default:
        return true;
    }
}

/* The size of the tree below each node, or 0 until it is measured. */
struct tree_sizes {
    const struct demangle_component *nodes;
    size_t count;
    uint32_t of[2 * MAX_CPP_MANGLED_SIZE];
};

static uint32_t measure_tree(struct tree_sizes *sizes, const struct demangle_component *node)
{
    size_t index = ((uintptr_t)node - (uintptr_t)sizes->nodes) / sizeof(*node);
    if (index >= sizes->count)
        return 0;
    if (!sizes->of[index]) {
        uint32_t size = sizes->of[index] = 1;
        if (has_two_children(node))
            size += measure_tree(sizes, node->u.s_binary.left) +
                    measure_tree(sizes, node->u.s_binary.right);
        sizes->of[index] = MIN(size, (uint32_t)MAX_DEMANGLED_SIZE);
    }
    return sizes->of[index];
}

/* To expand a parameter pack, libiberty searches the tree in silence, where no sink can stop it. */
static bool has_explosive_pack(const char *name)
{
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
        return false;
    AUTO_FREE void *nodes = NULL;
    struct demangle_component *root = cplus_demangle_v3_components(name, DMGL_NO_OPTS, &nodes);
    if (!root) {
        nodes = NULL;
        return true;
    }
    struct tree_sizes sizes = {.nodes = nodes, .count = 2 * strlen(name)};
    return measure_tree(&sizes, root) >= MAX_DEMANGLED_SIZE;
}

static bool demangle_cpp(struct buffer *out, const char *name)
{
    return strlen(name) <= MAX_CPP_MANGLED_SIZE && !has_explosive_pack(name) &&
           run_demangler(cplus_demangle_v3_callback, out, name);
}

/* camlList__map_123 is List.map_123, and $2b is a plus sign. */
static bool demangle_ocaml(struct buffer *out, const char *name)
{
    const char *rest = text_after_prefix(name, "caml");
    if (!rest || !isupper((unsigned char)*rest))
        return false;
    while (*rest) {
        if (rest[0] == '_' && rest[1] == '_') {
            buffer_put_char(out, '.');
            rest += 2;
        } else if (rest[0] == '$' && rest[1] >= '2' && rest[1] <= '7' &&
                   isxdigit((unsigned char)rest[2])) {
            buffer_put_char(out, (char)strtol((char[]){rest[1], rest[2], '\0'}, NULL, 16));
            rest += 3;
        } else {
            buffer_put_char(out, *rest++);
        }
    }
    return true;
}

/* Its legacy names end in a hash, "17h" and 16 digits, which is quicker to seek than to parse. */
static bool demangle_rust(struct buffer *out, const char *name)
{
    return (name[1] == 'R' || strstr(name, "17h")) &&
           run_demangler(rust_demangle_callback, out, name);
}

/* Rust goes first, because its legacy names are also valid C++ ones. */
static bool demangle_native(struct buffer *out, const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'G'))
        return false;
    size_t size = strcspn(name, "@");
    if (size > MAX_MANGLED_SIZE)
        return false;
    AUTO_FREE char *bare = xstrndup(name, size);
    if (!demangle_rust(out, bare) && !demangle_cpp(out, bare))
        return false;
    if (text_ends_with(name, "@plt"))
        buffer_put_text(out, "@plt");
    return true;
}

void demangle(struct buffer *out, const char *name)
{
    if (!demangle_native(out, name) && !demangle_ocaml(out, name))
        buffer_put_text(out, name);
}
