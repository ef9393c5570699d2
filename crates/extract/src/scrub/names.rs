//! Reads a name by its words, to tell whether the value under it is a credential.

use super::references::is_reference;
use super::values;
use super::words::{Prefilter, WordList, words};

/// When the value under a name is redacted. Later ones redact more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Redact {
    #[default]
    Never,
    /// `stripeKey`, and also `cacheKey`.
    IfRandom,
    /// `connectionString`, which may have the password among other entries.
    UnlessEntries,
    /// `TOKEN_GITHUB`, and also `tokenExchange`.
    UnlessWords,
    /// `dbSecret`, which as often holds the name of a Secret.
    UnlessName,
    /// `secret` and `secretKey`, which sometimes hold a name such as `db-credentials`.
    UnlessNameOfSecret,
    /// `API_TOKEN`.
    Always,
    /// `DB_PASSWORD`, under which even `123` or `ldap` is no setting.
    Password,
}

/// After a word for a credential, these say that the value is a reference or a setting.
static SETTINGS: WordList = WordList::new(
    "account addr address age algorithm alias annotation arn attribute audience backend bits \
    bucket cache callback cert certificate chain checksum claim class cmd command config count \
    days description dir directory domain driver duration email enabled encoding endpoint engine \
    env expiration expires expiry field file filename filter fingerprint flow format from group \
    host hostname id identifier image interval issuer iteration kind label length level lifetime \
    limit link location login manager message method minutes mode mount mtime name namespace only \
    param parameter path pattern period plugin policy port prefix project property provider realm \
    ref reference regex region registry reload repository required resource role rotation round \
    schema scheme scope seconds selector server service sha size source stdin store strategy \
    suffix tag template tenant time timeout title ttl type uid uri url user username validity var \
    vault version volume",
);
/// At the start of a name, these say that it is a switch or a limit.
static SWITCHES: WordList = WordList::new(
    "allow ask automount create disable enable from generate logging max min no skip use",
);
/// Anywhere in a name, these say that it refers to a credential or is public.
static REFERENCES: WordList = WordList::new("checksum existing pub pubkey public publishable");
/// At the end of a name, these leave its meaning as it was.
static FILLERS: WordList = WordList::new(
    "admin b base content data dev encoded hex json old pem plain plaintext prod \
    production raw root staging str string test text txt value",
);
/// Before `key`, these make it a credential.
static KEY_KINDS: WordList = WordList::new(
    "account admin aes api app application auth cipher client consumer \
    crypt decryption deploy enc encrypt encryption hmac integration jwt licence license \
    master preshared priv private secret security server session shared sign signing ssh ssl \
    subscription tls unseal",
);
/// Before `secret`, these make it a credential and not the name of a Secret.
static SECRET_KINDS: WordList = WordList::new(
    "access api app client consumer cookie csrf encryption hmac jwt session shared signing",
);

/// Before `SECRET` in a variable, these say what a Secret of that name holds.
static SECRET_CONTENTS: WordList = WordList::new(
    "ca cert certificate config credential keystore kube password pull ssl tls truststore",
);

/// The last words of values that name a credential or its Secret.
static NAME_ENDINGS: WordList = WordList::new(
    "accesskey apikey auth cert certificate config cred credential id key password \
    secret secretkey tls token user username",
);
/// A name without one of these has no word that [`Redact::of_word`] knows. Few names have one.
static TELLING: Prefilter = Prefilter::new(&[
    "pass", "pw", "psk", "secret", "token", "cred", "auth", "key", "salt", "pepper", "cookie",
    "string",
]);

impl Redact {
    /// What the words of `name` say. An annotation's domain says nothing.
    #[inline]
    pub(super) fn under(name: &str) -> Self {
        if TELLING.passes(name) { Self::by_words(name) } else { Self::Never }
    }

    fn by_words(name: &str) -> Self {
        let (domain, name) = name.rsplit_once('/').unwrap_or(("", name));
        let mut words = words(name);
        let joined = words.concat();
        if joined.ends_with("connectionstring") {
            return Self::UnlessEntries;
        }
        // etcd's token only tells clusters apart.
        if domain == "checksum" || joined.ends_with("initialclustertoken") {
            return Self::Never;
        }
        let is_setting = words.first().is_some_and(|word| SWITCHES.has(word))
            || words.iter().any(|word| REFERENCES.has(word));
        while words.len() > 1 && words.last().is_some_and(|word| FILLERS.has(word)) {
            words.pop();
        }
        // A variable holds the credential itself, where a field may name the Secret that has it.
        let is_variable = !name.bytes().any(|byte| byte.is_ascii_lowercase());
        let is_secret_key = name.to_ascii_lowercase().ends_with("secret_key")
            || ["secretaccesskey", "secretkeybase"].iter().any(|it| joined.ends_with(it));
        if is_secret_key && !is_setting {
            return Self::Always;
        }
        // Half of the login of Vault's AppRole.
        if ["vaultsecretid", "rolesecretid"].iter().any(|it| joined.ends_with(it)) {
            return Self::IfRandom;
        }
        for (index, word) in words.iter().enumerate().rev() {
            let before = index.checked_sub(1).map_or("", |index| &words[index]);
            match Self::of_word(before, word, is_variable) {
                Self::Never if SETTINGS.has(word) => break,
                Self::Never => {}
                Self::Password if index + 1 == words.len() && !joined.contains("existing") => {
                    return if is_setting { Self::Always } else { Self::Password };
                }
                Self::Always | Self::Password if is_setting => return Self::UnlessWords,
                _ if is_setting => break,
                found if index + 1 == words.len() => return found,
                Self::Password if is_variable && word == "password" => return Self::Always,
                Self::Always | Self::Password => return Self::UnlessWords,
                _ => return Self::IfRandom,
            }
        }
        Self::Never
    }

    fn of_word(before: &str, word: &str, is_variable: bool) -> Self {
        // `apiKey` and `apikey` are alike.
        let kind = |ending: &str| {
            let stem = word.strip_suffix('s').filter(|_| ending != "pass").unwrap_or(word);
            stem.strip_suffix(ending).map(|kind| if kind.is_empty() { before } else { kind })
        };
        match word {
            "onepassword" | "bypass" | "compass" | "multipass" => return Self::Never,
            "secrets" if before == "pull" => return Self::Never,
            "pw" | "bindpw" | "rootpw" | "masterauth" => return Self::Password,
            "psk" | "passwd" | "authorization" => return Self::Always,
            // A language model's tokens are a count, not a credential.
            "tokens" if !before.is_empty() && !KEY_KINDS.has(before) => return Self::UnlessWords,
            "secrets" | "tokens" => return Self::UnlessNameOfSecret,
            "auth" if is_variable => return Self::Always,
            "auth" if before == "basic" => return Self::UnlessName,
            "auth" | "oauth" | "basicauth" => return Self::UnlessWords,
            "salt" | "pepper" => return Self::UnlessWords,
            "cookie" => return Self::IfRandom,
            "key" | "keys" if before.is_empty() && !is_variable => return Self::Never,
            _ => {}
        }
        let endings = ["password", "passwd", "passphrase", "passcode", "pass", "pwd"];
        if endings.into_iter().any(|ending| kind(ending).is_some()) {
            return Self::Password;
        }
        if kind("token").is_some() {
            return Self::Always;
        }
        match (kind("key"), kind("secret").or(kind("credential")).or(kind("cred"))) {
            (Some("secret"), _) | (_, Some("")) if !is_variable => Self::UnlessNameOfSecret,
            // S3's access key is a user name, and its secret access key the password.
            (Some("access"), _) => Self::UnlessWords,
            (Some(kind), _) if KEY_KINDS.has(kind) => Self::Always,
            (Some(_), _) if is_variable && word != "keys" => Self::UnlessWords,
            (Some(_), _) => Self::IfRandom,
            (_, Some(kind)) if SECRET_KINDS.has(kind) => Self::Always,
            (_, Some(kind)) if is_variable && !SECRET_CONTENTS.has(kind) => Self::Always,
            (_, Some("webhook")) => Self::UnlessNameOfSecret,
            (_, Some(_)) if word.starts_with("cred") => Self::UnlessNameOfSecret,
            (_, Some(_)) => Self::UnlessName,
            _ => Self::Never,
        }
    }

    /// What holds for `key`, whose own words say nothing, in a map that stands under `self`.
    #[inline]
    pub(super) fn in_map(self, key: &str) -> Self {
        match key {
            _ if self < Self::UnlessWords => Self::Never,
            "value" | "data" | "inline" => self,
            "key" => Self::IfRandom,
            _ if words(key).last().is_some_and(|word| SETTINGS.has(word)) => Self::Never,
            _ if self == Self::UnlessWords => Self::IfRandom,
            _ => Self::UnlessWords,
        }
    }

    /// What holds for the elements of a list. `secrets` lists names.
    pub(super) fn in_list(self) -> Self {
        if self >= Self::Always { self } else { self.min(Self::IfRandom) }
    }

    /// Whether `value` is to be redacted whole.
    #[inline]
    pub(super) fn covers(self, value: &str) -> bool {
        self != Self::Never && self.judge(value.trim())
    }

    fn judge(self, value: &str) -> bool {
        let looks_right = match self {
            Self::Never => false,
            Self::IfRandom => values::is_random(value),
            Self::UnlessEntries => !value.contains('=') && value.contains('@'),
            Self::UnlessWords => {
                value.len() > 5 && !values::is_words(value) && !value.contains(char::is_whitespace)
            }

            Self::UnlessName => !values::is_name(value) && !values::is_document(value),
            Self::UnlessNameOfSecret => !names_secret(value) && !values::is_document(value),
            Self::Always | Self::Password => true,
        };
        let is_number = self < Self::UnlessName && values::is_digits(value.trim_end_matches(','));
        // Its password is found by its form. Only a plain name vouches for a token in its path.
        let is_url = || values::is_url(value) && (self < Self::Always || !values::is_random(value));
        let is_setting =
            if self == Self::Password { values::is_switch } else { values::is_setting };
        looks_right && !is_url() && !is_number && !is_setting(value) && !is_reference(value)
    }
}

/// Whether a value is itself the name of a credential or of its Secret, such as `db-password`.
pub(super) fn names_credential(value: &str) -> bool {
    let is_wordy = values::is_words(value) && !value.ends_with(|it: char| it.is_ascii_digit());
    let words = if is_wordy { words(value) } else { Vec::new() };
    words.last().is_some_and(|word| NAME_ENDINGS.has(word))
        && !words.iter().any(|word| ["super", "top", "very"].contains(&word.as_str()))
}

/// Also `gitlab-runner`: a name of several words, and no digits.
fn names_secret(value: &str) -> bool {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    // A name says first what it is for, so `secret-token` is none. `secretKey` is one.
    let is_made_up = value.starts_with("secret") && !value.to_ascii_lowercase().ends_with("key");
    !is_made_up && names_credential(value)
        || is_plain && value.contains('-') && !value.contains("secret")
}

/// Whether a value only repeats a name of several words, as a placeholder or a variable does.
pub(super) fn repeats(name: &str, value: &str) -> bool {
    let name = name.rsplit('.').next().unwrap_or(name).trim_start_matches('_');
    name == value && words(name).len() > 1
}
