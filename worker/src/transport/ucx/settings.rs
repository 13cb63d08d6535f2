//! The settings that UCX's experts change for one-sided work. What the user has set stands.

use std::ffi::CStr;

use anyhow::Result;
use ucx_sys::Config;

use crate::transport::provider::PathList;

const STEERS: &str = "it steers only --transport ucx, and an MPI whose windows use UCX";

pub const TRANSPORTS: PathList = PathList {
    variable: "UCX_TLS",
    shared_memory: &["all", "sm", "shm", "mm", "posix", "sysv", "xpmem", "cma", "knem"],
    remedy: STEERS,
    steers: STEERS,
};

/// Changes `config`, and gives a sentence for each change. `release` is UCX's major and minor number.
pub fn choose(
    config: &mut Config,
    release: (u32, u32),
    within_a_host: bool,
    has_rdma: bool,
) -> Result<Vec<String>> {
    let allows_shared_memory =
        config.get(c"TLS").is_some_and(|list| !TRANSPORTS.rules_out_shared_memory(&list));
    let mut choices = Vec::new();
    let mut replace = |name: &CStr, default: &str, value: &CStr, why: &str| {
        let variable = format!("UCX_{}", name.to_string_lossy());
        if config.get(name).as_deref() == Some(default) && std::env::var_os(&variable).is_none() {
            config.set(name, value)?;
            let value = value.to_string_lossy();
            choices.push(format!("chose {variable}={value}: {why}; the variable overrides this"));
        }
        anyhow::Ok(())
    };
    // Only operations that take one lane are fenced, and within one a weak fence orders them.
    replace(
        c"FENCE_MODE",
        "auto",
        c"weak",
        "by default a fence waits until all before it is complete",
    )?;
    // 1.22 has only the new protocols for puts and gets.
    if within_a_host && allows_shared_memory && release < (1, 22) {
        let why = "the new protocols make a system call for each get from shared memory";
        replace(c"PROTO_ENABLE", "y", c"n", why)?;
    }
    if within_a_host && allows_shared_memory && has_rdma {
        let why = "beside an RDMA device, atomics on shared memory are otherwise sent as messages";
        replace(c"ATOMIC_MODE", "guess", c"cpu", why)?;
    }
    Ok(choices)
}
