/* The functions of the BPF programs that are loaded, with the names that the kernel gives them. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "host/kernel_maps.h"

enum {
    MAX_FUNCTIONS = 256, /* the kernel's limit for one program */
};

struct program {
    struct bpf_prog_info info;
    uint64_t starts[MAX_FUNCTIONS];
    uint32_t sizes[MAX_FUNCTIONS];
    uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
    struct bpf_func_info functions[MAX_FUNCTIONS];
};

/* The kernel wants every byte that a command does not use to be zero. */
static int bpf_by_id(enum bpf_cmd command, uint32_t id, uint32_t *next_id)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.start_id = id;
    int result = (int)syscall(SYS_bpf, command, &attr, sizeof(attr));
    if (next_id)
        *next_id = attr.next_id;
    return result;
}

static bool bpf_describe(int descriptor, void *info, uint32_t size)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.info.bpf_fd = (uint32_t)descriptor;
    attr.info.info_len = size;
    attr.info.info = (uintptr_t)info;
    return descriptor >= 0 && syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) == 0;
}

static bool read_program(uint32_t id, struct program *program)
{
    AUTO_CLOSE int descriptor = bpf_by_id(BPF_PROG_GET_FD_BY_ID, id, NULL);
    memset(program, 0, sizeof(*program));
    struct bpf_prog_info *info = &program->info;
    info->nr_jited_ksyms = info->nr_jited_func_lens = MAX_FUNCTIONS;
    info->nr_prog_tags = info->nr_func_info = MAX_FUNCTIONS;
    info->jited_ksyms = (uintptr_t)program->starts;
    info->jited_func_lens = (uintptr_t)program->sizes;
    info->prog_tags = (uintptr_t)program->tags;
    info->func_info = (uintptr_t)program->functions;
    info->func_info_rec_size = sizeof(program->functions[0]);
    return bpf_describe(descriptor, info, sizeof(*info));
}

static void read_types(uint32_t id, struct buffer *btf)
{
    AUTO_CLOSE int descriptor = bpf_by_id(BPF_BTF_GET_FD_BY_ID, id, NULL);
    struct bpf_btf_info info = {0};
    if (!bpf_describe(descriptor, &info, sizeof(info)))
        return;
    uint32_t size = info.btf_size;
    info = (struct bpf_btf_info){.btf = (uintptr_t)buffer_reserve(btf, size), .btf_size = size};
    if (bpf_describe(descriptor, &info, sizeof(info)))
        btf->size = size;
}

/* Steps over what follows a type's first three words. */
static void skip_type_details(struct cursor *types, uint32_t info)
{
    enum {
        KIND_DECL_TAG = 17,
        KIND_ENUM64 = 19
    };
    static const uint8_t once[KIND_ENUM64 + 1] = {
        [BTF_KIND_INT] = 4, [BTF_KIND_ARRAY] = 12, [BTF_KIND_VAR] = 4, [KIND_DECL_TAG] = 4};
    static const uint8_t each_member[KIND_ENUM64 + 1] = {
        [BTF_KIND_STRUCT] = 12,    [BTF_KIND_UNION] = 12,   [BTF_KIND_ENUM] = 8,
        [BTF_KIND_FUNC_PROTO] = 8, [BTF_KIND_DATASEC] = 12, [KIND_ENUM64] = 12};
    uint32_t kind = BTF_INFO_KIND(info);
    if (kind > KIND_ENUM64)
        cursor_fail(types);
    else
        cursor_take(types, once[kind] + (uint64_t)each_member[kind] * BTF_INFO_VLEN(info));
}

static struct cursor btf_section(const struct buffer *btf, uint64_t offset, uint32_t size)
{
    struct cursor whole = cursor_over(btf->data, btf->size);
    cursor_take(&whole, offset);
    return cursor_split(&whole, size);
}

/* Empty if the types do not tell. */
static const char *type_name(const struct buffer *btf, uint32_t type_id)
{
    struct btf_header header;
    if (btf->size < sizeof(header))
        return "";
    memcpy(&header, btf->data, sizeof(header));
    uint64_t base = header.hdr_len;
    struct cursor types = btf_section(btf, base + header.type_off, header.type_len);
    struct cursor names = btf_section(btf, base + header.str_off, header.str_len);
    for (uint32_t id = 1; id < type_id && !types.failed; id++) {
        cursor_u32(&types);
        uint32_t info = cursor_u32(&types);
        cursor_u32(&types);
        skip_type_details(&types, info);
    }
    cursor_take(&names, cursor_u32(&types));
    return types.failed ? "" : cursor_text(&names);
}

static void add_functions(struct kernel_maps *maps, const struct program *program)
{
    const struct bpf_prog_info *info = &program->info;
    CLEANUP(buffer_free) struct buffer btf = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    if (info->btf_id)
        read_types(info->btf_id, &btf);
    for (uint32_t i = 0; i < info->nr_jited_ksyms && i < MAX_FUNCTIONS && program->starts[i]; i++) {
        const char *own = i < info->nr_func_info ? type_name(&btf, program->functions[i].type_id)
                          : i == 0               ? info->name
                                                 : "";
        name.size = 0;
        buffer_put_text(&name, "bpf_prog_");
        /* The first function goes by the tag of the whole program. */
        buffer_put_hex_bytes(&name, i ? program->tags[i] : info->tag, BPF_TAG_SIZE);
        if (*own)
            buffer_printf(&name, "_%s", own);
        vector_push(&maps->bpf_functions,
                    (struct kernel_range){program->starts[i], program->sizes[i],
                                          arena_copy(&maps->storage, name.data, name.size)});
    }
}

void kernel_maps_read_bpf(struct kernel_maps *maps)
{
    AUTO_FREE struct program *program = NEW(struct program);
    for (uint32_t id = 0; bpf_by_id(BPF_PROG_GET_NEXT_ID, id, &id) == 0;) {
        if (read_program(id, program))
            add_functions(maps, program);
    }
}
