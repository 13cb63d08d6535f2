//! The flags of NVSHMEM's perftest that do nothing here. Job scripts that hold them still run.

#[derive(Debug, clap::Args)]
#[group(id = "perftest")]
pub struct Flags {
    #[arg(short, long, hide = true)]
    datatype: Option<String>,
    // With any value allowed, `-o result.json` would run and save nothing.
    #[arg(short = 'o', long, alias = "reduce_op", hide = true)]
    #[arg(value_parser = ["min", "max", "sum", "prod", "and", "or", "xor"])]
    reduce_op: Option<String>,
    #[arg(short, long, hide = true)]
    scope: Option<String>,
    #[arg(short = 'i', long, hide = true)]
    stride: Option<String>,
    #[arg(short, long, alias = "mem_handle_type", hide = true)]
    mem_handle_type: Option<String>,
    #[arg(long, hide = true)]
    dir: Option<String>,
    #[arg(long, hide = true)]
    issue: Option<String>,
    #[arg(long, aliases = ["report_msgrate", "msgrate"], hide = true)]
    report_msgrate: bool,
    #[arg(long, hide = true)]
    cudagraph: bool,
    #[arg(long, hide = true)]
    mmap: bool,
    #[arg(long, hide = true)]
    egm: bool,
}

impl Flags {
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let flags = [
            (self.datatype.is_some(), "-d/--datatype", "; --width sets the size of a word"),
            (self.reduce_op.is_some(), "-o/--reduce_op", ""),
            (self.scope.is_some(), "-s/--scope", ""),
            (self.stride.is_some(), "-i/--stride", ""),
            (self.mem_handle_type.is_some(), "-m/--mem_handle_type", ""),
            (self.dir.is_some(), "--dir", "; name put-bw or get-bw instead"),
            (self.issue.is_some(), "--issue", "; the transport decides who issues"),
            (self.report_msgrate, "--report_msgrate", "; the table always gives Mop/s"),
            (self.cudagraph, "--cudagraph", ""),
            (self.mmap, "--mmap", ""),
            (self.egm, "--egm", ""),
        ];
        let given = flags.into_iter().filter(|&(given, ..)| given);
        given.map(|(_, flag, instead)| format!("perftest's {flag} has no effect here{instead}"))
    }
}
