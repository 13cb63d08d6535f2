//! `campaign.json`: which launches a campaign makes, and in what order.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use results::FORMAT;
use results::compare::screening::Step;
use results::compare::{Recipe, Variable};
use serde::{Deserialize, Serialize};

use super::file::Campaign;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// Of the campaign file.
    pub sha256: String,
    pub seed: u64,
    pub configurations: Vec<String>,
    /// For each block, its configurations in the order of launching. Empty until a screening has ended.
    pub blocks: Vec<Vec<usize>>,
    /// The same for each round of the screening so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub screening: Vec<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<Variable>,
    #[serde(default)]
    pub recipes: Vec<Recipe>,
}

impl Manifest {
    pub fn new(campaign: &Campaign, seed: u64) -> Self {
        let configurations = campaign.configurations.iter();
        let mut manifest = Self {
            format: FORMAT,
            sha256: campaign.digest.clone(),
            seed,
            configurations: configurations.clone().map(|one| one.name.clone()).collect(),
            blocks: Vec::new(),
            screening: Vec::new(),
            matrix: campaign.matrix.clone(),
            recipes: configurations.map(|one| one.recipe.clone()).collect(),
        };
        let all = Vec::from_iter(0..campaign.configurations.len());
        let first = if campaign.screens { Step::Round(all) } else { Step::Finals(all) };
        manifest.plan(first, campaign.launches);
        manifest
    }

    pub fn plan(&mut self, step: Step, launches: usize) {
        let seed = self.seed.wrapping_add(self.screening.len() as u64);
        match step {
            Step::Round(configurations) => {
                self.screening.append(&mut shuffled(&configurations, 1, seed))
            }
            Step::Finals(configurations) => self.blocks = shuffled(&configurations, launches, seed),
        }
    }

    pub fn validate(&self) -> Result<()> {
        let Self { format, configurations: names, blocks, screening, matrix, recipes, .. } = self;
        ensure!(*format <= FORMAT, "it has format {format}: use a newer linkgauge");
        let known = blocks.iter().chain(screening).flatten().all(|&index| index < names.len());
        let product = matrix.iter().map(|one| one.values.len()).fold(1, usize::saturating_mul);
        let described =
            (1..=names.len()).contains(&product) && [0, names.len()].contains(&recipes.len());
        ensure!(
            known && described && names.iter().all_unique() && names.len() >= 2,
            "it is damaged"
        );
        Ok(())
    }
}

fn shuffled(configurations: &[usize], blocks: usize, seed: u64) -> Vec<Vec<usize>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let block = |_| {
        let mut order = configurations.to_vec();
        order.shuffle(&mut random);
        order
    };
    (0..blocks).map(block).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::shuffled;

    #[test]
    fn every_order_is_as_likely_and_the_seed_decides() {
        let mut counts: HashMap<Vec<usize>, usize> = HashMap::new();
        shuffled(&[0, 1, 2], 60_000, 1)
            .into_iter()
            .for_each(|order| *counts.entry(order).or_default() += 1);
        assert!(
            counts.len() == 6 && counts.values().all(|n| (9600..10_400).contains(n)),
            "{counts:?}"
        );
        assert_eq!(shuffled(&[0, 1, 2], 10, 7), shuffled(&[0, 1, 2], 10, 7));
        assert_ne!(shuffled(&[0, 1, 2], 10, 7), shuffled(&[0, 1, 2], 10, 8));
    }
}
