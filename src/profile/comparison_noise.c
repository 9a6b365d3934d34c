#include "profile/comparison_noise.h"

#include <math.h>

static double deviance_term(double seen, double expected)
{
    return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

/*
 * Given their sum, the counts are binomial. The root of the deviance is close to normal even for a
 * handful of samples at unequal frequencies, where the usual z-score cries wolf.
 */
static double deviance(struct count_pair counts, double ratio)
{
    double sum = counts.base + counts.target;
    double expected = sum * ratio / (1 + ratio);
    double excess = counts.target - expected;
    double continuity = copysign(fmin(0.5, fabs(excess)), excess);
    return deviance_term(counts.target - continuity, expected) +
           deviance_term(counts.base + continuity, sum - expected);
}

static double p_value_of(double total_deviance)
{
    return erfc(sqrt(fmax(total_deviance, 0) / 2));
}

/* The ratio within the tolerance that is nearest to what was seen. */
static double nearest_ratio(struct count_pair counts, double ratio, double tolerance)
{
    double seen = counts.base > 0 ? counts.target / counts.base : INFINITY;
    return fmin(fmax(seen, ratio / (1 + tolerance)), ratio * (1 + tolerance));
}

double noise_of_rates(struct count_pair counts, double ratio, double tolerance)
{
    return p_value_of(deviance(counts, nearest_ratio(counts, ratio, tolerance)));
}

double noise_of_shares(struct count_pair counts, struct count_pair others, double tolerance)
{
    if (others.base <= 0 && others.target <= 0)
        return 1;
    double pooled = (counts.target + others.target) / (counts.base + others.base);
    /* The tolerance sets the two ratios apart; the smaller pair of counts takes most of that. */
    double own = counts.base + counts.target;
    double own_part = own / (own + others.base + others.target);
    double own_ratio = nearest_ratio(counts, pooled, tolerance * (1 - own_part));
    double other_ratio = nearest_ratio(others, pooled, tolerance * own_part);
    return p_value_of(deviance(counts, own_ratio) + deviance(others, other_ratio));
}
