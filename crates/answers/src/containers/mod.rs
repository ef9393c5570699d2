//! The questions about images, which read the preset `containers`.

mod bom;
mod matrix;
mod pattern;
mod since;
mod uses;
mod version;
mod workloads;

pub use self::bom::{Bom, bom};
pub use self::matrix::{By, Matrix, MatrixLine, VersionsRequest, versions};
pub use self::pattern::{ImagePattern, split_image};
pub use self::uses::{ImageUse, where_is};
pub use self::version::Match;
