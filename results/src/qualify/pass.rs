//! One pass over a cluster, from its set-ups to its error counters.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::cluster::{Cluster, Host, Rail};
use super::judged::Judged;
use super::ledger::Ledger;
use super::standard::Expectations;
use super::survey::survey;
use super::words::NAMED;
use super::{counters, gpus, rails};
use crate::analysis::{odd_hosts, setups_compared};
use crate::group::groups;
use crate::health::Health;
use crate::qualification::Verdict;
use crate::setup::{HostSetup, Nic};
use crate::{Finding, FindingKind, Pe, Run, group_by, text};

/// What the user has asked for.
#[derive(Clone, Debug)]
pub struct Wishes {
    pub expectations: Expectations,
    /// The network devices to judge. If there are none, all are judged.
    pub devices: Vec<String>,
}

struct Pass<'a> {
    cluster: &'a mut dyn Cluster,
    hosts: &'a [Host],
    judged: Judged,
}

/// `seed` chooses the pairs of a large cluster. Also gives the hosts' set-ups, with a PE for each.
pub fn pass(
    cluster: &mut dyn Cluster,
    hosts: &[Host],
    wishes: &Wishes,
    seed: u64,
) -> (Judged, Run) {
    let mut pass = Pass { cluster, hosts, judged: Judged::default() };
    let before = pass.examine("nothing could be measured");
    let run = pass.compare_setups(&before);
    gpus::judge(pass.cluster, hosts, &before, wishes.expectations.tolerance, &mut pass.judged);
    pass.survey_rails(&before, wishes, seed);
    if !pass.cluster.is_stopped() {
        let after = pass.examine("the error counters could not be read again");
        counters::judge(hosts, &before, &after, &mut pass.judged);
    }
    pass.close();
    (pass.judged, run)
}

impl Pass<'_> {
    fn gap(&mut self, hosts: impl IntoIterator<Item = u32>, what: &str) {
        let names = hosts.into_iter().map(|host| self.hosts[host as usize].name.clone());
        let names = names.collect_vec();
        if !names.is_empty() {
            self.judged.gap(format!("On {}, {what}.", text::some_of(&names, NAMED)), names);
        }
    }

    /// `otherwise` is what follows for a host that gives no answer.
    fn examine(&mut self, otherwise: &str) -> BTreeMap<u32, Health> {
        let answers = (0..).zip(self.cluster.examine());
        let (healths, mut faults): (BTreeMap<_, _>, Vec<_>) = answers
            .map(|(host, answer)| answer.map(|health| (host, health)).map_err(|why| (host, why)))
            .partition_result();
        faults.retain(|&(host, _)| self.cluster.loss_of(host).is_none());
        for (why, those) in group_by(faults, |(_, why)| why.clone()) {
            self.gap(those.iter().map(|&(host, _)| host), &format!("{otherwise}: {why}"));
        }
        healths
    }

    fn compare_setups(&mut self, healths: &BTreeMap<u32, Health>) -> Run {
        let pe = |(rank, host): (u32, &Host)| Pe { rank, host: host.name.clone(), ..Pe::default() };
        let setup = |(&host, health): (&u32, &Health)| HostSetup {
            hosts: vec![self.hosts[host as usize].name.clone()],
            ..health.setup.clone()
        };
        let run = Run {
            pes: (0..).zip(self.hosts).map(pe).collect(),
            host_setups: HostSetup::folded(healths.iter().map(setup)),
            ..Run::default()
        };
        self.judged.compared.extend(setups_compared(&run));
        for finding in odd_hosts(&run) {
            let verdict = if finding.hosts.is_empty() { Verdict::Unknown } else { Verdict::Fail };
            self.judged.add(finding, verdict);
        }
        run
    }

    fn survey_rails(&mut self, healths: &BTreeMap<u32, Health>, wishes: &Wishes, seed: u64) {
        if self.hosts.len() < 2 {
            let text = "No network was judged, since there is only one host.";
            let Expectations { bandwidth, latency, .. } = wishes.expectations;
            match bandwidth.or(latency) {
                Some(_) => self.judged.gap(text.into(), []),
                None => self.judged.limits.push(text.into()),
            }
            return;
        }
        let (rails, lonely): (Vec<_>, Vec<_>) =
            rails::find(healths, &wishes.devices).into_iter().partition(|r| r.devices.len() > 1);
        if !lonely.is_empty() {
            let names = text::some_of(lonely.iter().map(|rail| &rail.name), NAMED);
            self.judged.limits.push(format!("{names}, which only one host has."));
        }
        self.note_undriven(healths, &rails, &wishes.devices);
        for rail in &rails {
            let by_switch =
                groups(rail.devices.keys().copied(), |&h| &self.hosts[h as usize].switch);
            let ledger = Ledger::new(self.cluster, rail, by_switch.concat(), wishes.expectations);
            survey(ledger, self.hosts, seed, &mut self.judged);
        }
    }

    /// Says what lies outside the `rails`.
    fn note_undriven(
        &mut self,
        healths: &BTreeMap<u32, Health>,
        rails: &[Rail],
        wanted: &[String],
    ) {
        for name in wanted.iter().filter(|name| !rails.iter().any(|r| rails::is_called(r, name))) {
            self.judged.gap(format!("{name}, which is not up on two hosts."), []);
        }
        let is_on = |rail: &Rail, host: &u32| rail.is_main && rail.devices.contains_key(host);
        let apart = healths.keys().filter(|host| !rails.iter().any(|rail| is_on(rail, host)));
        self.gap(apart.copied(), "the network: no device of its fastest kind is up");
        if !wanted.is_empty() {
            self.judged.limits.push(format!("Network devices other than {}.", wanted.join(", ")));
            return;
        }
        self.note_idle(healths, rails);
        let foreign = healths.iter().flat_map(|(&host, health)| {
            let nics = health.setup.nics.iter();
            let foreign = nics.filter(|nic| nic.is_rdma() && nic.is_up() && !nic.has_verbs());
            foreign.map(move |nic| (host, nic.kind.clone()))
        });
        for (kind, those) in group_by(foreign, |(_, kind)| kind.clone()) {
            let what = format!("the {kind} devices, which are neither InfiniBand nor RoCE");
            self.gap(those.iter().map(|&(host, _)| host).unique(), &what);
        }
    }

    /// Says which devices are down or have no address. Without a subnet manager all InfiniBand ports
    /// are, and the management network must not pass in their place.
    fn note_idle(&mut self, healths: &BTreeMap<u32, Health>, rails: &[Rail]) {
        let nics = || healths.values().flat_map(|health| &health.setup.nics);
        let idle = nics().filter(|nic| !nic.is_up() || !nic.device().is_in_use);
        let names = text::some_of(idle.map(|nic| nic.device().name).unique(), NAMED);
        if !names.is_empty() {
            self.judged.limits.push(format!("Devices that are down or have no address: {names}."));
        }
        if !rails.iter().any(|rail| rail.is_rdma) {
            let is_down = |nic: &Nic| nic.is_rdma() && !nic.is_up();
            let with_one = healths.iter().filter(|(_, own)| own.setup.nics.iter().any(is_down));
            let what = "the RDMA ports, which are down: if they are unused, give --devices";
            self.gap(with_one.map(|(&host, _)| host), what);
        }
    }

    fn close(&mut self) {
        let all = 0..self.hosts.len() as u32;
        let lost = all.clone().filter_map(|host| Some((host, self.cluster.loss_of(host)?)));
        let lost = lost.collect_vec();
        // If all the others fall silent, the one that listens is as likely to be cut off.
        if lost.len() > 1 && lost.len() + 1 >= self.hosts.len() {
            self.gap(
                all.clone(),
                "contact was lost with all hosts, or by the host that leads them",
            );
        } else {
            for (host, why) in lost {
                let name = self.hosts[host as usize].name.clone();
                let text = format!("{name} {why}. Look at its console and its kernel's log.");
                let finding = Finding::new(FindingKind::UnreachableHost, text);
                self.judged.fail(Finding { hosts: vec![name], ..finding });
            }
        }
        if self.cluster.is_stopped() {
            self.gap(all, "what was left when the run was ended");
        } else if !self.judged.has_measured {
            self.gap(all, "any speed: neither a GPU nor a network gave one");
        }
    }
}
