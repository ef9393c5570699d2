//! A place among rows in export order, which changes to other rows do not move.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use kollect_engine::{ObjectId, Row};
use serde_json::json;

use crate::error::{Error, Result};

pub(crate) struct Cursor {
    /// The last row's `targetNamespace`, `targetName` and object.
    place: (String, String, ObjectId),
    /// How many rows with that place have been sent. A target and a cluster target can share one.
    sent: usize,
}

fn place(row: &Row) -> (&str, &str, &ObjectId) {
    (row.target_namespace(), row.target_name(), row.object())
}

impl Cursor {
    /// The token for what follows these rows.
    pub fn token(passed: &[Row]) -> Option<String> {
        let last = place(passed.last()?);
        let sent = passed.iter().rev().take_while(|row| place(row) == last).count();
        let (target_namespace, target, object) = last;
        let parts = json!([
            [target_namespace, target, object.namespace(), object.name(), object.uid()],
            sent
        ]);
        Some(URL_SAFE_NO_PAD.encode(parts.to_string()))
    }

    pub fn parse(token: &str) -> Result<Self> {
        let json = URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        let ([target_namespace, target, namespace, name, uid], sent): ([String; 5], usize) =
            serde_json::from_slice(&json)
                .map_err(|_| Error::bad_request("after takes the pagination.next of a page"))?;
        Ok(Self { place: (target_namespace, target, ObjectId::new(&namespace, &name, &uid)), sent })
    }

    /// The position of the first row that has not been sent.
    pub fn position(&self, rows: &[Row]) -> usize {
        let last = (&*self.place.0, &*self.place.1, &self.place.2);
        let first = rows.partition_point(|row| place(row) < last);
        first + rows[first..].iter().take(self.sent).take_while(|row| place(row) == last).count()
    }
}
