//! Rows as documents in a MongoDB collection.
//!
//! A step is a few bulk writes and no transaction, so that a lone server works too.

mod connect;
mod error;
mod payload;
mod pool;
mod server;
mod settings;
mod statements;
mod store;
mod tls;
mod writes;

pub(crate) fn backend() -> Box<dyn crate::backend::Backend> {
    super::backend::of::<store::MongoStore>()
}
