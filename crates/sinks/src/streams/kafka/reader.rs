//! Reads a range of each partition, without a consumer group.
//!
//! The client retries a forbidden fetch for ever and reports nothing. So the permission is asked
//! for first, and where a broker is too old to tell, silence counts as a refusal.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use krafka::Kafka;
use krafka::consumer::{AutoOffsetReset, Consumer};

use crate::streams::protocol::{Record, Visitor};

const FETCH_BYTES: i32 = 8 << 20;
const POLL: Duration = Duration::from_millis(100);
const SILENCE: Duration = Duration::from_secs(15);

/// Bits of a topic's authorized operations.
const READ: i32 = 1 << 3;
const DESCRIBE: i32 = 1 << 8;

/// Visits the records at these offsets. Returns false if reading is not permitted.
pub(super) async fn read(
    kafka: &Kafka,
    topic: &str,
    offsets: &[Range<u64>],
    visit: Visitor<'_>,
) -> krafka::Result<bool> {
    let described = kafka.admin().describe_topics([topic], Default::default()).await?.remove(topic);
    let permitted = described.transpose()?.and_then(|topic| topic.authorized_operations);
    // Describing just worked, so bits without `DESCRIBE` were not filled in and say nothing.
    if permitted.is_some_and(|bits| bits & (READ | DESCRIBE) == DESCRIBE) {
        return Ok(false);
    }
    let is_granted = permitted.is_some_and(|bits| bits & READ != 0);
    let consumer = kafka
        .consumer_without_group()
        .enable_auto_commit(false)
        .auto_offset_reset(AutoOffsetReset::Earliest)
        .fetch_max_wait(POLL)
        .fetch_max_bytes(FETCH_BYTES)
        .metrics_push(false)
        .build()
        .await?;
    let outcome = consume(&consumer, topic, offsets, is_granted, visit).await;
    let _ = consumer.close().await;
    outcome
}

async fn consume(
    consumer: &Consumer,
    topic: &str,
    offsets: &[Range<u64>],
    is_granted: bool,
    visit: Visitor<'_>,
) -> krafka::Result<bool> {
    let wanted = (0..).zip(offsets).filter(|(_, range)| !range.is_empty());
    let mut unfinished: HashMap<i32, &Range<u64>> = wanted.collect();
    consumer.assign(topic, unfinished.keys().copied().collect()).await?;
    for (partition, range) in &unfinished {
        consumer.seek(topic, *partition, range.start as i64).await?;
    }
    let mut last_heard = None;
    let started = Instant::now();
    while !unfinished.is_empty() {
        if last_heard.unwrap_or(started).elapsed() > SILENCE {
            let may_read = is_granted || last_heard.is_some();
            return if may_read { Err(krafka::KrafkaError::timeout("reading")) } else { Ok(false) };
        }
        for record in consumer.poll(POLL).await? {
            last_heard = Some(Instant::now());
            let offset = record.offset as u64;
            if unfinished.get(&record.partition).is_some_and(|range| range.contains(&offset)) {
                // A record without a key is nobody's row.
                let key = Some(record.key.as_deref().unwrap_or_default());
                let (partition, value) = (record.partition as usize, record.value.as_deref());
                visit(Record { partition, offset, key, value });
            }
        }
        // The last offsets may hold no record: compaction and transactions leave gaps.
        for (partition, range) in unfinished.clone() {
            if consumer.position(topic, partition).await >= Some(range.end as i64) {
                consumer.pause(topic, &[partition]).await;
                unfinished.remove(&partition);
            }
        }
    }
    Ok(true)
}
