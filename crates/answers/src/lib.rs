//! Questions about stored and freshly collected rows: where images run, what changed, SQL, the
//! difference between two sides, and what an answer covers. [`store`] is what they read.

mod answered;
pub mod ask;
mod changes;
pub mod containers;
mod coverage;
pub mod diff;
pub mod query;
mod question;
mod source;
mod status;
pub mod store;
pub mod stores;
mod time;

pub use answered::Answered;
pub use changes::{ObjectChange, changes};
pub use coverage::{AnswerCoverage, CoverageSpan, causes, coverage_spans, source_json};
pub use question::{DatabaseOptions, ObjectName, Question};
pub use status::status;
pub use time::{parse as parse_time, parse_duration};
