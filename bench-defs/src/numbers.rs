//! Inputs whose sum over any ranks is exact in any order, and differs by rank, position and call.
//!
//! Each block of a buffer is a rotation of one short cycle of small whole numbers. The rotation
//! depends on the block, and goes up by one from rank to rank, so the sums are a cycle too.

use crate::named::named;
use crate::ramp::{self, scramble};

named! {
    #[derive(Default)]
    pub enum Dtype {
        Float16,
        Bfloat16,
        #[default]
        Float32,
        Float64,
        Int32,
        Int64,
    }
}

impl Dtype {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Float16 | Self::Bfloat16 => 2,
            Self::Float32 | Self::Int32 => 4,
            Self::Float64 | Self::Int64 => 8,
        }
    }

    /// It holds every whole number up to this.
    fn exact(self) -> u64 {
        match self {
            Self::Bfloat16 => 1 << 8,
            Self::Float16 => 1 << 11,
            Self::Float32 => 1 << 24,
            Self::Int32 => 1 << 30,
            Self::Float64 | Self::Int64 => 1 << 53,
        }
    }

    /// The bits of a whole `number` that it holds exactly.
    fn bits(self, number: u64) -> u64 {
        let single = u64::from((number as f32).to_bits());
        match self {
            Self::Int32 | Self::Int64 => number,
            Self::Float64 => (number as f64).to_bits(),
            Self::Float32 => single,
            Self::Bfloat16 => single >> 16,
            // The exponent's bias goes from 127 to 15, and the fraction from 23 bits to 10.
            Self::Float16 => (single >> 13).saturating_sub((127 - 15) << 10),
        }
    }
}

/// Two primes, of which the ranks of a job are a multiple of one at most.
const CYCLES: [u64; 2] = [509, 503];

pub struct Numbers {
    element: usize,
    cycle: u64,
    /// Each holds its cycle twice over, so that a rotation is one slice.
    inputs: Vec<u8>,
    sums: Vec<u8>,
}

impl Numbers {
    pub fn new(dtype: Dtype, ranks: u32) -> Self {
        let ranks = u64::from(ranks);
        // With a whole number of cycles among the ranks, all sums would be equal.
        let cycle = CYCLES[usize::from(ranks.is_multiple_of(CYCLES[0]))];
        let most = dtype.exact() / ranks;
        let ones = dtype.exact() / ranks.div_ceil(cycle);
        // Where the ranks are too many for each to add something, only some do.
        let value = |at: u64| {
            if most >= 2 {
                1 + scramble(at + 1) % most
            } else {
                u64::from(at < ones.min(cycle / 2))
            }
        };
        let sum = |at: u64| {
            let times = |step: u64| (ranks + cycle - 1 - step) / cycle;
            (0..cycle).map(|step| times(step) * value((at + step) % cycle)).sum()
        };
        let element = dtype.bytes() as usize;
        let twice = |number: &dyn Fn(u64) -> u64| {
            let bytes = |at| dtype.bits(number(at)).to_le_bytes().into_iter().take(element);
            Vec::from_iter((0..cycle).flat_map(bytes)).repeat(2)
        };
        Self { element, cycle, inputs: twice(&value), sums: twice(&sum) }
    }

    /// Writes the input of `rank`, or with `None` the sum of all, from byte `skip` of a call's data on.
    pub fn write(&self, seed: u64, rank: Option<u32>, skip: u64, mut bytes: &mut [u8]) {
        let table = if rank.is_some() { &self.inputs } else { &self.sums };
        let block_bytes = self.cycle * self.element as u64;
        let mut at = skip;
        while !bytes.is_empty() {
            let rotation = (ramp::seed(&[seed, at / block_bytes]) % self.cycle
                + u64::from(rank.unwrap_or(0)))
                % self.cycle;
            let block = &table[rotation as usize * self.element..][..block_bytes as usize];
            let rest = &block[(at % block_bytes) as usize..];
            let (part, later) = bytes.split_at_mut(rest.len().min(bytes.len()));
            part.copy_from_slice(&rest[..part.len()]);
            at += part.len() as u64;
            bytes = later;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use strum::VariantArray;

    use super::*;

    /// By the definitions of the formats.
    fn decode(dtype: Dtype, bytes: &[u8]) -> f64 {
        let bits = ramp::read_word(bytes);
        match dtype {
            Dtype::Int32 | Dtype::Int64 => bits as f64,
            Dtype::Float64 => f64::from_bits(bits),
            Dtype::Float32 => f32::from_bits(bits as u32).into(),
            Dtype::Bfloat16 => f32::from_bits((bits as u32) << 16).into(),
            Dtype::Float16 if bits == 0 => 0.0,
            Dtype::Float16 => {
                (1.0 + (bits & 1023) as f64 / 1024.0) * 2f64.powi((bits >> 10) as i32 - 15)
            }
        }
    }

    #[test]
    fn the_inputs_add_up_to_sums_that_are_exact_and_vary() {
        for (&dtype, ranks) in
            Dtype::VARIANTS.iter().flat_map(|d| [2, 3, 128, 509, 1030].map(|n| (d, n)))
        {
            let numbers = Numbers::new(dtype, ranks);
            let element = dtype.bytes() as usize;
            let read = |rank| {
                let mut bytes = vec![0; 700 * element];
                numbers.write(7, rank, 400 * dtype.bytes(), &mut bytes);
                Vec::from_iter(bytes.chunks(element).map(|bytes| decode(dtype, bytes)))
            };
            let add = |sums: Vec<f64>, rank| {
                sums.iter().zip(read(Some(rank))).map(|(a, b)| a + b).collect()
            };
            let sums = (0..ranks).fold(vec![0.0; 700], add);
            assert_eq!(sums, read(None), "{dtype} on {ranks}");
            assert!(sums.iter().all(|&sum| sum <= dtype.exact() as f64));
            assert!(HashSet::<u64>::from_iter(sums.iter().map(|sum| sum.to_bits())).len() > 3);
            assert_ne!(read(Some(0)), read(Some(1)));
        }
    }

    #[test]
    fn another_call_has_other_numbers() {
        let numbers = Numbers::new(Dtype::Float32, 4);
        let [mut first, mut second] = [[0; 64]; 2];
        numbers.write(1, None, 0, &mut first);
        numbers.write(2, None, 0, &mut second);
        assert_ne!(first, second);
    }
}
