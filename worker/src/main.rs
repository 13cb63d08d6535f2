//! The worker with linkgauge's own benchmarks and transports.

fn main() {
    linkgauge_worker::main(linkgauge_worker::Registry::builtin())
}
