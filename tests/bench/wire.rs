//! Rates between hosts, as ratios to links of a known rate or delay: `./dev bench wire`. It needs root.

use std::process::ExitCode;
use std::time::Duration;

use linkgauge_tests::{Execute, Hosts, Mpi, Ratios, value, wire_rate};
use serde_json::Value;

const LAUNCHES: usize = 3;

struct Bench {
    mpi: &'static Mpi,
    transport: &'static str,
}

impl Bench {
    fn points(&self, hosts: &Hosts, arguments: &str) -> Vec<Value> {
        let arguments = format!("run {arguments} --transport {} --format json", self.transport);
        let report = hosts.mpirun(self.mpi, "--mca osc pt2pt", &arguments).finish().exits(0).json();
        report["points"].as_array().unwrap().clone()
    }

    fn name(&self, what: &str) -> String {
        format!("{} {what}", self.transport)
    }

    fn one_pair(&self, ratios: &mut Ratios) -> Option<()> {
        let hosts = Hosts::new(2)?;
        for rate in [100.0, 1000.0] {
            hosts.shape(&format!("{rate}mbit"));
            for point in self.points(&hosts, "put-bw -b 64K -e 1M -f 16") {
                let name = self.name(&format!("put-bw at {} / {rate} Mbit/s", point["size_bytes"]));
                ratios.add(&name, wire_rate(&point), rate, 0.97..=1.03);
            }
        }
        hosts.shape_host(1, "100mbit", "800mbit");
        let point = self.points(&hosts, "put-bw -b 256K -e 256K --bidir").remove(0);
        let [slow, fast] = [0, 1].map(|index| wire_rate(&point["directions"][index]));
        ratios.add(
            &self.name("--bidir, 800 Mbit/s one way / 100 the other"),
            fast,
            slow,
            6.0..=10.0,
        );
        Some(())
    }

    fn far_apart(&self, ratios: &mut Ratios) -> Option<()> {
        let mut hosts = Hosts::new(2)?;
        hosts.delay(2, Duration::from_millis(3));
        let sweep = "put-bw get-bw -b 64 -e 16K -f 256";
        let long = self.points(&hosts, &format!("{sweep} -n 640"));
        for (point, long) in self.points(&hosts, sweep).iter().zip(&long) {
            let what = format!("{} at {}", point["benchmark"].as_str()?, point["size_bytes"]);
            let name = self.name(&format!("{what}, 6 ms away / -n 640, MB/s"));
            ratios.add(&name, value(point) * 1e3, value(long) * 1e3, 0.9..=1.1);
        }
        Some(())
    }

    fn together(&self, ratios: &mut Ratios) -> Option<()> {
        let hosts = Hosts::new(4)?;
        hosts.shape("100mbit");
        let sum =
            self.points(&hosts, "put-bw -b 256K -e 256K --incast").iter().map(wire_rate).sum();
        ratios.add(&self.name("--incast, the sum / 100 Mbit/s"), sum, 100.0, 0.9..=1.03);
        hosts.shape("50mbit");
        let pairs =
            self.points(&hosts, "put-bw -b 256K -e 256K --window 2 --pairs ring --concurrent");
        let fastest = pairs.iter().map(wire_rate).fold(0.0, f64::max);
        ratios.add(&self.name("--concurrent, the fastest / 50 Mbit/s"), fastest, 50.0, 0.9..=1.03);
        Some(())
    }
}

fn main() -> ExitCode {
    let mpi = Mpi::open_mpi().expect("Open MPI is installed");
    let mut ratios = Ratios::default();
    for transport in ["mpi", "ucx"].repeat(LAUNCHES) {
        let bench = Bench { mpi, transport };
        for part in [Bench::one_pair, Bench::far_apart, Bench::together] {
            part(&bench, &mut ratios).expect("this machine can make hosts");
        }
    }
    ratios.finish()
}
