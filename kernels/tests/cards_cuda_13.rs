//! With the wheels of CUDA 13.

mod cards;

use linkgauge_kernels::catalogue;

#[test]
fn the_cards_that_nvshmem_has_no_code_of_their_own_for_link() {
    cards::assert_link("venv", (13, 0), &[103, 121], &[catalogue::transfers(true)]);
}

#[test]
#[ignore = "takes several minutes"]
fn every_program_links_for_every_card() {
    cards::assert_link("venv", (13, 0), &cards::ALL, &catalogue::all());
}
