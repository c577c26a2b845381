//! What our binary formats have around their contents: eight marking bytes, a `u32` version, and at the end a CRC-32C.

use std::ops::Range;

use regraft_ir::{Diagnostic, Result};

use crate::code;

pub(crate) struct Envelope {
    pub(crate) what: &'static str,
    pub(crate) mark: &'static [u8; 8],
    /// The newest, which is what is written.
    pub(crate) version: u32,
}

impl Envelope {
    pub(crate) fn marks(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(self.mark)
    }

    pub(crate) fn seal(&self, contents: &[u8]) -> Vec<u8> {
        let mut bytes = [self.mark, &self.version.to_le_bytes()[..], contents].concat();
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    /// Where the contents are, once they are known to be whole.
    pub(crate) fn open(&self, bytes: &[u8]) -> Result<Range<usize>> {
        let damaged = || {
            Diagnostic::new(code::DAMAGED, format!("{} is cut short or damaged", self.what))
                .help("copy it again, as binary")
        };
        let (version, _) =
            bytes.strip_prefix(self.mark).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        code::require_version(self.what, u32::from_le_bytes(*version).into(), self.version)?;
        match bytes.split_last_chunk() {
            Some((rest, sum))
                if rest.len() >= 12 && (crc32c::crc32c(rest).to_le_bytes() == *sum || cfg!(fuzzing)) =>
            {
                Ok(12..rest.len())
            }
            _ => Err(damaged()),
        }
    }
}
