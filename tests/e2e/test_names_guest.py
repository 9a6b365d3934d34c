"""Names on Linux 6.1, where overlayfs and btrfs report other devices; modules and BPF programs."""

import re

from support import names, needs
from support.guest import in_guest, kernel_files

MODULES = ("overlay", "sha3_generic", "af_alg", "algif_hash", "loop", "crc32c_generic", "libcrc32c",
           "zstd_compress", "raid6_pq", "xor", "btrfs")

SCRIPT = """
for module in /names/*.ko; do insmod $module; done
mkdir -p /names/disk && mount -t tmpfs disk /names/disk && cd /names/disk
for name in one two; do
    mkdir $name $name/lower $name/upper $name/work $name/root
    mount -t tmpfs lower $name/lower
    cp /names/work_$name $name/lower/app
done
cd - >/dev/null

cat >/names/layers <<'END'
for name in one two; do
    cd /names/disk/$name
    mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work root
    chroot root /app 0.3
    cp /names/work_copied root/app
    chroot root /app 0.3
    umount root lower
done
END
cgperf record --call-graph fp -F 300 -o layers.data -- sh -e /names/layers

mkdir /names/volume && truncate -s 32M /names/image && mkfs.btrfs -q --mixed /names/image
mount -t btrfs -o loop /names/image /names/volume
cp /names/work_one /names/volume/app
btrfs subvolume snapshot /names/volume /names/volume/snapshot
cp /names/work_two /names/volume/snapshot/app
cgperf record --call-graph fp -F 300 -o btrfs.data -- \
    sh -ec 'for root in /names/volume /names/volume/snapshot; do chroot $root /app 0.3; done'
umount /names/volume

mkfifo /names/loaded
/names/run_bpf_filter 600 >/names/loaded &
read line </names/loaded
cgperf record -a --call-graph fp -F 300 -o kernel.data -- \
    sh -ec '/names/run_bpf_filter 0.5; /names/hash'
"""

HASH = """
#include <linux/if_alg.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
int main(void)
{
    static char block[65536];
    struct sockaddr_alg hash = {AF_ALG, "hash", .salg_name = "sha3-256"};
    int listener = socket(AF_ALG, SOCK_SEQPACKET, 0);
    bind(listener, (void *)&hash, sizeof(hash));
    for (int job = accept(listener, 0, 0); clock() < 500000;)
        if (write(job, block, sizeof(block)) < 0)
            return 1;
}
"""


def files(programs):
    modules = {path.stem: path for path in kernel_files().glob("lib/modules/**/*.ko")}
    # Those that are absent are built in.
    chosen = {f"/names/{number:02}.ko": modules[name].read_bytes()
              for number, name in enumerate(MODULES) if name in modules}
    for name in ("btrfs", "mkfs.btrfs"):
        chosen[f"/bin/{name}"] = needs.program(name)
    for name in ("work_one", "work_two", "work_copied"):
        chosen[f"/names/{name}"] = programs.burner(name, "-static")
    chosen["/names/run_bpf_filter"] = programs.build("run_bpf_filter.c", "-static")
    chosen["/names/hash"] = programs.from_text(HASH, "-static", name="hash")
    return chosen


on_linux_6_1 = in_guest(SCRIPT, files=files)


@on_linux_6_1
def test_overlays_whose_inode_numbers_repeat(cgperf, guest):
    runs = names.by_process(cgperf.samples(guest.folder / "layers.data"), "app")
    assert len(runs) == 4
    for samples, function in zip(runs, ("work_one", "work_copied", "work_two", "work_copied")):
        names.assert_named(samples, function)


@on_linux_6_1
def test_a_btrfs_snapshot_with_the_same_inode(cgperf, guest):
    original, snapshot = names.by_process(cgperf.samples(guest.folder / "btrfs.data"), "app")
    names.assert_named(original, "work_one")
    names.assert_named(snapshot, "work_two")


@on_linux_6_1
def test_a_kernel_module(cgperf, guest):
    samples = names.having(cgperf.samples(guest.folder / "kernel.data"), comm="hash")
    frames = [sample["stack"][0] for sample in samples]
    inside = [frame["sym"] for frame in frames if "sha3_generic" in (frame["dso"] or "")]
    assert len(inside) > len(frames) / 2
    assert all(re.search("keccakf|sha3", name or "") for name in inside), set(inside)


@on_linux_6_1
def test_bpf_programs_loaded_before_and_during_the_recording(cgperf, guest):
    runs = names.by_process(cgperf.samples(guest.folder / "kernel.data"), "run_bpf_filter")
    assert len(runs) == 2
    for samples in runs:
        assert any(re.fullmatch("bpf_prog_[0-9a-f]{16}_work_filter", s["stack"][0]["sym"] or "")
                   for s in samples)
