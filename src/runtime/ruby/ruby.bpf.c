/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Walks the control frames of the fiber that a thread of Ruby is running. */
#include "runtime/ruby/context.h"
#include "runtime/ruby/functions.h"

/* Tags are where exceptions are caught. They lie on the native stack, and so tell the order. */
static long read_tag(__u32 index, const struct job *job)
{
    (void)index;
    const struct ruby_parameters *ruby = parameters_of(job->sample);
    struct walk *walk = walk_of(job->sample);
    struct {
        __u64 unused[3], resume, saved[3], outer;
    } tag;
    if (!walk->next_tag || !read_user(&tag, sizeof(tag), walk->next_tag))
        return 1;
    if (tag.resume == ruby->bias + ruby->exec_resume) {
        __u64 count = walk->tag_count++;
        barrier_var(count);
        if (count < MOST_PLACED)
            walk->tags[count] = walk->next_tag - job->sample->registers.sp;
    }
    walk->outermost_tag = walk->next_tag;
    walk->next_tag = tag.outer;
    return 0;
}

/* A block's scope leads outwards to that of the method that it is written in, if any. */
static long read_scope(__u32 index, const struct job *job)
{
    struct walk *walk = walk_of(job->sample);
    struct method *method = &walk->method;
    struct scope scope;
    struct method_entry entry = {0};
    if (!read_needed(&scope, sizeof(scope), walk->next_scope - offsetof(struct scope, flags)))
        return 1;
    if (!index)
        walk->flags = scope.flags;
    if (scope.method)
        read_needed(&entry, sizeof(entry), scope.method);
    if ((entry.flags & MEMO_MASK) == MEMO_SPECIAL_VARIABLES)
        read_needed(&entry, sizeof(entry), entry.klass);
    if ((entry.flags & MEMO_MASK) == MEMO_METHOD_ENTRY) {
        method->klass = entry.klass;
        method->entry_found =
            read_needed(&method->definition, sizeof(method->definition), entry.definition);
        return 1;
    }
    method->block_levels += (scope.flags & FRAME_KIND_MASK) == FRAME_BLOCK;
    method->in_eval |= (scope.flags & FRAME_KIND_MASK) == FRAME_EVAL;
    walk->next_scope = scope.outer & ~3ULL;
    return (scope.flags & SCOPE_IS_OUTERMOST) != 0;
}

/* A frame that is being pushed may be part new, and part left over. */
INLINE int is_whole(const struct walk *walk, __u64 kind)
{
    const struct definition *definition = &walk->method.definition;
    __u64 type = definition->flags & DEFINITION_TYPE_MASK;
    if (kind == FRAME_C_METHOD)
        return walk->method.entry_found && type == DEFINED_IN_C;
    if (kind == FRAME_METHOD)
        return walk->method.entry_found && type == DEFINED_IN_RUBY &&
               definition->code == walk->frame.code;
    return kind & 1;
}

/* Compiled code stores its place only when it calls out. */
INLINE int has_stale_place(const struct ruby_parameters *ruby, const struct walk *walk)
{
    if (walk->depth)
        return 0;
    __u64 other_jit = 0;
    bpf_probe_read_user(&other_jit, at_most(ruby->other_jit_size, sizeof(other_jit)),
                        (const void *)(ruby->bias + ruby->other_jit));
    int is_long = ruby->layout.control_frame_size == sizeof(walk->frame);
    return other_jit || (is_long ? walk->frame.last[1] : walk->frame.last[0]);
}

INLINE void add_control_frame(const struct job *job, __u64 kind)
{
    struct runtime_sample *sample = job->sample;
    struct walk *walk = walk_of(sample);
    int has_code = kind != FRAME_C_METHOD;
    __u64 identity = is_whole(walk, kind) ? identify(has_code) : 0;
    if (sample->has_missed)
        identity = 0;
    struct description *description = current_description();
    if (description && identity && describe(identity, has_code))
        send_description(job->context, sample, description);
    int has_place = has_code && !has_stale_place(parameters_of(sample), walk);
    if (!add_frame(sample, identity, has_place ? walk->frame.pc : 0) ||
        !(walk->flags & FRAME_IS_ENTRY))
        return;
    __u64 count = walk->entry_count++;
    barrier_var(count);
    if (count < MOST_PLACED)
        walk->entries[count] = sample->payload.header.frame_count - 1;
}

/* An extension's native frames are shown, so its methods, and those it calls, go between them. */
INLINE void place_c_callee(struct runtime_sample *sample, __u64 caller)
{
    const struct ruby_parameters *ruby = parameters_of(sample);
    __u64 callee = walk_of(sample)->c_callee;
    if (callee && (is_foreign(ruby, callee) || is_foreign(ruby, caller)))
        place_last_frame(sample, caller ? PLACE_AT_FUNCTION : PLACE_AT_ENTRY, callee);
}

static long read_control_frame(__u32 index, const struct job *job)
{
    struct runtime_sample *sample = job->sample;
    struct walk *walk = walk_of(sample);
    __u64 size = at_most(parameters_of(sample)->layout.control_frame_size, sizeof(walk->frame));
    if (walk->next_frame >= walk->end || sample->payload.header.is_cut ||
        !read_user(&walk->frame, size, walk->next_frame))
        return 1;
    sample->has_missed = 0;
    walk->depth = index;
    walk->next_frame += size;
    walk->next_scope = walk->frame.scope;
    walk->flags = walk->method.entry_found = walk->method.block_levels = walk->method.in_eval = 0;
    bpf_loop(MOST_SCOPES, read_scope, (void *)job, 0);

    /* Only its flags tell whether it has a tag, and so where the frames outside it belong. */
    sample->payload.header.is_cut = sample->has_missed && !walk->flags;
    __u64 kind = walk->flags & FRAME_KIND_MASK;
    /* A top frame that runs no code stands in while an extension starts. */
    if (kind == FRAME_DUMMY || (kind == FRAME_TOP && !walk->frame.pc))
        return 0;
    if (kind == FRAME_C_BLOCK) {
        place_c_callee(sample, user_word(walk->frame.code + offsetof(struct object, words)));
        return 0;
    }
    __u64 function = kind == FRAME_C_METHOD ? walk->method.definition.code : 0;
    place_c_callee(sample, function);
    walk->c_callee = function;
    add_control_frame(job, kind);
    return 0;
}

/* Paired from the outside where that was reached, since a frame comes and goes before its tag. */
static long place_entry(__u32 index, const struct job *job)
{
    struct runtime_sample *sample = job->sample;
    const struct walk *walk = walk_of(sample);
    __u64 entry = at_most(index, MOST_PLACED - 1);
    __s64 tag = entry;
    if (!sample->payload.header.is_cut)
        tag += walk->tag_count - walk->entry_count;
    if (tag >= (__s64)at_most(walk->tag_count, MOST_PLACED))
        return 1;
    struct payload_frame *frame =
        &sample->payload.frames[at_most(walk->entries[entry], PAYLOAD_MOST_FRAMES - 1)];
    frame->place = PLACE_AT_ADDRESS;
    frame->stack_address =
        sample->registers.sp + (tag < 0 ? 0 : walk->tags[at_most(tag, MOST_PLACED - 1)]);
    return 0;
}

SEC("perf_event")
int cgperf_ruby(void *context)
{
    struct job job = {context, current_sample()};
    if (!job.sample)
        return 1;
    if (!find_context(&job))
        return finish_without_frames(context, job.sample);
    struct walk *walk = walk_of(job.sample);
    walk->outermost_tag = walk->tag_count = walk->entry_count = walk->c_callee = 0;
    job.sample->payload.header.own_stack = walk->context.stack;
    bpf_loop(MOST_TAGS, read_tag, &job, 0);
    bpf_loop(2 * PAYLOAD_MOST_FRAMES, read_control_frame, &job, 0);
    if (walk->next_frame < walk->end)
        job.sample->payload.header.is_cut = 1;
    /* A thread or a fiber may begin with a method in C. */
    if (walk->c_callee && !job.sample->payload.header.is_cut)
        place_last_frame(job.sample, PLACE_AT_ADDRESS, walk->outermost_tag);
    bpf_loop(at_most(walk->entry_count, MOST_PLACED), place_entry, &job, 0);
    return finish_sample(context, job.sample);
}
