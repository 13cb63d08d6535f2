//! What the reader refuses to go beyond, so that a wrong file costs little time and memory.

use std::io::{self, Read};

use bench_defs::size::{self, GIB, MIB};

pub const MAX_LINE_BYTES: u64 = 16 * MIB;
pub const MAX_FILE_BYTES: u64 = 4 * GIB;
/// With more unreadable lines than this, a file is refused rather than read around them.
pub const MAX_DAMAGED_LINES: usize = 20;

pub(super) fn too_much(what: &str, limit: u64) -> io::Error {
    let limit = size::format(limit);
    io::Error::new(io::ErrorKind::FileTooLarge, format!("{what} is over the limit of {limit}"))
}

/// Fails once a line or the whole input is too long, before a parser has buffered it.
pub(super) struct Limited<R> {
    inner: R,
    line: u64,
    total: u64,
}

impl<R> Limited<R> {
    pub(super) fn new(inner: R) -> Self {
        Self { inner, line: 0, total: 0 }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.total += count as u64;
        self.line = match buffer[..count].iter().rev().position(|&byte| byte == b'\n') {
            Some(after_newline) => after_newline as u64,
            None => self.line + count as u64,
        };
        if self.line > MAX_LINE_BYTES {
            Err(too_much("a line", MAX_LINE_BYTES))
        } else if self.total > MAX_FILE_BYTES {
            Err(too_much("the file", MAX_FILE_BYTES))
        } else {
            Ok(count)
        }
    }
}
