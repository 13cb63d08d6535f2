//! A diagnosis for the terminal.

use results::text::{count, some_of, terminal};

use super::check::Status;
use super::diagnosis::{Diagnosis, Folded};

const LISTED: usize = 8;

pub fn lay_out(diagnosis: &Diagnosis) -> String {
    let mut text = String::new();
    for checks in diagnosis.checks.chunk_by(|a, b| a.check.section == b.check.section) {
        text += &format!("{}\n", checks[0].check.section);
        text.extend(checks.iter().map(|check| line(check, diagnosis.hosts.len())));
        text += "\n";
    }
    text + &terminal(&verdict(diagnosis)) + "\n"
}

fn line(Folded { check, hosts }: &Folded, all_hosts: usize) -> String {
    let mut what = check.text.clone();
    if let Some(remedy) = &check.remedy {
        what += &format!("; {remedy}");
    }
    if (1..all_hosts).contains(&hosts.len()) {
        what = format!("[{}] {what}", some_of(hosts, LISTED));
    }
    format!("  {:<9} {:<12} {}\n", check.status, terminal(&check.name), terminal(&what))
}

fn verdict(diagnosis: &Diagnosis) -> String {
    let names = |status| {
        let found = diagnosis.checks.iter().filter(|one| one.check.status == status);
        let mut names = Vec::from_iter(found.map(|one| &one.check.name));
        names.dedup();
        some_of(names, LISTED)
    };
    let mut verdict = match &diagnosis.hosts[..] {
        [] => String::new(),
        hosts => format!("Examined {} ({}). ", count(hosts.len(), "host"), some_of(hosts, LISTED)),
    };
    verdict += &match diagnosis.problems {
        0 => "No problems in what is listed above.".into(),
        number => format!("{} found: {}.", count(number, "problem"), names(Status::Problem)),
    };
    if diagnosis.unchecked > 0 {
        verdict += &format!(" Could not check: {}.", names(Status::Unchecked));
    }
    verdict
}
