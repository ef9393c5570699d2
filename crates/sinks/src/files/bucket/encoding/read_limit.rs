//! A limit on how much is read, since a small object can unpack to any size.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::files::protocol::invalid;

pub(super) struct ReadLimit {
    /// What is measured, for messages.
    subject: &'static str,
    mebibytes: u64,
    used: AtomicU64,
}

impl ReadLimit {
    pub(super) fn new(subject: &'static str, mebibytes: u64) -> Self {
        Self { subject, mebibytes, used: AtomicU64::new(0) }
    }

    pub(super) fn reset(&self) {
        self.used.store(0, Ordering::Relaxed);
    }

    /// Counts bytes, and gives `InvalidData` once the limit has been passed.
    pub(super) fn count(&self, bytes: u64) -> io::Result<()> {
        let Self { subject, mebibytes, used } = self;
        if used.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes) > *mebibytes << 20 {
            return Err(invalid(format!("{subject} is larger than {mebibytes} MiB")));
        }
        Ok(())
    }

    /// Counts what is read. Reading past the limit gives `InvalidData`, and never looks like the
    /// end.
    pub(super) fn meter<R: Read>(&self, input: R) -> Metered<'_, R> {
        Metered { limit: self, input }
    }
}

pub(super) struct Metered<'a, R> {
    limit: &'a ReadLimit,
    input: R,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.input.read(buffer)?;
        self.limit.count(amount as u64)?;
        Ok(amount)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_can_be_reached_again_after_renewal_but_not_passed() {
        let limit = ReadLimit::new("a row", 1);
        let (mut input, mut buffer) = (limit.meter(io::repeat(0)), vec![0; 1 << 20]);
        input.read_exact(&mut buffer).unwrap();
        limit.reset();
        input.read_exact(&mut buffer).unwrap();
        let error = input.read_exact(&mut [0]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
        assert_eq!(error.to_string(), "a row is larger than 1 MiB");
    }
}
