//! The closed forms against a plain simulation, one operation at a time.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use super::*;

/// Each operation of the batch as (word, step), in the order of issue.
fn operations(batch: &AtomicModel) -> Vec<(u64, u64)> {
    let s = batch.strides();
    let round = |r| {
        (0..batch.ops_per_round).map(move |i| {
            (r * s.word_per_round + i * s.word_per_op, r * s.step_per_round + i * s.step_per_op)
        })
    };
    let set = |set: u64| {
        let first_word = set * batch.words_per_set();
        (0..batch.rounds).flat_map(round).map(move |(word, step)| (first_word + word, step))
    };
    (0..batch.sets).flat_map(set).collect()
}

/// Carries out `operations`, with `wrong` xored into the first fetched value. True if the checks pass.
fn passes(batch: &AtomicModel, operations: &[(u64, u64)], mut wrong: u64) -> bool {
    let AtomicModel { op, width, seed, .. } = *batch;
    let mut memory = vec![0; batch.before().extent() as usize];
    batch.before().fill(&mut memory);
    let mut checksum = 0u64;
    for &(word, step) in operations {
        let operands = operands(op, width, seed, word, step);
        let bytes = &mut memory[(word * batch.spacing) as usize..][..width.bytes() as usize];
        let old = read_word(bytes);
        bytes.copy_from_slice(&apply(op, width, old, operands).to_le_bytes()[..bytes.len()]);
        let fetched = old ^ std::mem::take(&mut wrong);
        checksum = checksum.wrapping_add(if batch.is_chained() {
            link(op, width, fetched, operands)
        } else {
            fetched
        });
    }
    let expected =
        || if batch.is_chained() { batch.link_sum(&memory) } else { batch.fetched_sum() };
    batch.after().check(&memory).is_ok() && (!op.fetches() || checksum & width.mask() == expected())
}

prop_compose! {
    fn batches(layouts: &'static [Layout])(
        op in prop::sample::select(Op::VARIANTS),
        width in prop::sample::select(&[Width::Bits32, Width::Bits64][..]),
        layout in prop::sample::select(layouts),
        seed: u64,
        ops_per_round in 1..9u64,
        rounds in 1..90u64,
        sets in 1..4u64,
        words_apart in 1..3u64,
    ) -> AtomicModel {
        let spacing = words_apart * width.bytes();
        AtomicModel { layout, seed, sets, spacing, ..AtomicModel::sweep(op, width, 0, ops_per_round, rounds) }
    }
}

const ALL: &[Layout] = &[Layout::Sweep, Layout::OneWord, Layout::Spread];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, max_global_rejects: 10_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_faithful_transport_passes(batch in batches(ALL)) {
        prop_assert!(passes(&batch, &operations(&batch), 0));
    }

    #[test]
    fn any_order_passes_where_none_is_promised(batch in batches(ALL), shuffle: u64) {
        prop_assume!(batch.op != Op::CompareSwap);
        let batch = AtomicModel { ordered: false, ..batch };
        let mut operations = operations(&batch);
        operations.sort_by_key(|&(word, step)| crate::ramp::seed(&[shuffle, word, step]));
        prop_assert!(passes(&batch, &operations, 0));
    }

    #[test]
    fn spread_out_every_lost_operation_shows(batch in batches(&[Layout::Spread]), lost: prop::sample::Index, ordered: bool) {
        let mut operations = operations(&batch);
        operations.remove(lost.index(operations.len()));
        let batch = AtomicModel { ordered, ..batch };
        prop_assert!(!passes(&batch, &operations, 0));
    }

    #[test]
    fn in_the_timed_batch_only_and_or_and_set_can_hide_a_loss(batch in batches(ALL), lost: prop::sample::Index) {
        prop_assume!(!matches!(batch.op, Op::And | Op::Or | Op::Set));
        let mut operations = operations(&batch);
        operations.remove(lost.index(operations.len()));
        prop_assert!(!passes(&batch, &operations, 0));
    }

    #[test]
    fn a_wrong_fetched_bit_shows(batch in batches(ALL), bit in 0..64u32) {
        prop_assume!(batch.op.fetches());
        prop_assert!(!passes(&batch, &operations(&batch), 1 << (bit % batch.width.bits())));
    }

    #[test]
    fn a_wrong_fetched_bit_breaks_a_chain(batch in batches(ALL), bit in 0..64u32) {
        let batch = AtomicModel { ordered: false, ..batch };
        prop_assume!(batch.is_chained());
        prop_assert!(!passes(&batch, &operations(&batch), 1 << (bit % batch.width.bits())));
    }
}

#[test]
fn nothing_that_leaves_a_buffer_or_a_word_fits() {
    let model = AtomicModel::sweep(Op::Add, Width::Bits64, 64, 4, 2);
    let fits = |model, rounds| AtomicRounds { model, rounds, window: None }.fits(128);
    let spread = AtomicModel { layout: Layout::Spread, ..model };
    assert!(fits(model, 0..100) && fits(spread, 1..2));
    assert!(!fits(spread, 2..3));
    for bad in [
        AtomicModel { sets: 3, ..model },
        AtomicModel { offset: 60, ..model },
        AtomicModel { spacing: 12, ..model },
        AtomicModel { spacing: 1 << 63, ops_per_round: 3, ..model },
        AtomicModel { ops_per_round: 1 << 63, ..spread },
    ] {
        assert!(!fits(bad, 0..1), "{bad:?}");
    }
}
