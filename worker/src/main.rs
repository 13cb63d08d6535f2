//! One processing element of a linkgauge job.

#[allow(dead_code, unused_imports)]
mod gpu;

fn main() {}
