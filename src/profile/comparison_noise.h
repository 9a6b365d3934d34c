/* Whether two counts of samples differ by more than chance. */
#pragma once

struct count_pair {
    double base;
    double target;
};

/*
 * The two-sided p-value for `counts` being in the proportion `ratio` (target to base), give or take
 * the fraction `tolerance`. Each count is taken as Poisson, which overstates the noise of a timer.
 */
double noise_of_rates(struct count_pair counts, double ratio, double tolerance);

/* The same, for `counts` being in the same proportion as `others`, which are as noisy. */
double noise_of_shares(struct count_pair counts, struct count_pair others, double tolerance);
