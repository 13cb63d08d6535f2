//! Lets Open MPI 4's windows reach other hosts where a settings file, as Debian's does, rules out
//! every one-sided component that could.

use std::env;
use std::sync::OnceLock;

use results::protocol::Job;

use crate::comm::Comm;
use crate::setup::mpi::{open_mpi_major, parameter};
use crate::setup::{environment, nics};
use crate::skip::Skip;

pub const VARIABLE: &str = "OMPI_MCA_osc";

/// The components that the file rules out and linkgauge lets in.
static ADMITTED: OnceLock<Vec<&str>> = OnceLock::new();

/// Call it before `MPI_Init`, which loads the components. Those that are let in rank below the
/// others, so they serve only a window that nothing else can.
pub fn prepare(job: &Job) {
    let may_be_used = job.request.transport.as_deref().is_none_or(|named| named == "mpi");
    if job.one_host
        || !may_be_used
        || open_mpi_major() != Some(4)
        || env::var_os(VARIABLE).is_some()
    {
        return;
    }
    let has_rdma = nics::all().iter().any(|nic| nic.is_rdma());
    // `auto` comes here when UCX has failed, and `osc=ucx` crashes if that cannot connect.
    let trusts_ucx = has_rdma && job.request.transport.is_some();
    let wanted: &[&str] = if trusts_ucx { &["ucx", "pt2pt"] } else { &["pt2pt"] };
    if let Some((list, admitted)) = parameter(c"osc").and_then(|list| admit(&list, wanted)) {
        environment::set_default(VARIABLE, &list);
        ADMITTED.get_or_init(|| admitted);
    }
}

/// The `list` of components without its ban on `wanted`, and those of them that it had banned.
fn admit<'a>(list: &str, wanted: &[&'a str]) -> Option<(String, Vec<&'a str>)> {
    let banned: Vec<&str> = list.strip_prefix('^')?.split(',').map(str::trim).collect();
    let admitted: Vec<&str> = wanted.iter().copied().filter(|name| banned.contains(name)).collect();
    let rest: Vec<&str> = banned.into_iter().filter(|name| !wanted.contains(name)).collect();
    let list = if rest.is_empty() { String::new() } else { format!("^{}", rest.join(",")) };
    (!admitted.is_empty()).then_some((list, admitted))
}

fn admitted() -> &'static [&'static str] {
    ADMITTED.get().map_or(&[], Vec::as_slice)
}

pub fn is_set_by_user() -> bool {
    env::var_os(VARIABLE).is_some() && admitted().is_empty()
}

/// Collective. PEs that picked different components for one window would wait for each other for ever.
pub fn ensure_alike(world: &Comm) -> Result<(), Skip> {
    let own = admitted().join(",");
    if world.any(world.broadcast(own.clone()) != own) {
        return Err(Skip::waived(format!(
            "the hosts differ in their RDMA devices or Open MPI's settings; set {VARIABLE}=ucx or pt2pt"
        )));
    }
    Ok(())
}

/// What to record of a window that `component` serves.
pub fn choice(component: &str) -> Option<String> {
    admitted().contains(&component).then(|| {
        format!(
            "chose osc={component}: Open MPI's settings file rules it out, and leaves nothing that \
             reaches between hosts; --mca osc overrides this"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ban_is_lifted() {
        assert_eq!(admit("^ucx,pt2pt", &["pt2pt"]), Some(("^ucx".into(), vec!["pt2pt"])));
        assert_eq!(
            admit("^ucx, pt2pt", &["ucx", "pt2pt"]),
            Some(("".into(), vec!["ucx", "pt2pt"]))
        );
        assert_eq!(["", "rdma", "^sm"].map(|list| admit(list, &["pt2pt"])), [None, None, None]);
    }
}
