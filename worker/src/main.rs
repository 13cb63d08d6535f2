//! One processing element of a linkgauge job.
fn main() {}
