//! Findings on one rail: what was seen, and what to look at.

use itertools::Itertools;

use super::bottleneck::Bottleneck;
use super::cluster::{FaultKind, Host, Rail, Reading};
use super::ledger::Trial;
use super::standard::{PAYLOAD_SHARE, Standard, Symptom, Way, Yardstick};
use crate::text::{self, bit_rate};
use crate::{Evidence, Finding, FindingKind, Unit};

/// The most hosts that a sentence names.
pub const NAMED: usize = 6;

pub struct Words<'a> {
    pub hosts: &'a [Host],
    pub rail: &'a Rail,
    pub standard: Standard,
}

/// A symptom in words.
struct Seen {
    kind: FindingKind,
    /// It follows a subject in the singular.
    what: String,
    figures: String,
    advice: &'static str,
    evidence: Evidence,
}

/// A trial, and the host among its ends that a symptom is seen from.
pub type View<'a> = (&'a Trial, u32);

impl Words<'_> {
    pub fn names(&self, hosts: impl IntoIterator<Item = u32>) -> Vec<String> {
        hosts.into_iter().map(|host| self.hosts[host as usize].name.clone()).sorted().collect()
    }

    fn list(&self, hosts: impl IntoIterator<Item = u32>) -> String {
        text::some_of(self.names(hosts), NAMED)
    }

    /// `symptoms` are not empty, and each of `trials` shows the first.
    pub fn culprit(&self, host: u32, symptoms: &[Symptom], trials: &[&Trial]) -> Finding {
        let views = trials.iter().map(|&trial| (trial, host)).collect_vec();
        let Seen { kind, what, figures, advice, evidence } = self.seen(symptoms, &views);
        let name = &self.hosts[host as usize].name;
        let device = &self.rail.devices[&host];
        let peers = self.list(trials.iter().map(|trial| trial.peer_of(host)).unique());
        let text = format!("{name} {what} on {device}: {figures}, with {peers}. {advice}");
        Finding { hosts: self.names([host]), evidence: vec![evidence], ..Finding::new(kind, text) }
    }

    /// For `symptoms` that all of `hosts` have. A network that does not work at all is not their fault.
    pub fn all(&self, hosts: Vec<u32>, symptoms: &[Symptom], views: &[View]) -> Finding {
        let Seen { kind, what, figures, evidence, .. } = self.seen(symptoms, views);
        let text = format!(
            "Every one of the {} hosts {what} on {}: {figures}. Look at what they share, such as \
             the switches and the settings.",
            hosts.len(),
            self.rail.name
        );
        let finding = Finding { evidence: vec![evidence], ..Finding::new(kind, text) };
        match symptoms[0] {
            Symptom::Fault => Finding { suspects: self.names(hosts), ..finding },
            _ => Finding { hosts: self.names(hosts), ..finding },
        }
    }

    /// For a pair whose ends do well with others if they `are_sound`.
    pub fn link(&self, view: View, symptom: Symptom, are_sound: bool) -> Finding {
        let (trial, host) = view;
        let shown = |&other: &Symptom| {
            self.standard.shows(other, &trial.reading, trial.end_of(host)) == Some(true)
        };
        let symptoms = Symptom::ALL.into_iter().skip_while(|&other| other != symptom).filter(shown);
        let Seen { kind, what, figures, evidence, .. } =
            self.seen(&symptoms.collect_vec(), &[view]);
        let [name, peer] = [host, trial.peer_of(host)].map(|end| &self.hosts[end as usize].name);
        let is_of_link = are_sound && kind != FindingKind::WrongData;
        let conclusion = match is_of_link {
            true => "Both do well with others, so look at the route between them.",
            false => "The pairs cannot tell which of the two is the cause, or whether the link is.",
        };
        let rail = &self.rail.name;
        let text = format!("With {peer}, {name} {what} on {rail}: {figures}. {conclusion}");
        let kind = if kind == FindingKind::WrongData { kind } else { FindingKind::SlowLink };
        let finding = Finding { evidence: vec![evidence], ..Finding::new(kind, text) };
        match is_of_link {
            true => Finding { hosts: self.names(trial.ends), ..finding },
            false => Finding { suspects: self.names(trial.ends), ..finding },
        }
    }

    /// For a `trial` that failed between hosts that have also done well.
    pub fn lapse(&self, trial: &Trial) -> Finding {
        let Seen { figures, evidence, .. } = self.fault(&[(trial, trial.ends[0])]);
        let suspects = self.names(trial.ends);
        let text = format!(
            "A trial of {} failed on {}, and others did not: {figures}. Look for a link that flaps; \
             more passes with --for can show whose it is.",
            suspects.join(" with "),
            self.rail.name
        );
        Finding { suspects, evidence: vec![evidence], ..Finding::new(FindingKind::SlowLink, text) }
    }

    pub fn bottleneck(&self, bottleneck: &Bottleneck, fails: bool) -> Finding {
        let Bottleneck { groups, flows, rate, .. } = bottleneck;
        let best = self.standard.best_bandwidth.unwrap_or(*rate);
        let lists = groups.iter().map(|group| format!("[{}]", self.list(group.iter().copied())));
        let place = match groups.len() {
            0 => "at a place that the hosts' order and Slurm's topology do not show".into(),
            _ => format!("between {}", text::some_of(lists, 4)),
        };
        let conclusion = match fails {
            true => "That is under --expect-bw. Look at the links between the switches.",
            false => "Many networks are built so; it fails the cluster only against --expect-bw.",
        };
        let text = format!(
            "{} has a bottleneck {place}: {flows} flows at once got {} each and {} together, where \
             one pair of hosts can reach {}. {conclusion}",
            self.rail.name,
            bit_rate(*rate),
            bit_rate(*rate * *flows as f64),
            bit_rate(best),
        );
        Finding {
            groups: groups.iter().map(|group| self.names(group.iter().copied())).collect(),
            evidence: vec![self.speed("put-bw under load", *flows, *rate, best)],
            ..Finding::new(FindingKind::Bottleneck, text)
        }
    }

    fn seen(&self, symptoms: &[Symptom], views: &[View]) -> Seen {
        let only = |way: Way, opposite: Symptom| match way {
            _ if symptoms.contains(&opposite) => "",
            Way::Sending => " in sending",
            Way::Receiving => " in receiving",
        };
        let direction =
            |&(trial, host): &View, way: Way| trial.reading.directions[way.of(trial.end_of(host))];
        match symptoms[0] {
            Symptom::Fault => self.fault(views),
            Symptom::Loss(way) => {
                let packets = views.iter().map(|view| direction(view, way).packets);
                let sent = packets.clone().map(|packets| packets.sent).sum();
                let resent = packets.map(|packets| packets.lost()).sum();
                let percent = text::significant(100.0 * resent as f64 / sent as f64, 2);
                Seen {
                    kind: FindingKind::LossyHost,
                    what: format!("loses packets{}", only(way, Symptom::Loss(way.opposite()))),
                    figures: format!(
                        "{resent} of {sent} ({percent}%) had to be sent again without load"
                    ),
                    advice: "Look at its cable, its transceivers and its switch port.",
                    evidence: Evidence::Loss { work: self.work("put-lat"), sent, resent },
                }
            }
            Symptom::Slow(way) => {
                let rates = views.iter().filter_map(|view| direction(view, way).bandwidth);
                let rate = rates.fold(0.0, f64::max);
                let (expected, source) = self.standard.bandwidth().expect("it was found slow");
                let percent = 100.0 * rate / expected;
                let yardstick = self.yardstick(expected, source);
                Seen {
                    kind: FindingKind::SlowHost,
                    what: format!("is slow{}", only(way, Symptom::Slow(way.opposite()))),
                    figures: format!("at most {}, or {percent:.0}% of {yardstick}", bit_rate(rate)),
                    advice: "Look at its link's speed, its cable, its PCIe slot and its other load.",
                    evidence: self.speed("put-bw", views.len(), rate, expected),
                }
            }
            symptom @ (Symptom::Latency | Symptom::Atomics) => self.delay(symptom, views),
        }
    }

    fn fault(&self, views: &[View]) -> Seen {
        let faults = views.iter().filter_map(|(trial, _)| trial.reading.fault.as_ref());
        let fault = faults.min_by_key(|fault| fault.kind).expect("they show a fault");
        let (what, advice) = match fault.kind {
            FaultKind::WrongData => {
                ("has wrong data", "Look at its memory, its network card and its PCIe link.")
            }
            FaultKind::BlackHole => (
                "passes small messages but not large ones",
                "Look at the MTU of its interface and of its switch port.",
            ),
            FaultKind::Unreachable => (
                "is out of reach",
                "Look at its cable, its switch port, its routes and its firewall.",
            ),
            FaultKind::Broken | FaultKind::Unavailable => {
                ("fails in the middle of the work", "Look at its kernel's log and its link.")
            }
        };
        let is_wrong = fault.kind == FaultKind::WrongData;
        Seen {
            kind: if is_wrong { FindingKind::WrongData } else { FindingKind::UnreachableHost },
            what: what.into(),
            figures: fault.reason.clone(),
            advice,
            evidence: Evidence::Failure { work: self.work("puts"), reason: fault.reason.clone() },
        }
    }

    fn delay(&self, symptom: Symptom, views: &[View]) -> Seen {
        let Standard { expected, best_latency, best_atomic, .. } = self.standard;
        let is_late = |(trial, _): &View| self.standard.is_later_than_expected(&trial.reading);
        let of_best = "of the best pairs";
        let (benchmark, of, yardstick, source): (_, fn(&Reading) -> _, _, _) = match symptom {
            Symptom::Atomics => ("atomic-lat", |all| all.time(|w| w.atomic), best_atomic, of_best),
            _ if views.iter().all(is_late) => {
                ("put-lat", |all| all.time(|w| w.latency), expected.latency, "of --expect-lat")
            }
            _ => ("put-lat", |all| all.time(|w| w.quickest), best_latency, of_best),
        };
        let times = views.iter().filter_map(|(trial, _)| of(&trial.reading));
        let value = times.fold(f64::INFINITY, f64::min);
        let expected = yardstick.expect("it was found slow");
        let [shown, wanted] = [value, expected].map(|time| text::significant(time, 3));
        let what = if symptom == Symptom::Atomics { "slow atomics" } else { "a long latency" };
        Seen {
            kind: FindingKind::SlowHost,
            what: format!("has {what}"),
            figures: format!("at least {shown} us, against the {wanted} us {source}"),
            advice: "Look at its route, its power saving and its other load.",
            evidence: Evidence::Speed {
                work: self.work(benchmark),
                links: views.len(),
                value,
                expected,
                unit: Unit::Microseconds,
                path_detail: self.path(),
            },
        }
    }

    /// What the rail's figures were held against.
    pub fn yardsticks(&self) -> String {
        let Standard { expected, of_link, best_bandwidth, best_latency, .. } = self.standard;
        let rates = [
            (best_bandwidth, Yardstick::Best),
            (of_link, Yardstick::LinkRate),
            (expected.bandwidth, Yardstick::User),
        ];
        let mut rates = rates.iter().filter_map(|&(rate, from)| Some(self.yardstick(rate?, from)));
        let ceiling = best_latency.map(|best| (best, "of the best pairs"));
        let times = ceiling.into_iter().chain(expected.latency.zip(Some("of --expect-lat")));
        let mut times =
            times.map(|(us, from)| format!("the {} us {from}", text::significant(us, 3)));
        format!(
            "Rates were held, less {}, against {}; latency against {}.",
            text::percent(expected.tolerance),
            rates.join(" and "),
            times.join(" and ")
        )
    }

    fn yardstick(&self, rate: f64, source: Yardstick) -> String {
        let source = match source {
            Yardstick::Best => "of the best pairs".into(),
            Yardstick::User => "of --expect-bw".into(),
            Yardstick::LinkRate => format!("that is {}% of the link's rate", PAYLOAD_SHARE * 100.0),
        };
        format!("the {} {source}", bit_rate(rate))
    }

    fn speed(&self, work: &str, links: usize, value: f64, expected: f64) -> Evidence {
        let unit = Unit::GigabytesPerSecond;
        Evidence::Speed {
            work: self.work(work),
            links,
            value,
            expected,
            unit,
            path_detail: self.path(),
        }
    }

    fn work(&self, work: &str) -> String {
        format!("{work} on {}", self.rail.name)
    }

    pub fn path(&self) -> String {
        format!("{} over {}", if self.rail.is_rdma { "RDMA" } else { "TCP" }, self.rail.name)
    }
}
