//! Name patterns, in which `*` stands for any run of characters and `?` for any one, `/` included.

pub fn matches(pattern: &str, name: &str) -> bool {
    let name = Vec::from_iter(name.chars());
    // Whether the pattern so far matches the name's first `n` characters.
    let mut reaches = Vec::from_iter((0..=name.len()).map(|n| n == 0));
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..=name.len()).for_each(|n| reaches[n] = reaches[n] || reaches[n - 1]);
            continue;
        }
        for n in (1..=name.len()).rev() {
            reaches[n] = reaches[n - 1] && (wanted == '?' || wanted == name[n - 1]);
        }
        reaches[0] = false;
    }
    reaches[name.len()]
}
