//! Bad arguments get one clear message and exit 64, before anything is launched.

use linkgauge_tests::{Execute, linkgauge};

#[test]
fn an_unknown_command_is_not_mistaken_for_a_waiver() {
    linkgauge("rnu").finish().exits(64).says("rnu");
}
