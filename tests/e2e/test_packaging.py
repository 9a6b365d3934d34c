"""The agent, with the rights that the systemd unit and the DaemonSet give it."""

import os
import re
import shutil
from pathlib import Path

import yaml

from support import needs
from support.guest import in_guest
from support.paths import CGPERF, ROOT
from support.process import wait_until

UNIT = (ROOT / "packaging/cgperf-agent.service").read_text()
UNIT_CAPABILITIES = re.findall(r"CAP_\w+", " ".join(re.findall("^Capability.*", UNIT, re.M)))
AS_THE_UNIT = ["--no-new-privs", "--inh-caps=-all", "--bounding-set=-all,"
               + ",".join(f"+{name[4:].lower()}" for name in UNIT_CAPABILITIES)]
USER = 1000


def run_private_neighbour(runc, programs, cgroup):
    """Its program has no frame pointers, and only its own user may read it."""
    neighbour = runc.container(
        "/server", 0.4, name="web", parent=cgroup,
        files={"/server": programs.burner("parse", "-fomit-frame-pointer")},
        edit=lambda config: config["process"].update(user={"uid": USER, "gid": USER}))
    os.chown(neighbour.rootfs / "server", USER, USER)
    os.chmod(neighbour.rootfs / "server", 0o700)
    neighbour.run()
    neighbour.delete()


def wait_for_first_window(agent, folder):
    wait_until(lambda: agent.poll() is not None or list(folder.glob("*.data")), "the first window")
    assert agent.poll() is None, agent.stderr.read()


def assert_whole(samples):
    named = [sample for sample in samples if sample["stack"][0]["sym"] == "parse"]
    whole = [sample for sample in named if sample["container"] == "web" and not sample["truncated"]]
    assert len(named) > 10 and len(whole) >= 0.9 * len(named)


def test_the_units_capabilities_are_enough(cgperf, runc, programs, cgroup):
    limited = cgperf.via(*runc.prefix, needs.program("setpriv"), *AS_THE_UNIT)
    with limited.start("agent", "--cgroup", cgroup.path, "--dir", "windows") as agent:
        wait_for_first_window(agent, Path("windows"))
        run_private_neighbour(runc, programs, cgroup)
        agent.terminate()
        assert agent.wait() == 0
    assert_whole(cgperf.samples("windows"))


@in_guest(f"""
    [ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 3 ]
    /opt/setpriv {" ".join(AS_THE_UNIT)} cgperf agent --dir windows &
    until ls windows/*.data; do kill -0 $!; sleep 0.1; done 2>/dev/null
    /opt/setpriv --reuid {USER} /opt/unit-parse 1
    kill $! && wait $!
""", files=lambda programs: {"/opt/setpriv": Path(shutil.which("setpriv")),
                             "/opt/unit-parse": programs.burner("parse")})
def test_they_are_enough_on_debians_kernel(cgperf, guest):
    assert cgperf.counts(guest.folder / "windows", "sym")["parse"] > 0
    in_kernel = [row for row in cgperf.rows(guest.folder / "windows", "dso,sym")
                 if "kernel" in (row["dso"] or "")]
    assert any(row["sym"] for row in in_kernel)


def as_the_kubelet_would(pod, config):
    """Apply a pod's namespaces, privileges and mounts to an OCI configuration."""
    (container,) = pod["containers"]
    privileged = container["securityContext"]["privileged"]
    shared = {"pid": pod["hostPID"], "network": pod["hostNetwork"], "uts": pod["hostNetwork"],
              "cgroup": privileged}
    linux = config["linux"]
    linux["namespaces"] = [each for each in linux["namespaces"] if not shared.get(each["type"])]
    del config["hostname"]
    if privileged:  # these are among the capabilities that it gives
        config["process"]["capabilities"] = dict.fromkeys(("bounding", "effective", "permitted"),
                                                          UNIT_CAPABILITIES)
    config["root"]["readonly"] = container["securityContext"]["readOnlyRootFilesystem"]

    sources = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    sources["history"] = str(Path("windows").resolve())
    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "cgroup"] + [
        {"destination": mount["mountPath"], "source": sources[mount["name"]],
         "options": ["rbind", "ro" if mount.get("readOnly") else "rw"]}
        for mount in container["volumeMounts"]
    ]


def test_the_daemonset_names_its_neighbours(cgperf, runc, programs, cgroup):
    manifest = yaml.safe_load((ROOT / "packaging/daemonset.yaml").read_text())
    pod = manifest["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    Path("windows").mkdir()
    agent = runc.container(*container["command"], *container["args"], "--cgroup", cgroup.path,
                           files={"/bin/cgperf": CGPERF},
                           edit=lambda config: as_the_kubelet_would(pod, config))
    with agent.start() as process:
        wait_for_first_window(process, Path("windows"))
        run_private_neighbour(runc, programs, cgroup)
        runc("kill", agent.name, "TERM")
        assert process.wait() == 0
    assert_whole(cgperf.samples("windows"))
