//! Keeps secrets out of results and messages, which people publish.
//!
//! The one rule is in [`value`]: a variable's value is kept only if it has the shape of a setting.
//! [`text`] applies it to the variables, addresses and credentials that a message or a command quotes.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::{Point, Record, Report, Run};

/// Stands for a value that was set, and is not shown.
pub const WITHHELD: &str = "(withheld)";

const SECRET_WORDS: &[&str] = &[
    "AUTH",
    "BEARER",
    "COOKIE",
    "CRED",
    "JWT",
    "KEY",
    "PASS",
    "PRIVATE",
    "PWD",
    "SECRET",
    "SESSION",
    "SIGNATURE",
    "TOKEN",
    "UUID",
];

/// Parts of settings' names that merely look secret, such as an InfiniBand partition's.
const HARMLESS_WORDS: &[&str] = &["_PKEY", "_RKEY", "_BYPASS"];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// A switch or a small number, which is no secret under any name.
static SWITCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i:\d{1,3}|y|n|yes|no|on|off|true|false|auto)$"));

/// One item of a list, in each shape that a setting has.
static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    // Linux limits the names of devices to 15 characters. Generated keys are longer.
    let word = "[A-Za-z0-9]{1,15}|[a-z]{1,24}|[A-Z]{1,24}|[0-9]{1,20}|0[xX][0-9a-fA-F]+";
    let mark = r"[-_.:/^+*%\\|~!()\[\]]";
    let shapes = [
        // `mlx5_0:1`, `^vader`, `10.0.0.0/24`, `=mlx5`, `socket:PE=4`, `hint=enable`
        format!("=?(?:(?:{word})?{mark})*(?:{word})?(?:=(?:[0-9]{{1,10}}|enable|disable))?"),
        // A path, whose folders may have a package manager's hash in their names.
        r"[.~]{0,2}/(?:[-\w.:/+%~]|[^\x00-\x7f])*".into(),
        "(?:GPU|MIG|MIG-GPU)-[-0-9a-fA-F/]+".into(),
    ];
    pattern(&format!("^(?:{})$", shapes.join("|")))
});

/// What a text may quote: a variable, a URL, a bearer token, or `user:password@host`.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<name>[A-Za-z_][\w-]*)=(?<value>\S*)",
        r"|[A-Za-z][\w+.-]*://(?<address>\S+)",
        // MPICH's mpirun starts its messages with `[proxy:0:1@host]`, which is no password.
        r"|proxy(?::\d+)+@(?<host>\S+)",
        r"|(?i:bearer) +\S+",
        r"|[\w.%-]+:[^\s@]+@\S+",
    ))
});

/// `value` if the variable `name` holds a setting, or else [`WITHHELD`].
pub fn value<'a>(name: &str, value: &'a str) -> &'a str {
    let kept = if sounds_secret(name) { SWITCH.is_match(value) } else { is_setting(value) };
    if kept { value } else { WITHHELD }
}

fn sounds_secret(name: &str) -> bool {
    let name = format!("_{}", name.to_uppercase());
    let name = HARMLESS_WORDS.iter().fold(name, |name, word| name.replace(word, "_"));
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn is_setting(value: &str) -> bool {
    static UUID: LazyLock<Regex> =
        LazyLock::new(|| pattern("^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"));
    let is_item = |item: &str| {
        let names_secret = item.split_once('=').is_some_and(|(name, _)| sounds_secret(name));
        ITEM.is_match(item) && !UUID.is_match(item) && !item.contains("://") && !names_secret
    };
    value.split([',', ';']).map(str::trim).all(is_item)
}

/// `text` with [`WITHHELD`] in place of whatever it quotes that may be a secret.
pub fn text(text: &str) -> String {
    // Nearly every text ends here, without the cost of compiling the patterns.
    if !text.contains(['=', '@'])
        && !text.contains("://")
        && !text.to_lowercase().contains("bearer")
    {
        return text.to_owned();
    }
    let mut shown = String::new();
    let mut rest = text;
    while let Some(found) = QUOTED.captures(rest) {
        let whole = found.get(0).expect("it matched");
        let address = found.name("address").or(found.name("host"));
        let (start, end) = match (found.name("name"), found.name("value"), address) {
            (Some(name), Some(assigned), _) if keeps(name.as_str(), assigned.as_str()) => {
                // The value may itself quote something, as in `--env=TOKEN=x`.
                shown += &rest[..assigned.start()];
                rest = &rest[assigned.start()..];
                continue;
            }
            (_, Some(assigned), _) => (assigned.start(), clause_end(rest, assigned.start())),
            (.., Some(address)) if is_setting(unpunctuated(address.as_str())) => {
                shown += &rest[..whole.end()];
                rest = &rest[whole.end()..];
                continue;
            }
            _ => (whole.start(), whole.start() + unpunctuated(whole.as_str()).len()),
        };
        shown += &rest[..start];
        shown += WITHHELD;
        rest = &rest[end..];
    }
    shown + rest
}

/// Whether `name=assigned` may stay in a text. Variables start with capitals, unlike `osc=sm`.
fn keeps(name: &str, assigned: &str) -> bool {
    let assigned = unpunctuated(assigned);
    let is_variable = name.starts_with(|first: char| first.is_ascii_uppercase());
    assigned.is_empty()
        || !(is_variable || sounds_secret(name))
        || value(name, assigned) == assigned
}

/// Less the quotes around it, and the punctuation of the sentence that it stands in.
fn unpunctuated(word: &str) -> &str {
    word.trim_end_matches(['.', ',', ':', ';', '\'', '"', '`']).trim_start_matches(['\'', '"'])
}

/// A secret may hold spaces, so it is withheld up to the end of its clause.
fn clause_end(text: &str, start: usize) -> usize {
    let ends = [": ", "\n"].into_iter().filter_map(|end| text[start..].find(end));
    ends.min().map_or(text.len(), |length| start + length)
}

fn withhold_in<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(|quoting| *quoting = text(quoting));
}

impl Run {
    fn withhold_secrets(&mut self) {
        withhold_in(self.arguments.iter_mut().chain(&mut self.choices).chain([&mut self.label]));
        let differing = self.pes.iter_mut().flat_map(|pe| &mut pe.environment);
        let differing = differing.filter_map(|(name, own)| Some((name, own.as_mut()?)));
        for (name, stored) in self.environment.iter_mut().chain(differing).chain(&mut self.params) {
            *stored = value(name, stored).to_owned();
        }
    }
}

impl Point {
    fn withhold_secrets(&mut self) {
        withhold_in(self.warnings.iter_mut().chain(&mut self.reason));
    }
}

impl Record {
    pub fn without_secrets(mut self) -> Self {
        match &mut self {
            Self::Run(run) => run.withhold_secrets(),
            Self::Point(point) => point.withhold_secrets(),
            Self::Case(case) => withhold_in(&mut case.reason),
            Self::Warning { text } | Self::Note { text } | Self::Error { text } => {
                withhold_in([text]);
            }
            // Its reasons are withheld as they come from the workers.
            Self::Qualification(_) => {}
            // Findings are made from records that have been through here.
            Self::Header { .. } | Self::Findings { .. } | Self::End { .. } => {}
        }
        self
    }
}

impl Report {
    pub fn without_secrets(mut self) -> Self {
        self.run.withhold_secrets();
        self.points.iter_mut().for_each(Point::withhold_secrets);
        withhold_in(self.cases.iter_mut().flat_map(|case| &mut case.reason));
        withhold_in(self.warnings.iter_mut().chain(&mut self.notes).chain(&mut self.errors));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_kept() {
        for setting in [
            "",
            "mlx5_0:1,mlx5_1:1",
            "^vader",
            "^uct, openib",
            r"\rc_verbs",
            "10.0.0.0/24,fd00::/64",
            "intra:8k,inter:auto",
            "enp175s0f1np1",
            "=mlx5_0",
            "ppr:2:socket:PE=4",
            "*:romio_cb_write=enable",
            "0:0-7; 1:8-31",
            "mask_cpu:0x000000000000000000ff0000",
            "18446744073709551615",
            "recursivedoubling",
            "ucx-%h-%p.log",
            "/opt/spack/ucx-1.15.0-5k2lqzvhx7w3d4n6yjbtmcr2aeuf7ogi/lib:/home/josé",
            "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,MIG-1b2c3d4e-0000-5106-c12f-20bd9faed9f6",
        ] {
            assert_eq!(value("UCX_SOMETHING", setting), setting);
        }
        assert_eq!(value("UCX_IB_PKEY", "0x8001"), "0x8001");
        assert_eq!(value("FI_CXI_OPTIMIZED_KEYS", "0"), "0");
    }

    #[test]
    fn anything_else_is_withheld() {
        for secret in [
            "https://h/?sig=x",
            "https://h/hooks/x",
            "Bearer x",
            "user:x@host",
            "a=1,token=1234",
            "sig=x",
            "/path?sig=x",
            "made_Up16C7e42F292c6912E7710c8",
            "0123456789abcdef0123456789abcdef",
            "8932f937-d72c-4106-c12f-20bd9faed9f6",
            "{\"a\":1}",
        ] {
            assert_eq!(value("UCX_SOMETHING", secret), WITHHELD, "{secret}");
        }
        for name in ["PMIX_MCA_api_token", "UCX_APIKEY", "NVSHMEM_DB_PASSWORD", "FI_PSM2_UUID"] {
            assert_eq!(value(name, "x"), WITHHELD, "{name}");
        }
    }

    #[test]
    fn a_text_loses_only_its_secrets_and_only_once() {
        for (quoting, shown) in [
            ("cannot start API_TOKEN=x y: No such", "cannot start API_TOKEN=(withheld): No such"),
            ("--env=API_TOKEN=x", "--env=API_TOKEN=(withheld)"),
            ("--api-key=x", "--api-key=(withheld)"),
            ("UCX_TLS=sm UCX_A=u:x@h", "UCX_TLS=sm UCX_A=(withheld)"),
            ("UCX_A=Bearer x", "UCX_A=(withheld)"),
            ("see https://h/?sig=x, or u:x@h.", "see (withheld), or (withheld)."),
            ("sent 'Bearer x' twice", "sent '(withheld)' twice"),
        ] {
            assert_eq!(text(quoting), shown);
            assert_eq!(text(shown), shown);
        }
        for plain in [
            "[proxy:0:1@node2] HYD_pmcd_pmip_control_cmd_cb: assert (!closed) failed",
            "chose osc=sm: set OMPI_MCA_osc=ucx (with OMPI_MCA_pml=ucx), or `srun --mpi=pmix`",
            "UCX_TLS=\"^sm\" has no effect; see https://openucx.org/faq.html, or ask root@node1",
        ] {
            assert_eq!(text(plain), plain);
        }
    }
}
