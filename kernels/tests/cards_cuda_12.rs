//! With the wheels of CUDA 12.

mod cards;

use linkgauge_kernels::catalogue;

#[test]
#[ignore = "takes several minutes"]
fn every_program_links_for_every_card() {
    cards::assert_link("venv-cuda-12", (12, 9), &cards::ALL, &catalogue::all());
}
