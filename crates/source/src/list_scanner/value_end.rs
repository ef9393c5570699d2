//! Finds where a JSON value ends, without parsing it.
//!
//! Kubernetes objects are mostly short strings, so a loop over bytes mispredicts a branch every
//! few of them. Objects and arrays are instead read in blocks of 64 bytes, each turned into bit
//! masks of its quotes and brackets, as in Langdale and Lemire's "Parsing Gigabytes of JSON per
//! Second".

use super::{MAX_DEPTH, ScanError};

const BLOCK: usize = 64;

/// The search for the end of one value, which can go on in the next chunk.
#[derive(Clone, Copy)]
pub(super) enum ValueEnd {
    /// A number, `true`, `false` or `null`.
    Literal,
    String {
        opened: bool,
        escaped: bool,
    },
    Nested(Nesting),
}

impl ValueEnd {
    pub(super) fn starting_with(byte: u8) -> Result<Self, ScanError> {
        match byte {
            b'{' | b'[' => Ok(Self::Nested(Nesting::default())),
            b'"' => Ok(Self::String { opened: false, escaped: false }),
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => Ok(Self::Literal),
            _ => Err(ScanError::Expected("a value")),
        }
    }

    /// How many of `bytes` belong to the value, if it ends in them. The first call's bytes begin
    /// with the value's first byte.
    pub(super) fn find(&mut self, bytes: &[u8]) -> Result<Option<usize>, ScanError> {
        match self {
            Self::Literal => Ok(bytes
                .iter()
                .position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte))),
            Self::String { opened, escaped } => {
                let start = usize::from(!*opened || *escaped);
                (*opened, *escaped) = (true, false);
                Ok(string_end(bytes, start, escaped))
            }
            Self::Nested(nesting) => nesting.find_end(bytes),
        }
    }
}

fn string_end(bytes: &[u8], mut at: usize, ends_escaped: &mut bool) -> Option<usize> {
    while at < bytes.len() {
        at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
    *ends_escaped = at > bytes.len();
    None
}

/// What carries over from one block to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    fn find_end(&mut self, bytes: &[u8]) -> Result<Option<usize>, ScanError> {
        let (blocks, tail) = bytes.as_chunks::<BLOCK>();
        for (index, block) in blocks.iter().enumerate() {
            if let Some(end) = self.read_block(block, BLOCK)? {
                return Ok(Some(index * BLOCK + end));
            }
        }
        let mut padded = [b' '; BLOCK];
        padded[..tail.len()].copy_from_slice(tail);
        Ok(self.read_block(&padded, tail.len())?.map(|end| blocks.len() * BLOCK + end))
    }

    #[inline(always)]
    fn read_block(
        &mut self,
        block: &[u8; BLOCK],
        length: usize,
    ) -> Result<Option<usize>, ScanError> {
        let escaped = self.escaped_bytes(mask(block, |byte| byte == b'\\'), length);
        let quotes = mask(block, |byte| byte == b'"') & !escaped;
        let in_string = running_parity(quotes) ^ if self.in_string { u64::MAX } else { 0 };
        self.in_string = in_string >> (BLOCK - 1) == 1;

        // A square bracket and its curly one differ only in the bit 0x20.
        let opening = mask(block, |byte| byte | 0x20 == b'{') & !in_string;
        let closing = mask(block, |byte| byte | 0x20 == b'}') & !in_string;
        let (opened, closed) = (opening.count_ones() as usize, closing.count_ones() as usize);
        if closed < self.depth && self.depth + opened <= MAX_DEPTH {
            self.depth = self.depth + opened - closed;
            return Ok(None);
        }

        let mut brackets = opening | closing;
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            brackets &= brackets - 1;
            self.depth = if opening >> at & 1 == 1 { self.depth + 1 } else { self.depth - 1 };
            match self.depth {
                0 => return Ok(Some(at + 1)),
                1..=MAX_DEPTH => {}
                _ => return Err(ScanError::TooDeep),
            }
        }
        Ok(None)
    }

    /// The bytes that follow a backslash which is not itself escaped.
    fn escaped_bytes(&mut self, backslashes: u64, length: usize) -> u64 {
        let mut escaped = u128::from(self.escaped);
        let mut unread = backslashes & !u64::from(self.escaped);
        while unread != 0 {
            let backslash = unread & unread.wrapping_neg();
            escaped |= u128::from(backslash) << 1;
            unread &= !(backslash | backslash << 1);
        }
        self.escaped = escaped >> length & 1 == 1;
        escaped as u64
    }
}

/// Bit `i` tells whether byte `i` passes `test`. Written so that the compiler vectorises it.
#[inline(always)]
fn mask(block: &[u8; BLOCK], test: impl Fn(u8) -> bool) -> u64 {
    /// Multiplying by this gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(test(byte));
    }
    let mut mask = 0;
    for (index, &word) in flags.as_chunks::<8>().0.iter().enumerate() {
        mask |= (u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56) << (index * 8);
    }
    mask
}

/// Bit `i` tells whether an odd number of the bits up to `i` are set.
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
