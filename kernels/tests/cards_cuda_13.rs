//! With the wheels of CUDA 13.

mod cards;

use bench_defs::collectives::Collective;
use bench_defs::numbers::Dtype;
use linkgauge_kernels::catalogue;

#[test]
fn the_cards_that_nvshmem_has_no_code_of_their_own_for_link() {
    cards::assert_link("venv", (13, 0), &[103, 121], &[catalogue::transfers(true)]);
}

#[test]
fn a_collective_that_puts_with_a_signal_links() {
    let alltoall = catalogue::collective(Collective::Alltoall, Dtype::Float32);
    cards::assert_link("venv", (13, 0), &[90], &[alltoall]);
}

#[test]
#[ignore = "takes several minutes"]
fn every_program_links_for_every_card() {
    cards::assert_link("venv", (13, 0), &cards::ALL, &catalogue::all());
}
