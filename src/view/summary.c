#include "view/summary.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/caveats.h"
#include "view/states.h"
#include "view/summary_plan.h"
#include "view/text_page.h"
#include "view/usage.h"

enum {
    FUNCTION_COLUMN = 34, /* where its name starts */
    FUNCTION_WIDTH = 48,  /* beyond which a name pushes its file aside */
    NARROWEST = 60,
    CAVEAT_LINES = 3,
    ROOMY_HEIGHT = 36,
    USAGE_PART = 6, /* of the height */
};

struct summary {
    const struct profile *profile;
    const struct profile_event *event;
    bool several_hosts;
};

/* Recordings of one host follow one another, while those of several run side by side. */
static double seconds_recorded_on(const struct profile *profile, const char *host)
{
    uint64_t span = 0;
    vector_for_each(input, &profile->inputs)
        if (text_equal(input->host, host))
            span += profile_input_duration(input);
    return (double)span / (double)NS_PER_SECOND;
}

static void put_title(struct text_page *page, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_event *event = summary->event;
    page_printf(page, BOLD, "%" PRIu64, event->samples);
    if (event->unselected_samples)
        page_printf(page, PLAIN, " of %" PRIu64, event->samples + event->unselected_samples);
    page_printf(page, PLAIN, " %s sample%s", event->name,
                event->samples + event->unselected_samples == 1 ? "" : "s");
    if (profile->inputs.count > 1)
        page_printf(page, PLAIN, " in %zu recordings", profile->inputs.count);
    if (!summary->several_hosts && profile_duration(profile))
        page_printf(page, PLAIN, " over %.2f s",
                    (double)profile_duration(profile) / (double)NS_PER_SECOND);
    if (profile_event_measures_cpu(event))
        page_printf(page, PLAIN, ": %s%.2f s of CPU", event->is_clock ? "" : "about ",
                    weight_in_seconds(event, weight_of_event(event)));
    page_put(page, PLAIN, ", ");
    page_printf(page, event->lost ? YELLOW : PLAIN, "%" PRIu64 " lost", event->lost);
    page_end_line(page);
    page_end_line(page);
}

static const char *owner_noun(const struct summary *summary, bool plural)
{
    bool containers = false;
    bool cgroups = false;
    bool commands = false;
    vector_for_each(labels, &summary->profile->labels) {
        containers |= labels->container != NULL;
        cgroups |= !labels->container && labels->cgroup;
        commands |= !labels->cgroup;
    }
    if (containers + cgroups + commands > 1 && commands)
        return plural ? "owners" : "owner";
    if (containers && cgroups)
        return plural ? "containers and cgroups" : "container or cgroup";
    if (containers)
        return plural ? "containers" : "container";
    return cgroups ? (plural ? "cgroups" : "cgroup") : (plural ? "commands" : "command");
}

static void put_headings(struct text_page *page, const struct summary *summary)
{
    const char *noun = owner_noun(summary, false);
    page_printf(page, DIM, "%6s %*s  %c%s, and its hottest functions", "Share", 16,
                profile_event_measures_cpu(summary->event) ? "CPU time  Cores" : "Samples",
                *noun - 'a' + 'A', noun + 1);
    page_end_line(page);
}

/* Cores are left out where `seconds` is 0. */
static void put_usage(struct text_page *page, const struct summary *summary, const char *look,
                      struct weight weight, double seconds)
{
    const struct profile_event *event = summary->event;
    page_printf(page, look, "%5.1f%% ", percent_of(weight.period, event->period));
    if (!profile_event_measures_cpu(event))
        page_printf(page, PLAIN, "%16" PRIu64 "  ", weight.samples);
    else if (seconds > 0)
        page_printf(page, PLAIN, "%7.2f s %6.2f  ", weight_in_seconds(event, weight),
                    weight_in_seconds(event, weight) / seconds);
    else
        page_printf(page, PLAIN, "%7.2f s %6s  ", weight_in_seconds(event, weight), "");
}

static void add_detail(struct buffer *details, const char *kind, const char *value)
{
    if (value)
        buffer_printf(details, "  %s %s", kind, value);
}

static void put_owner(struct text_page *page, const struct summary *summary,
                      const struct summary_owner *owner)
{
    const struct labels *labels = owner->labels;
    CLEANUP(buffer_free) struct buffer details = {0};
    add_detail(&details, "on", summary->several_hosts ? labels->host : NULL);
    add_detail(&details, "pod", labels->pod);
    add_detail(&details, "image", labels->image);

    put_usage(page, summary, BOLD, owner->row->self,
              seconds_recorded_on(summary->profile, labels->host));
    size_t for_details = MIN(page_width_of(buffer_text(&details)), page_room(page) / 2);
    page_put_fitted(page, CYAN, labels->container ?: labels->cgroup ?: labels->comm ?: "[unknown]",
               page_room(page) - for_details);
    page_put_fitted(page, PLAIN, buffer_text(&details), page_room(page));
    page_end_line(page);
}

static const struct profile_function *function_of(const struct summary *summary,
                                                  const struct group_row *row)
{
    return profile_function_at(summary->profile, row->location);
}

/* This and the next give what follows a function's name, for the caller to free. */
static char *describe_place(const struct summary *summary, const struct group_row *row)
{
    const struct profile_dso *dso = &summary->profile->dsos.items[function_of(summary, row)->dso];
    bool in_kernel_proper = dso->path && text_starts_with(dso->path, "[kernel.kallsyms]");
    return xasprintf("  %s%s", in_kernel_proper ? "[kernel]" : dso->name,
                     summary->profile->locations.items[row->location].inlined ? " (inlined)" : "");
}

static char *describe_rest(const struct summary_owner *owner, size_t index)
{
    size_t rest = owner->functions.count - owner->shown_functions;
    return rest && index + 1 == owner->shown_functions ? xasprintf("  +%zu more", rest)
                                                       : xstrdup("");
}

/* Where the files line up, unless a long name pushes one aside. */
static size_t choose_place_column(const struct text_page *page, const struct summary *summary,
                                  const struct summary_plan *plan)
{
    size_t names = 0;
    size_t places = 0;
    vector_for_each(owner, &plan->owners)
        for (size_t i = 0; i < owner->shown_functions; i++) {
            AUTO_FREE char *place = describe_place(summary, owner->functions.items[i]);
            AUTO_FREE char *rest = describe_rest(owner, i);
            names =
                MAX(names, page_width_of(function_of(summary, owner->functions.items[i])->label));
            places = MAX(places, page_width_of(place) + strlen(rest));
        }
    size_t room = page->width - FUNCTION_COLUMN;
    size_t name_room = room - MIN(places, room / 2);
    return FUNCTION_COLUMN + MIN(MIN(names, (size_t)FUNCTION_WIDTH), name_room);
}

static void put_function(struct text_page *page, const struct summary *summary,
                         const struct summary_owner *owner, size_t index, size_t place_column)
{
    const struct group_row *row = owner->functions.items[index];
    AUTO_FREE char *place = describe_place(summary, row);
    AUTO_FREE char *rest = describe_rest(owner, index);
    page_printf(page, PLAIN, "%*.1f%%  ", FUNCTION_COLUMN - 3,
                percent_of(row->self.period, owner->row->self.period));
    size_t for_place = MIN(page_width_of(place) + strlen(rest), page_room(page) / 2);
    page_put_fitted(page, PLAIN, function_of(summary, row)->label, page_room(page) - for_place);
    page_printf(page, PLAIN, "%*s", (int)(place_column - MIN(page->column, place_column)), "");
    page_put_fitted(page, DIM, place, page_room(page) - MIN(strlen(rest), page_room(page)));
    page_put(page, DIM, rest);
    page_end_line(page);
}

static void put_owners(struct text_page *page, const struct summary *summary,
                       const struct summary_plan *plan)
{
    size_t place_column = choose_place_column(page, summary, plan);
    vector_for_each(owner, &plan->owners) {
        put_owner(page, summary, owner);
        for (size_t i = 0; i < owner->shown_functions; i++)
            put_function(page, summary, owner, i, place_column);
    }
    if (!plan->left_out_count)
        return;
    const char *host = plan->owners.items[0].labels->host;
    put_usage(page, summary, PLAIN, plan->left_out,
              summary->several_hosts ? 0 : seconds_recorded_on(summary->profile, host));
    page_printf(page, PLAIN, "%zu more %s", plan->left_out_count,
                owner_noun(summary, plan->left_out_count > 1));
    page_end_line(page);
}

static void put_caveats(struct text_page *page, const struct summary *summary, size_t list_limit)
{
    const struct profile *profile = summary->profile;
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, profile, (uint32_t)(summary->event - profile->events.items));
    CLEANUP(caveat_lines_free) struct caveat_lines lines = {0};
    caveats_describe(&caveats, list_limit, &lines);
    vector_for_each(line, &lines.lines) {
        bool serious = text_starts_with(*line, "Lost") || text_starts_with(*line, "Throttled");
        page_put_paragraph(page, serious ? YELLOW : DIM, *line, CAVEAT_LINES);
    }
}

static void put_other_events(struct text_page *page, const struct summary *summary)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    vector_for_each(event, &summary->profile->events)
        if (event != summary->event && !event->is_off_cpu)
            buffer_printf(&list, "%s%s (%" PRIu64 ")", list.size ? ", " : "", event->name,
                          event->samples);
    if (!list.size)
        return;
    page_put(page, DIM, "Other events, which --stdio shows: ");
    page_put_fitted(page, DIM, buffer_text(&list), page_room(page));
    page_end_line(page);
}

/* Of whoever was kept from the CPU for longest. */
static void put_waits(struct text_page *page, const struct summary *summary)
{
    CLEANUP(state_table_free) struct state_table states;
    state_table_build(&states, summary->profile, &(struct sort_keys){{SORT_OWNER}, 1});
    const struct state_row *worst = states.rows.items;
    vector_for_each(row, &states.rows) {
        if (state_row_demand(row) - row->times[THREAD_RUNNING] >
            state_row_demand(worst) - worst->times[THREAD_RUNNING])
            worst = row;
    }
    if (!worst)
        return;
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "Waits, which --states shows: %s was ",
                  states_key_text(&states, worst->labels, SORT_OWNER, &name) ?: "[unknown]");
    states_put_verdict(&line, worst);
    page_put_paragraph(page, PLAIN, buffer_text(&line), CAVEAT_LINES);
}

static void put_next_steps(struct text_page *page, const struct summary *summary)
{
    bool containers = false;
    bool cgroups = false;
    vector_for_each(labels, &summary->profile->labels) {
        containers |= labels->container != NULL;
        cgroups |= labels->cgroup != NULL;
    }
    const char *selector = containers ? "--container NAME"
                           : cgroups  ? "--cgroup PATH"
                                      : "--comms NAME";
    page_printf(page, DIM, "Next: %s to zoom in, %s%s, cgperf flame", selector,
                summary->event->has_stacks ? "-g for callers" : "-s comm,sym",
                cgroups ? ", --cgroup-tree" : "");
    page_end_line(page);
}

void summary_print(const struct profile *profile, unsigned height, struct output *output)
{
    uint32_t event = profile_main_event(profile);
    struct summary summary = {.profile = profile, .event = &profile->events.items[event]};
    vector_for_each(input, &profile->inputs)
        summary.several_hosts |= !text_equal(input->host, profile->inputs.items[0].host);

    size_t width = output->columns ? MAX(output->columns, NARROWEST) : INT32_MAX;
    CLEANUP(page_free) struct text_page page = {.colour = output->colour, .width = width};
    if (!profile->entries.count) {
        usage_put_table(&page, profile, MAX(height, 4U) - 3);
        buffer_put(&output->buffer, page.text.data, page.text.size);
        return;
    }
    CLEANUP(page_free) struct text_page foot = page;
    put_title(&page, &summary);
    put_headings(&page, &summary);
    page_end_line(&foot);
    usage_put_table(&foot, profile, MAX(height / USAGE_PART, 2U));
    put_caveats(&foot, &summary, height >= ROOMY_HEIGHT ? 3 : 1);
    put_other_events(&foot, &summary);
    if (profile_has_states(profile))
        put_waits(&foot, &summary);
    put_next_steps(&foot, &summary);

    CLEANUP(summary_plan_free) struct summary_plan plan;
    summary_plan_build(&plan, profile, event, height - MIN(height, page.lines + foot.lines));
    put_owners(&page, &summary, &plan);
    buffer_put(&output->buffer, page.text.data, page.text.size);
    buffer_put(&output->buffer, foot.text.data, foot.text.size);
}
