//! What counts as a credential, by its name or its form, and what does not.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kollect_extract::scrub_stored;
use serde_json::{Value, json};

use crate::support::{pick, redacted, value};

/// Scrubbing what is scrubbed must change nothing, since history is scrubbed again.
fn scrubbed(spec: Value) -> Value {
    let once = value("$.spec", &json!({"spec": spec})).unwrap();
    let mut item = json!({"attributes": {"a": once}});
    scrub_stored(&mut item);
    assert_eq!(item["attributes"]["a"], once);
    once
}

/// Fails with every case that is wrong, each a value and what it should become.
fn assert_all(cases: impl IntoIterator<Item = (Value, Value)>) {
    let outcomes = cases.into_iter().map(|(given, expected)| (scrubbed(given), expected));
    let wrong = outcomes.filter(|(found, expected)| found != expected);
    let wrong = Vec::from_iter(wrong.map(|(found, expected)| format!("{found}, not {expected}")));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// `NAME=value` as a map's entry and as an element of `env`.
fn entries(cases: &str, becomes: fn(&str) -> Value) -> impl Iterator<Item = (Value, Value)> {
    cases.split_whitespace().map(move |case| {
        let (name, given) = case.split_once('=').unwrap_or((case, "hunter2"));
        let both = |value: Value| json!([{name: value}, {"name": name, "value": value}]);
        (both(given.into()), both(becomes(given)))
    })
}

/// Texts in which each credential stands between `«` and `»`.
fn assert_texts(texts: &[&str]) {
    assert_all(texts.iter().map(|text| {
        let rest = Vec::from_iter(text.split(['«', '»']).step_by(2));
        (text.replace(['«', '»'], "").into(), rest.join("[redacted]").into())
    }));
}

#[test]
fn names_whose_words_say_credential_lose_their_values() {
    let cases = "AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE DB_PASS MYSQL_PWD GOOGLE_CREDENTIALS=my-creds \
        encryptionKey Authorization X-Api-Key PGPASSWORD=password dbPassword apikey client_secret=a-b \
        secret secret=super-secret secretKey dbSecret STRIPE_SECRET=a-secret GITHUB_TOKEN_2 auth \
        DB_PASSWORD_PROD TOKEN_GITHUB example.com/token tls.key requirepass PASSWORD=123456 \
        STRIPE_KEY=a8F3k2L9x0Qz AWS_SECRET_ACCESS_KEY=/Jalr7tnFEMI/K7MD3NG+bPxRf1CY \
        DB_PASSWORD=$2a$10$N9qo8uLO connectionString=scott/tiger@db DB_PASS=123 PASSWORD=ldap \
        DB_PASS=not-mine secret=shop-secret-1 secret=secret-token secret=12345 googleCredentials=abc \
        secret_key_base=my-secret secret_key=my-secret PASSWORD_DB=abc REGISTRY_PULL_PASSWORD=abc \
        FROM_PASSWORD=abc BASIC_AUTH=me:abc basic-auth=me:abc VAULT_SECRET_ID=a8F3k2L9x0Qz PW=é \
        API_SERVER_KEY=my-key";
    assert_all(entries(cases, |_| redacted()));
    assert_all([
        (json!({"release": "H4sIAAAA"}), json!({"release": redacted()})),
        (json!({"password": 123_456}), json!({"password": redacted()})),
        (json!({"passwords": ["a", "b"]}), json!({"passwords": [redacted(), redacted()]})),
        (json!({"token": {"value": "a"}}), json!({"token": {"value": redacted()}})),
        (json!(["redis-cli", "-a", "pw"]), json!(["redis-cli", "-a", "[redacted]"])),
        (json!(["mysqladmin", "ping", "-ppw"]), json!(["mysqladmin", "ping", "-p[redacted]"])),
        (json!(["/bin/curl", "-u", "me:pw"]), json!(["/bin/curl", "-u", "me:[redacted]"])),
        (json!({"tls": {"key": "aGk="}}), json!({"tls": {"key": redacted()}})),
        (
            json!({"secrets": {"db": "hunter2", "name": "db1a"}}),
            json!({"secrets": {"db": redacted(), "name": "db1a"}}),
        ),
    ]);
}

#[test]
fn references_and_settings_keep_their_values() {
    let cases = "secretName TOKEN_TTL PASSWORD_FILE topologyKey BYPASS key existingSecret publicKey \
        ENABLE_AUTH=true AUTH=ldap MAX_TOKENS=4096 TOKEN=$(OTHER) PASSWORD=${OTHER} PASSWORD= \
        GOOGLE_APPLICATION_CREDENTIALS=/var/run/key.json TOKEN_URL tlsSecret=shop-tls PWD=/app \
        secret=db-credentials passwordKey=password checksum/secret=9f86d081884c7d659a2f VALKEY_ADDR \
        password=ENC[AES256_GCM,data:a1b2] token=vault:secret/data/x#y KEYSTORE_SECRET=shop-jks \
        cost_per_token=1.5e-06 password=@DB_PASSWORD@ password=secret/db.txt HF_TOKEN=your-token \
        IMAGE_PULL_SECRETS=regcred ALLOW_EMPTY_PASSWORD=yes PASSWORD_MIN_LENGTH=8 \
        PASSWORD_ITERATIONS=600000 password=urn:k8s:secret:db:password TOKEN='$OTHER'";
    assert_all(entries(cases, |given| given.into()));
    let same = [
        json!({"automountServiceAccountToken": true, "auth": {"enabled": true, "mode": "x509"}}),
        json!({"valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}),
        json!({"secret": {"secretName": "db", "defaultMode": 420, "items": [{"key": "tls.key"}]}}),
        json!({"secretKeys": {"password": "mysql-password"}, "privateKey": {"encoding": "PKCS8"}}),
        json!({"tolerations": [{"key": "dedicated", "value": "gpu"}]}),
        json!({"secretName": "shop", "secretKey": "DB_PASS"}),
        json!({"cloudSecretRef": {"key": {"token": "cloud"}}, "ownerPubkey": "a8F3k2L9x0Qz"}),
        json!({"secretKey": "shop", "remoteRef": {"key": "shop/db"}}),
        json!(["--password-file", "/x", "--enable-auth", "serve", "--token", "--verbose"]),
    ];
    assert_all(same.map(|value| (value.clone(), value)));
}

#[test]
fn inside_a_string_only_the_credential_is_replaced() {
    assert_texts(&[
        "postgres://app:«pw»@db/x redis://:«p@ss»@cache amqp://é:«p/w»@mq",
        "https://«f00dfeed0badc0de»@git.example/a.git https://oauth2:«pw»@git.example",
        "postgres://app:«/a1B2+c3»@db/x redis://:«p@s#s»@cache/0",
        "--password=«=>a»",
        "app:«pw»@tcp(db:3306)/x",
        "bob:«hunter2pw»@registry.example.com:5000/app:1",
        "Server=db;User Id=sa;Password=«a b;c»;Encrypt=true",
        "https://x.example/a?user=me&token=«pw»&sig=«a1%2Fb»",
        "https://hooks.slack.com/services/«T0/B0/x»",
        "--password=«a b»",
        "--password=«(a'b;c=d&e)»",
        "mysql -p'«a b»' -D$$DB; psql postgres://me:«a<b>c»@db",
        "serve --password=«pw» --api-token «pw» --port 80 -Ddb.password=«pw» -Xmx1g",
        "PGPASSWORD=«pw» psql; mysql -uroot -p«p@w!» db; curl -u me:«pw» x",
        "curl -H 'Authorization: Bearer «pw»' -H \"X-Api-Key: «pw»\" x",
        "sent Bearer «a1b2c3d4» and Basic «bWU6cHc=»",
        r#"{"user":"me","password":"«p\"w»","env":[{"name":"DB_PASS","value":"«pw»"}]}"#,
        r#"{"inner":"{\"apiKey\": \"«pw»\", \"a\": 1}","args":["--token","«pw»"]}"#,
        "db:\n  password: «pw» # old\n  token: '«pw»'\n  privateKey: |\n    «a\n    b»\n  port: 1\n",
        "env:\n- name: DB_PASS\n  value: «pw»\n- name: A\n  value: b\nargs:\n- --token\n- «pw»",
        "auth: {user: me, password: «pw»}",
        "db.user=me\ndb.password=«my_password»\napi_key = \"«pw»\"\n",
        "port 6379\nrequirepass «pw»\n",
        "<user>me</user><password>«pw»</password>",
        r#"<name>db.password</name><value>«pw»</value><add key="token" value="«pw»"/>"#,
        "Server=db;Password=«correct horse battery»;Pwd=«pass[1]»;Encrypt=true",
        "token: «correct horse battery»\npassword: «my.password»\ndb.token:«pw»",
        "password:\n  «pw»\npasswords:\n- «a\n- b»\ntoken: &a «pw»\napiKey:\n  value: «pw»\nb: c",
        "{\"password\":\n \"«pw»\", \"token\": \"«value»\"}",
        "secretKeys:\n  adminPassword: db-password\nauth:\n  password: «db-password»",
        "kubectl create secret generic a --from-literal=client-secret=«my-secret»",
        "password: ${DB_PASS:«pw»}\nrun: echo ${TOKEN:-«pw»} ${TOKEN:0:4} ${TOKEN:?unset}",
        "CREATE USER a WITH PASSWORD '«pw»'; CREATE USER b IDENTIFIED BY '«pw»';",
        "redis-cli -a «pw» ping; docker login -u me -p «pw»; mkdir -p a",
        "cache:6379,password=«my.password»,ssl=true\npassword = «password»",
        "jdbc:oracle:thin:app/«pw»@db:1521/x",
        "proxy_set_header Authorization \"Bearer «abc»\";",
        "Log in as admin with password: «hunter2» for now",
        "é=€ password=«pä€» ü https://é:«€»@ü --token «ß»",
    ]);
}

/// They are put together here, so that no scanner takes this file for a leak.
#[test]
fn tokens_and_private_keys_are_known_by_their_form() {
    let body = "a1B2c3D4e5".repeat(4);
    let pem = |kind: &str| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----");
    let encoded = |kind: &str| BASE64_STANDARD.encode(pem(kind));
    let tokens = ["ghp_", "glpat-", "xoxb-", "sk_live_", "AKIA", "AIza", "hvs.", "eyJa.eyJb."];
    let mut texts = Vec::from_iter(tokens.map(|prefix| format!("see «{prefix}{body}».")));
    texts.push(format!("{}\n«{}»\n", pem("CERTIFICATE"), pem("RSA PRIVATE KEY")));
    texts.push(format!("«{}» {}", encoded("PRIVATE KEY"), encoded("PUBLIC KEY")));
    assert_texts(&Vec::from_iter(texts.iter().map(String::as_str)));
}

#[test]
fn ordinary_strings_stay_as_they_are() {
    assert_texts(&[
        "registry.example:5000/vault-token:1.2@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "docker-pullable://nginx:1.2@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "0b0c5a0e-7d0f-4a56-9d2b-6c1f0e8f3a11 npm_config_registry_of_the_whole_company_x",
        "git@git.example:shop/a.git ssh://git@git.example:22/a https://me@git.example/a",
        "https://x.example:8443/@me?email=me@x.example",
        "postgres://app:$(DB_PASS)@db/x --password=$(DB_PASS) --token ${TOKEN}",
        "arn:aws:secretsmanager:eu-west-1:1:secret:shop-a1B2c3",
        "TOKEN=$(cat /run/token); curl -H \"Authorization: Bearer $TOKEN\" x",
        "--secret-name=db --token-ttl 1h --auth=true",
        "failed to get token: connection refused. Basic setup needs a Bearer token",
        "password: {{ .Values.password }}\ntoken:\n  file: /x\nsecret: db-credentials",
        "token = read_token()\npassword = args.password\nclient_secret: !Env SECRET",
        "get(repo, token=token, a=1); TOKEN=$$(cat x) ENC[AES256_GCM,data:a/PwdA=,iv:a8F3k2L9x0Qz]",
        "def f(password: str):\n  g({\n  token: user1.token,\n  apiKey: key,\n}, ok ? 'a PASS' : 'b')",
        "--initial-cluster-token=etcd-1 --password=$$_pass",
        "DB_SECRET=shop-db\nkubectl get secret \"$DB_SECRET\"",
        "# password: the one of the user\nforgotPassword=Forgot password?",
    ]);
}

#[test]
fn any_text_is_scrubbed_without_a_panic() {
    let pieces = "password|token|name|value|-p|-u|mysql|curl|--|=|:|: | |\n|\"|'|\\|\\u00|\\n|://|@|@tcp(|é|€|\
        <|>|</|{|,|;|&|- |#|/|$|Bearer |Basic |-----BEGIN|-----| PRIVATE KEY|a1b2c3d4|x|\
        ${|:-|key|redis-cli -a |IDENTIFIED BY |jdbc:oracle:|secretKey|get secret $|: &|\n  ";
    let pieces = Vec::from_iter(pieces.split('|').chain(["|", "|\n  "]));
    let mut rng = fastrand::Rng::with_seed(14);
    let mut changed = 0;
    for _ in 0..30_000 {
        let text: String = (0..rng.u8(..12)).map(|_| pick(&mut rng, &pieces)).collect();
        let mut item = json!({"attributes": {"a": text}});
        scrub_stored(&mut item);
        let after = item["attributes"]["a"].as_str().unwrap();
        assert!(after == text || after.contains("[redacted]"), "{text:?}");
        changed += usize::from(after != text);
    }
    assert!(changed > 50, "only {changed} texts had a credential");
}
