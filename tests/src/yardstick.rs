//! `bench/yardstick.cu`: what the card can do, by plain CUDA that shares no code with linkgauge.

use std::collections::HashMap;

use tempfile::TempDir;

use crate::{Execute, command, skip_anywhere};

pub struct Yardstick(TempDir);

impl Yardstick {
    pub fn build() -> Option<Self> {
        let nvcc = ["nvcc", "/usr/local/cuda/bin/nvcc"].into_iter().flat_map(which::which).next();
        let nvcc = nvcc.or_else(|| skip_anywhere("nvcc is not installed"))?;
        let folder = TempDir::new().unwrap();
        let source = include_str!("../bench/yardstick.cu");
        std::fs::write(folder.path().join("yardstick.cu"), source).unwrap();
        let mut nvcc = command(nvcc, "-arch=native -O3 -std=c++17 yardstick.cu -o yardstick");
        nvcc.current_dir(&folder).finish().exits(0);
        Some(Self(folder))
    }

    /// Its figures, in GB/s or microseconds, by name and size: `memset 1073741824`.
    pub fn run(&self, arguments: &str) -> HashMap<String, f64> {
        let stdout = command(self.0.path().join("yardstick"), arguments).finish().exits(0).stdout;
        let figure = |line: &str| {
            let words: Vec<&str> = line.split_whitespace().collect();
            (words[..2].join(" "), words[2].parse().unwrap())
        };
        stdout.lines().filter(|line| !line.starts_with('#')).map(figure).collect()
    }
}
