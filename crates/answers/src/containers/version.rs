//! Compares tags by their numbers.

use std::cmp::Ordering;

use serde::Serialize;

/// A first number from this on is a year, a date or a commit, and no major version.
const NO_MAJOR: u64 = 1000;
/// Beside a version with a dot, a number alone is a build from this on.
const BUILD: u64 = 100;
const PRE_RELEASES: [&str; 6] = ["alpha", "beta", "dev", "pre", "rc", "snapshot"];

/// Whether a tag meets a condition. Of two answers the lesser holds for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    /// It does not. No row of an answer has this.
    No,
    /// The tag does not tell.
    Unknown,
    /// It does.
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

/// A condition such as `<1.27`. Its version stands for all that start so.
#[derive(Clone, Debug)]
pub(super) struct Bound {
    accepted: &'static [Ordering],
    numbers: Vec<u64>,
}

impl Bound {
    /// Reads an operator and a version, which is only numbers and may start with `v`.
    pub fn parse(operator: &str, version: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let accepted: &[Ordering] = match operator {
            "<" => &[Less],
            "<=" => &[Less, Equal],
            "=" | "==" => &[Equal],
            "!=" => &[Less, Greater],
            ">=" => &[Equal, Greater],
            ">" => &[Greater],
            _ => return None,
        };
        let (numbers, rest) = numbers(version)?;
        rest.is_empty().then_some(Self { accepted, numbers })
    }

    /// It is unknown unless every version that the tag may stand for gives the same answer.
    pub fn judge(&self, tag: Option<&str>) -> Match {
        let is_alike = |own: &[u64]| {
            let limit = if own.len() == 1 && self.numbers.len() > 1 { BUILD } else { NO_MAJOR };
            (own[0] < limit) == (self.numbers[0] < limit)
        };
        let Some((own, suffix)) = tag.and_then(numbers).filter(|(own, _)| is_alike(own)) else {
            return Match::Unknown;
        };
        let padded = |filler: u64| {
            let own = own.iter().copied().chain(std::iter::repeat(filler));
            own.take(self.numbers.len()).cmp(self.numbers.iter().copied())
        };
        // The tag `1` may be any 1.x, and `1.27.0-rc1` comes before 1.27.
        let (mut least, most) = (padded(0), padded(u64::MAX));
        let suffix = suffix.trim_start_matches(['-', '_', '.']).to_ascii_lowercase();
        if PRE_RELEASES.iter().any(|word| suffix.starts_with(word))
            && own.iter().skip(self.numbers.len()).all(|number| *number == 0)
        {
            least = least.then(Ordering::Less);
        }
        let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter();
        let possible = possible.filter(|it| (least..=most).contains(it));
        let answers = possible.map(|it| Match::from(self.accepted.contains(&it)));
        answers.reduce(|a, b| if a == b { a } else { Match::Unknown }).unwrap_or(Match::Unknown)
    }
}

/// The numbers that a tag starts with, and what follows them. `3f2a9c1`, `45-3f2a9c1`
/// and `20-10-2025` have none.
fn numbers(tag: &str) -> Option<(Vec<u64>, &str)> {
    let tag = tag.strip_prefix(['v', 'V']).unwrap_or(tag);
    let end = tag.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(tag.len());
    let (digits, rest) = tag.split_at(tag[..end].trim_end_matches('.').len());
    let numbers = digits.split('.').map(|it| it.parse().ok()).collect::<Option<Vec<_>>>()?;
    let is_build = rest.len() > 7 && rest.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (numbers.len() > 1 || !rest.starts_with(char::is_alphabetic) && !is_build)
        .then_some((numbers, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_judged_by_every_version_that_it_may_stand_for() {
        for (operator, version, yes, no, unknown) in [
            (
                "<",
                "1.27",
                "1.25.3 1.25.3-alpine v1.9 1.26 0 1.26.1.Final 1.1.1w",
                "1.27 1.27.0 1.27.0-alpine 1.27.1-rc1 1.100.0 2 v2-alpine",
                "latest stable-1.25 1 1-alpine 3f2a9c1 1234567 2024.01.05 1.27.0-rc1 1..2 v \
                 45-3f2a9c1 20-10-2025 245 1.27.0-SNAPSHOT",
            ),
            ("<", "1.27.3", "1.27.2 1.26", "1.27.3 1.27.10", "1.27"),
            ("<", "1.27.0", "1.26", "1.27", "1"),
            ("<=", "1.27", "1.27.9 1.27.0-beta.1", "1.28", "1"),
            (">", "v1.27", "1.28.0 2", "1.27.9", "1"),
            (">=", "17", "17 17.2 18-bookworm", "16.9", "99999999999999999999999"),
            ("=", "1.25.3", "1.25.3 v1.25.3-alpine 1.25.3.1", "1.25.30 1.24", "1.25 latest"),
            ("!=", "1.25", "1.24.1", "1.25.3", "1"),
            ("<", "20240301", "20240229-1", "20240301", "1.2"),
        ] {
            let bound = Bound::parse(operator, version).unwrap();
            for (tags, expected) in [(yes, Match::Yes), (no, Match::No), (unknown, Match::Unknown)]
            {
                for tag in tags.split(' ') {
                    assert_eq!(bound.judge(Some(tag)), expected, "{tag} {operator} {version}");
                }
            }
            assert_eq!(bound.judge(None), Match::Unknown);
        }
    }
}
