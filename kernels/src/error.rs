//! Why there is no kernel.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Something is not installed, which waives the work that needs it.
    #[error("{0}")]
    Missing(String),
    /// A variable such as `CUDA_HOME` names a folder that does not hold what it should.
    #[error("{variable} is {value}, but {problem}; correct it or unset it")]
    WrongHome { variable: &'static str, value: String, problem: String },
    #[error("NVRTC could not compile {program}: {log}")]
    Compile { program: String, log: String },
    #[error("could not link {program} with NVSHMEM: {log}")]
    Link { program: String, log: String },
}
