#include "agent/push.h"

struct error *pusher_open(const struct push_options *options, struct pusher **pusher)
{
    *pusher = NULL;
    return options->receivers.count ? error_usage("this build cannot upload") : NULL;
}
