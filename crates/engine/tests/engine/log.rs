//! What the debug log tells about a binding.

use std::cell::RefCell;
use std::io::{self, Write};

use serde_json::json;

use crate::memory_sink::Fault;
use crate::pipeline::{Pipeline, pass};
use crate::rig::pod;

thread_local! {
    /// The subscriber is the whole process's, so each test's lines are told apart by its thread.
    static LINES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct ThreadLog;

impl Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LINES.with_borrow_mut(|lines| lines.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_export_can_be_followed_in_the_log() {
    let format = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    format.with_max_level(tracing::Level::DEBUG).with_writer(|| ThreadLog).init();
    let mut pipeline = Pipeline::start(json!({})).await;
    LINES.take();
    pipeline.fail([Fault::Hang]);
    pipeline.rig.change(pod("a", "new"));
    pass(122.0).await;

    let log = String::from_utf8(LINES.take()).unwrap();
    let mut lines = log.lines();
    for expected in [
        r#"waiting state="batching" why="rows have changed" wait=1s"#,
        r#"sink call started step="changes" rows=1 deadline=120.003s"#,
        r#"sink call ended step="changes" rows=1 took=120.003s error="the sink did not answer"#,
        r#"waiting state="backing off" why="the sink failed" wait="#,
        r#"sink call started step="compare" rows=3"#,
        "exported written=1 deleted=0",
        r#"waiting state="idle""#,
    ] {
        let expected = format!("binding{{inventory=home/i sink=database/db}}: {expected}");
        assert!(lines.any(|line| line.contains(&expected)), "no {expected} in:\n{log}");
    }
}
