"""Judging the names in a recording. Test programs call their hot function work_SOMETHING."""

from collections import Counter

KERNEL_START = 1 << 63


def leaves(samples):
    """The innermost frame of each sample that was taken in user space."""
    frames = [sample["stack"][0] for sample in samples if sample["stack"]]
    return [frame for frame in frames if int(frame["ip"], 16) < KERNEL_START]


def functions(samples):
    return Counter(frame["sym"] for frame in leaves(samples))


def having(samples, **values):
    return [sample for sample in samples if all(sample[key] == values[key] for key in values)]


def by_process(samples, comm):
    """The samples of each process that had this comm, in the order in which they ran."""
    groups = {}
    for sample in having(samples, comm=comm):
        groups.setdefault(sample["pid"], []).append(sample)
    return list(groups.values())


def assert_no_wrong_name(samples, function):
    __tracebackhide__ = True
    names = {frame["sym"] or "" for sample in samples for frame in sample["stack"]
             if int(frame["ip"], 16) < KERNEL_START}  # the kernel has such names too
    wrong = {name for name in names if name.startswith("work_")} - {function}
    assert not wrong, wrong


def assert_named(samples, function):
    """The function has most samples, nearly all have a name, and none has another program's."""
    __tracebackhide__ = True
    assert_no_wrong_name(samples, function)
    counts = functions(samples)
    assert counts[function] > counts.total() / 2, counts
    # A short run has too few samples to excuse even one in the loader's stripped code.
    assert counts[None] <= max(0.03 * counts.total(), 2), counts


def assert_unknown(samples):
    __tracebackhide__ = True
    assert_no_wrong_name(samples, None)
    counts = functions(samples)
    assert counts[None] > counts.total() / 2, counts
