//! Works out which fields a path reads.

use super::{Piece, Step};
use crate::Fields;
use crate::fields::{Extent, MAX_DEPTH, MAX_PLACES};

/// The keys that lead to some nodes. Lists add no key.
type Place<'a> = Vec<&'a str>;

/// Adds what paths read to the fields.
pub(super) struct Reads<'f>(pub(super) &'f mut Fields);

impl Reads<'_> {
    pub(super) fn pieces<'a>(&mut self, pieces: &'a [Piece], from: &[Place<'a>]) {
        for piece in pieces {
            match piece {
                Piece::Text(_) => {}
                Piece::Path(steps) => drop(self.path(steps, from, Extent::Whole)),
                Piece::Range { over, body } => {
                    let items = self.path(over, from, Extent::Shape);
                    self.pieces(body, &items);
                }
            }
        }
    }

    pub(super) fn path<'a>(
        &mut self,
        steps: &'a [Step],
        from: &[Place<'a>],
        extent: Extent,
    ) -> Vec<Place<'a>> {
        let places = steps.iter().fold(from.to_vec(), |places, step| self.step(step, places));
        self.read(&places, extent);
        places
    }

    /// Gives the places after `step`, less those already read whole.
    fn step<'a>(&mut self, step: &'a Step, from: Vec<Place<'a>>) -> Vec<Place<'a>> {
        let child = |name: &'a str| -> Vec<Place<'a>> {
            from.iter().map(|place| [&place[..], &[name]].concat()).collect()
        };
        let mut places = match step {
            Step::Field(name) => child(name),
            Step::Quoted { whole, split } => {
                [child(whole), self.path(split, &from, Extent::Shape)].concat()
            }
            Step::Union(members) => {
                members.iter().flat_map(|m| self.step(m, from.clone())).collect()
            }
            Step::Index(_) | Step::Slice { .. } => from,
            Step::Filter { left, comparison } => {
                // Only scalars compare, and the shape includes those.
                self.path(left, &from, Extent::Shape);
                if let Some((_, right)) = comparison {
                    self.path(right, &from, Extent::Shape);
                }
                from
            }
            Step::Wildcard | Step::Descend => {
                self.read(&from, Extent::Whole);
                Vec::new()
            }
            Step::Literal(_) | Step::BareWord(_) => {
                self.read(&from, Extent::Shape);
                Vec::new()
            }
        };
        places.sort_unstable();
        places.dedup();
        if places.len() > MAX_PLACES || places.iter().any(|place| place.len() > MAX_DEPTH) {
            self.read(&places, Extent::Whole);
            places.clear();
        }
        places
    }

    fn read(&mut self, places: &[Place<'_>], extent: Extent) {
        for place in places {
            self.0.read(place, extent);
        }
    }
}
