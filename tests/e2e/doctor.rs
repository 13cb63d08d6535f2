//! `doctor`, and the manuals that come with the command.

use std::fs;

use linkgauge_tests::{
    Execute, Hosts, Mpi, Slurm, Sysfs, command, linkgauge, need_wheel, on_both_mpis, worker_path,
};
use serde_json::{Value, json};

/// Hides any real GPU and that this may be a virtual machine, and gives it a /dev/shm of its own.
const BARE_METAL: &str = "export CUDA_VISIBLE_DEVICES=; \
    sed 's/ hypervisor//' /proc/cpuinfo > \"$0/cpuinfo\"; \
    mount --bind \"$0/cpuinfo\" /proc/cpuinfo; mount -t tmpfs -o size=1g tmpfs /dev/shm";

fn with_status<'a>(report: &'a Value, status: &str) -> Vec<&'a Value> {
    report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status).collect()
}

fn names<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    with_status(report, status).iter().map(|check| check["name"].as_str().unwrap()).collect()
}

/// Only a process that has the capability may raise its hard limit, so this one may be too low.
fn problems_but_memlock(report: &Value) -> Vec<&str> {
    names(report, "problem").into_iter().filter(|&name| name != "ulimit -l").collect()
}

#[test]
fn doctor_lists_what_it_finds_and_tries_a_launch() {
    let done = linkgauge("doctor")
        .finish()
        .exits(0)
        .prints("shm          verified atomic-bw")
        .prints("mpi          verified atomic-bw")
        .prints("ucx          verified atomic-bw")
        .prints("auto chose ")
        .prints("No problems");
    for name in ["MPI", "UCX", "CUDA driver", "NVRTC", "NVSHMEM", "GDRCopy", "mpirun", "srun"] {
        assert!(
            done.stdout
                .lines()
                .any(|line| line.get(12..).is_some_and(|rest| rest.starts_with(name))),
            "{name}: {}",
            done.stdout
        );
    }
    done.prints("libucp.so").prints(&worker_path().display().to_string());
}

#[test]
fn doctor_names_the_right_mpirun_when_the_others_comes_first() {
    let (Some(open_mpi), Some(mpich)) = (Mpi::open_mpi(), Mpi::mpich()) else { return };
    let bin = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&mpich.mpirun, bin.path().join("mpirun")).unwrap();
    let path = format!("{}:{}", bin.path().display(), std::env::var("PATH").unwrap());
    let done = open_mpi.alone("doctor").env("PATH", path).finish().exits(1);
    done.prints("is not this Open MPI's; type /usr/bin/mpirun.openmpi").prints("1 problem");
}

#[test]
fn doctor_reports_a_launch_that_fails_and_a_worker_that_is_missing() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    mpi.alone("doctor").env("OMPI_MCA_pml", "nonesuch").finish().exits(1).prints("PROBLEM   job");
    linkgauge("doctor --worker /nowhere").finish().exits(1).prints("install the two in one folder");
}

#[test]
fn doctor_finds_each_fault_of_made_up_hardware_and_none_before() {
    let tree = Sysfs::gpu_host();
    let doctor = linkgauge("doctor --format json");
    let Some(mut sound) = tree.around(BARE_METAL, &doctor) else { return };
    let report = sound.finish().json();
    assert_eq!(problems_but_memlock(&report), [""; 0], "{report}");
    for name in ["mlx5_0:1", "UCX module", "GPUDirect", "links", "ACS", "IOMMU", "/dev/shm"] {
        assert!(names(&report, "ok").contains(&name), "{name} in {report}");
    }
    assert!(names(&report, "unchecked").contains(&"link speed"), "{report}");

    tree.add_rdma("mlx5_1", Sysfs::NIC);
    tree.set("sys/class/infiniband/mlx5_1", &[("ports/1/state", "2: INIT")]);
    tree.set(Sysfs::GPU, &[("current_link_width", "4"), ("iommu_group/type", "DMA")]);
    let port = tree.path(Sysfs::GPU).with_file_name("config");
    fs::write(&port, Sysfs::config(Some(0x1d))).unwrap();
    let limits = format!("{BARE_METAL}; mount -o remount,size=64m /dev/shm; ulimit -l 64");
    let mut faulty = tree.around(&limits, &doctor).unwrap();
    // The wheel's UCX has no InfiniBand module.
    let Some(ucx) = need_wheel("venv", "libucx/lib") else { return };
    let report = faulty.env("LD_LIBRARY_PATH", ucx).finish().exits(1).json();
    let mut expected = vec!["ulimit -l", "/dev/shm", "mlx5_1:1", "UCX module", "links", "ACS"];
    expected.extend(cfg!(target_arch = "x86_64").then_some("IOMMU"));
    assert_eq!(names(&report, "problem"), expected, "{report}");
    assert!(with_status(&report, "problem").iter().all(|check| check["remedy"].is_string()));

    // What a user without root can read.
    fs::write(&port, &Sysfs::config(Some(0x1d))[..64]).unwrap();
    let done = tree.around(BARE_METAL, &linkgauge("doctor")).unwrap().finish().exits(1);
    done.prints("unchecked ACS ")
        .prints("start a subnet manager")
        .prints("Could not check: CUDA, ");
}

on_both_mpis! {
    fn doctor_examines_every_host_of_a_job_and_folds_those_alike(mpi) {
        let Some(mut hosts) = Hosts::new(2) else { return };
        hosts.add_rail();
        hosts.set_link(2, "eth1 down");
        let flags = if mpi.is_open_mpi() {
            "--mca btl_tcp_if_include eth0 --mca oob_tcp_if_include eth0 \
             -x UCX_NET_DEVICES -x LD_LIBRARY_PATH"
        } else {
            ""
        };
        let Some(ucx) = need_wheel("venv", "libucx/lib") else { return };
        let mut job = hosts.mpirun(mpi, flags, "doctor --format json");
        job.env("UCX_NET_DEVICES", "eth0").env("LD_LIBRARY_PATH", ucx);
        let report = job.finish().exits(1).json();
        assert_eq!(report["hosts"], json!(["host1", "host2"]));
        let hosts_of = |status, name: &str| {
            let found = with_status(&report, status).into_iter().find(|check| check["name"] == name);
            found.unwrap_or_else(|| panic!("no {status} {name} in {report}"))["hosts"].clone()
        };
        assert_eq!(hosts_of("ok", "eth0"), report["hosts"]);
        assert_eq!(hosts_of("ok", "eth1"), json!(["host1"]));
        assert_eq!(hosts_of("problem", "eth1"), json!(["host2"]));
        for transport in ["mpi", "ucx"] {
            assert_eq!(hosts_of("ok", transport), json!([]));
        }
        assert!(!names(&report, "ok").contains(&"shm"), "{report}");
    }
}

#[test]
fn doctor_covers_an_allocation_and_says_that_one_rank_tries_nothing() {
    let (Some(mpi), Some(slurm)) = (Mpi::open_mpi(), Slurm::new()) else { return };
    let doctor = |starter: &str| {
        let mut job = slurm.command(&format!("{starter} linkgauge doctor --format json --worker"));
        job.arg(&mpi.worker).finish().json()
    };
    for starter in ["salloc -N2", "srun --mpi=pmix -N2"] {
        let report = doctor(starter);
        assert_eq!(report["hosts"].as_array().unwrap().len(), 2, "{report}");
        assert!(names(&report, "ok").contains(&"mpi"), "{report}");
    }
    assert!(names(&doctor("srun --mpi=pmix -n1"), "unchecked").contains(&"transports"));
}

#[test]
fn a_result_records_the_hosts_and_names_the_odd_one() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(3)) else { return };
    hosts.set_link(2, "eth0 mtu 1400");
    let mut job =
        hosts.mpirun(mpi, "--mca osc pt2pt", "run put-lat -e 1 --transport mpi --format json");
    let report = job.finish().exits(0).json();
    let setups = report["run"]["host_setups"].as_array().unwrap();
    let summary = |setup: &Value| {
        let nic = &setup["nics"][0];
        json!([setup["hosts"], nic["name"], nic["mtu"], nic["driver"], nic["state"]])
    };
    let expected = [
        json!([["host1", "host3"], "eth0", 1500, "veth", "up"]),
        json!([["host2"], "eth0", 1400, "veth", "up"]),
    ];
    assert_eq!(Vec::from_iter(setups.iter().map(summary)), expected);
    let release = command("uname", "-r").finish().stdout;
    assert_eq!(setups[0]["kernel"], release.trim());
    let text = "host2 is set up unlike the rest: eth0 MTU is 1400 against 1500.";
    assert_eq!(report["findings"][0]["text"], text);
}

#[test]
fn each_pe_still_lists_its_hosts_cards_and_the_details_are_kept_once() {
    let tree = Sysfs::gpu_host();
    let run = linkgauge("run put-lat -e 1 --transport shm --format json");
    let before = "mount --bind \"$0/proc/driver\" /proc/driver";
    let Some(mut job) = tree.around(before, &run) else { return };
    let run = &job.finish().exits(0).json()["run"];
    let brief = json!({"name": "mlx5_0", "kind": "InfiniBand", "numa_node": null});
    assert_eq!([&run["pes"][0]["nics"][0], &run["pes"][1]["nics"][0]], [&brief; 2]);
    assert_eq!(run["host_setups"][0]["nics"][0]["firmware"], "28.39.1002");
    assert_eq!(run["host_setups"][0]["gpus"][0]["firmware"], "96.00.74");
}

#[test]
fn completions_and_manual_pages_cover_the_flags() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("completions");
    std::fs::write(&script, linkgauge("completions bash").finish().exits(0).stdout).unwrap();
    let complete = "source $0; COMP_WORDS=(linkgauge run --round); COMP_CWORD=2; _linkgauge linkgauge --round run; echo $COMPREPLY";
    command("bash", "-c").arg(complete).arg(&script).finish().exits(0).prints("--round-barrier");

    linkgauge("man").arg(folder.path()).finish().exits(0);
    let page = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(
        page("linkgauge.1").contains("campaign")
            && page("linkgauge-run.1").contains(r"\-\-atomic\-op")
    );
}
