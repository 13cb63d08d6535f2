//! Which CPU this host has.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

/// Arm's own cores that servers have, by part number. Grace has the V2.
const NEOVERSE: [(&str, &str); 6] = [
    ("0xd0c", "N1"),
    ("0xd40", "V1"),
    ("0xd49", "N2"),
    ("0xd4f", "V2"),
    ("0xd84", "V3"),
    ("0xd8e", "N3"),
];

/// What /proc/cpuinfo says of the first CPU.
pub struct Cpu(HashMap<String, String>);

impl Cpu {
    pub fn first() -> Self {
        let file = File::open("/proc/cpuinfo").map(|file| BufReader::with_capacity(1024, file));
        Self::from_lines(file.into_iter().flat_map(|file| file.lines().map_while(Result::ok)))
    }

    /// Reads no further than the first CPU, since the kernel works each one out as it is read.
    fn from_lines(lines: impl Iterator<Item = String>) -> Self {
        let field = |line: String| {
            line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()))
        };
        Self(lines.take_while(|line| !line.is_empty()).filter_map(field).collect())
    }

    pub fn model(&self) -> Option<String> {
        let (Some(maker), Some(part)) = (self.0.get("CPU implementer"), self.0.get("CPU part"))
        else {
            return self.0.get("model name").cloned();
        };
        Some(match NEOVERSE.iter().find(|(number, _)| maker == "0x41" && number == part) {
            Some((_, core)) => format!("Arm Neoverse {core}"),
            None => format!("aarch64 implementer {maker} part {part}"),
        })
    }

    /// Only x86 tells.
    pub fn is_virtual(&self) -> bool {
        self.0.get("flags").is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu(text: &str) -> Cpu {
        let beyond = std::iter::from_fn(|| panic!("it read past the first CPU"));
        Cpu::from_lines(text.lines().chain([""]).map(String::from).chain(beyond))
    }

    #[test]
    fn x86_names_its_model_and_arm_gives_numbers() {
        let xeon = cpu("processor\t: 0\nmodel\t\t: 143\nmodel name\t: Xeon: 8480\nflags\t\t: fpu");
        assert_eq!(xeon.model().unwrap(), "Xeon: 8480");
        assert!(!xeon.is_virtual() && cpu("flags\t\t: fpu hypervisor sse").is_virtual());
        let arm = |maker| cpu(&format!("CPU implementer\t: {maker}\nCPU part\t: 0xd4f")).model();
        assert_eq!(arm("0x41").unwrap(), "Arm Neoverse V2");
        assert_eq!(arm("0xc0").unwrap(), "aarch64 implementer 0xc0 part 0xd4f");
    }
}
