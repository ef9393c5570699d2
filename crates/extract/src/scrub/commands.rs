//! Knows the programs that take a password after a flag of one letter.

/// The programs, each with its flag. MySQL's password follows at once, and curl's after `user:`.
const FLAGS: [(&str, &str); 12] = [
    ("curl", "-u"),
    ("mysql", "-p"),
    ("mysqladmin", "-p"),
    ("mysqldump", "-p"),
    ("mariadb", "-p"),
    ("mariadb-admin", "-p"),
    ("mariadb-dump", "-p"),
    ("mongo", "-p"),
    ("mongosh", "-p"),
    ("redis-cli", "-a"),
    ("valkey-cli", "-a"),
    ("login", "-p"),
];

/// The known program that a word or a path names.
#[inline]
pub(super) fn program(word: &str) -> Option<&'static str> {
    let (folder, name) = word.rsplit_once('/').unwrap_or(("bin", word));
    FLAGS.iter().map(|it| it.0).find(|it| *it == name && folder.ends_with("bin"))
}

/// The program for which `flag` announces a password, if its command ends `before`.
pub(super) fn taking(flag: &str, before: &str) -> Option<&'static str> {
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(200))..];
    let joined = near.strip_suffix(' ')?.replace("\\\n", " ");
    let command = joined.rsplit(['\n', ';', '|', '&']).next()?;
    let mut programs = command.split([' ', '(', '`', '"', '\'']).filter_map(program);
    programs.find(|&it| FLAGS.contains(&(it, flag)))
}
