//! Finds or creates the stream, and tells what it keeps.

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Info, RetentionPolicy};
use kollect_engine::SinkError;
use serde_json::{Value, json};

use super::connection::{Connection, Failure};
use super::settings::{Settings, covers};
use crate::streams::Result;
use crate::streams::protocol::{Retention, Stream};

/// Room for a message's headers, beside the stream's name.
const HEADER_BYTES: usize = 160;

/// Describes the stream, creating it if allowed; `None` if there is none. It never changes one.
pub(super) async fn describe(
    connection: &Connection,
    settings: &Settings,
    subject: &str,
    may_create: bool,
) -> Result<Option<Stream>> {
    let name = &settings.stream;
    let room = |limit: usize| limit.saturating_sub(HEADER_BYTES + name.len());
    let mut stream = Stream {
        offsets: vec![Default::default()],
        retention: Retention::Unreadable,
        is_compacted: false,
        max_message_bytes: room(connection.client.max_payload()),
    };
    let no_options = json!({});
    let look = || connection.request::<Info>(format!("STREAM.INFO.{name}"), &no_options);
    let Info { config, state, .. } = match look().await {
        Err(Failure::Denied(_)) => return Ok(Some(stream)),
        Err(Failure::Refused(error)) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
            if !may_create {
                return Ok(None);
            }
            let subjects = settings.subjects();
            if subjects.starts_with('*') {
                return Err(SinkError::terminal(format!(
                    "cannot create stream {name}: its subject {subjects} would take others' \
                     messages; start spec.nats.subject with a fixed word, or create the stream \
                     yourself"
                )));
            }
            let config = json!({ "name": name, "subjects": [subjects] });
            match connection.request(format!("STREAM.CREATE.{name}"), &config).await {
                Ok(created) => created,
                // Another writer may have been faster.
                Err(failure) => look().await.map_err(|_| not_created(name, failure))?,
            }
        }
        info => info?,
    };
    if !config.subjects.iter().any(|filter| covers(filter, subject)) {
        return Err(SinkError::terminal(format!(
            "stream {name} takes the subjects {:?}, which do not cover {subject}; add {} to the \
             stream, or set spec.nats.stream to another",
            config.subjects,
            settings.subjects(),
        )));
    }

    if let Ok(limit @ 1..) = usize::try_from(config.max_message_size) {
        stream.max_message_bytes = stream.max_message_bytes.min(room(limit));
    }
    stream.retention = retention(&config);
    let mut first =
        if state.messages == 0 { state.last_sequence + 1 } else { state.first_sequence };
    if first + state.messages <= state.last_sequence && stream.retention != Retention::Unreadable {
        // Messages are missing from the middle, and they may be this subject's oldest.
        let query = json!({ "seq": 1, "next_by_subj": subject });
        match connection.request::<Value>(format!("STREAM.MSG.GET.{name}"), &query).await {
            Ok(found) => first = found["message"]["seq"].as_u64().unwrap_or(first),
            Err(Failure::Refused(error)) if error.error_code() == ErrorCode::NO_MESSAGE_FOUND => {
                first = state.last_sequence + 1;
            }
            Err(Failure::Refused(_) | Failure::Denied(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    // Sequence numbers start at 1.
    stream.offsets[0] = first.saturating_sub(1)..state.last_sequence;
    Ok(Some(stream))
}

fn not_created(name: &str, failure: Failure) -> SinkError {
    let error = SinkError::from(failure);
    SinkError { message: format!("cannot create stream {name}: {error}"), ..error }
}

/// What a stream does with old messages. A limit of 0 or -1 is none.
fn retention(config: &Config) -> Retention {
    // With `discard: new`, a full stream refuses messages and keeps the old ones.
    let makes_room =
        config.discard != DiscardPolicy::New && (config.max_messages > 0 || config.max_bytes > 0);
    if config.retention != RetentionPolicy::Limits {
        // A work queue or an interest stream drops what has been consumed, so it has no replay.
        Retention::Unreadable
    } else if !config.max_age.is_zero() {
        Retention::Expiring(Some(config.max_age))
    } else if makes_room || config.max_messages_per_subject > 0 {
        Retention::Expiring(None)
    } else {
        Retention::Permanent
    }
}
