//! Splits names into words, and keeps lists of words.

use std::sync::OnceLock;

/// Words, written with spaces between them and sorted when they are first needed.
pub(super) struct WordList {
    text: &'static str,
    sorted: OnceLock<Vec<&'static str>>,
}

impl WordList {
    pub(super) const fn new(text: &'static str) -> Self {
        Self { text, sorted: OnceLock::new() }
    }

    pub(super) fn all(&self) -> &[&'static str] {
        self.sorted.get_or_init(|| {
            let mut words = Vec::from_iter(self.text.split(' '));
            words.sort_unstable();
            words
        })
    }

    /// Whether it has the word, or its singular.
    pub(super) fn has(&self, word: &str) -> bool {
        let has = |word: &str| self.all().binary_search(&word).is_ok();
        has(word) || word.strip_suffix('s').is_some_and(has)
    }
}

/// Tells whether a text contains one of some short pieces, in any letter case, at the cost of a
/// shift and two masks per byte. Each letter of each piece has one of 64 bits.
pub(super) struct Prefilter {
    bits_of_byte: [u64; 256],
    firsts: u64,
    lasts: u64,
}

impl Prefilter {
    pub(super) const fn new(pieces: &[&str]) -> Self {
        let mut filter = Self { bits_of_byte: [0; 256], firsts: 0, lasts: 0 };
        let (mut piece, mut bit) = (0, 0);
        while piece < pieces.len() {
            let (letters, mut at) = (pieces[piece].as_bytes(), 0);
            filter.firsts |= 1 << bit;
            while at < letters.len() {
                filter.bits_of_byte[letters[at] as usize] |= 1 << bit;
                filter.bits_of_byte[letters[at].to_ascii_uppercase() as usize] |= 1 << bit;
                (at, bit) = (at + 1, bit + 1);
            }
            filter.lasts |= 1 << (bit - 1);
            piece += 1;
        }
        filter
    }

    #[inline]
    pub(super) fn passes(&self, text: &str) -> bool {
        let (mut matched, mut seen) = (0_u64, 0);
        for &byte in text.as_bytes() {
            matched = ((matched << 1) | self.firsts) & self.bits_of_byte[usize::from(byte)];
            seen |= matched;
        }
        seen & self.lasts != 0
    }
}

/// The words of `DB_PASS2`, `db-pass` or `DBPass`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let (bytes, mut words, mut word) = (name.as_bytes(), Vec::new(), String::new());
    for (index, byte) in bytes.iter().enumerate() {
        let starts_word = byte.is_ascii_uppercase()
            && (bytes[..index].last().is_some_and(u8::is_ascii_lowercase)
                || bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase));
        if (starts_word || !byte.is_ascii_alphabetic()) && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if byte.is_ascii_alphabetic() {
            word.push(char::from(byte.to_ascii_lowercase()));
        }
    }
    words.extend(Some(word).filter(|word| !word.is_empty()));
    words
}

/// Where the bytes that pass `test` end, from `start` on.
#[inline]
pub(super) fn span(text: &str, start: usize, test: impl Fn(u8) -> bool) -> usize {
    start + text.as_bytes()[start..].iter().take_while(|&&byte| test(byte)).count()
}
