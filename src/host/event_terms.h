/* What refines an event: the terms between its slashes, and the modifiers after it. */
#pragma once

#include "host/event_spec.h"
#include "host/pmu.h"

/* `terms` is like "event=0x3c,edge,period=1000". Without a `pmu`, only the general ones hold. */
struct error *event_terms_apply(struct event_spec *spec, const struct pmu *pmu, const char *terms)
    MUST_CHECK;

/* Whether `text` is made of modifiers alone. */
bool event_modifiers_valid(const char *text);
/* They add to those that the event has, as a group's do. */
struct error *event_modifiers_apply(struct event_spec *spec, const char *modifiers) MUST_CHECK;
