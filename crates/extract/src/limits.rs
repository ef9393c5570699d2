//! Every limit, and the budget that enforces those of one evaluation.

use crate::{CompileError, EvalError};

const MIB: usize = 1 << 20;

/// Bytes in one path or expression.
const SOURCE_BYTES: usize = 16 * 1024;
/// Filters within filters, and ranges within ranges.
pub(crate) const JSONPATH_DEPTH: usize = 16;
/// Levels in a CEL expression's tree.
pub(crate) const CEL_DEPTH: u16 = 250;
/// Levels of lists and maps that CEL builds, besides those of the object.
pub(crate) const BUILT_DEPTH: usize = 64;
/// Steps for one path or expression on one object.
pub(crate) const STEPS: usize = 1_000_000;
/// Steps for all prune rules on one object: a predicate runs once per map entry.
pub(crate) const PRUNE_STEPS: usize = 5_000_000;
/// Bytes that one evaluation may allocate, whether or not it frees them again.
pub(crate) const MEMORY_BYTES: usize = 64 * MIB;
/// Bytes of JSON in one object's attributes.
pub(crate) const OUTPUT_BYTES: usize = 16 * MIB;
/// Levels in one attribute's value. With the row and envelope around it, this stays below the 128
/// that JSON readers take, so that what was exported can be read back.
const OUTPUT_DEPTH: usize = 100;
/// Bytes in a decompressed Helm release.
pub(crate) const RELEASE_BYTES: usize = 32 * MIB;
/// Keys and values in the fields that are read of one object or Helm release. Each takes some 64
/// bytes of memory, however short its JSON is.
pub(crate) const DECODED_VALUES: usize = 1_000_000;
/// How many values a map counts as besides its entries, since the first allocates room for eleven.
pub(crate) const VALUES_PER_MAP: usize = 8;

/// Reading this many bytes of text counts as one step.
const BYTES_PER_STEP: usize = 64;

/// What one evaluation may still spend. Charges depend only on the fields that the expression
/// reads, so decoding more of an object cannot push it over.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    steps: usize,
    bytes: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, steps: 0, bytes: 0 }
    }

    #[inline]
    pub(crate) fn step(&mut self, steps: usize) -> Result<(), EvalError> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.limit {
            return Err(EvalError::cost_limit(self.limit, "steps"));
        }
        Ok(())
    }

    /// Charges for reading text.
    pub(crate) fn scan(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.step(bytes / BYTES_PER_STEP)
    }

    /// Charges for memory. Call it before allocating.
    pub(crate) fn allocate(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MEMORY_BYTES {
            return Err(EvalError::cost_limit(MEMORY_BYTES / MIB, "MiB of memory"));
        }
        Ok(())
    }
}

/// Refuses a path or expression that is too long.
pub(crate) fn check_source(source: &str) -> Result<(), CompileError> {
    if source.len() > SOURCE_BYTES {
        return Err(CompileError::new(format!(
            "{} bytes is over the limit of {SOURCE_BYTES}; split the expression into several",
            source.len()
        )));
    }
    Ok(())
}

/// How many levels of lists and maps JSON text has. The text need not be valid.
pub fn json_depth(json: &[u8]) -> usize {
    let (mut deepest, mut depth, mut in_string, mut escaped) = (0, 0_usize, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Refuses an attribute's value that is nested too deeply.
pub(crate) fn check_depth(json: &[u8]) -> Result<(), EvalError> {
    if json.len() > 2 * OUTPUT_DEPTH && json_depth(json) > OUTPUT_DEPTH {
        return Err(EvalError::new(format!(
            "the value is nested more than {OUTPUT_DEPTH} levels deep; extract a part of it"
        )));
    }
    Ok(())
}

/// Refuses output that has grown past the limit.
pub(crate) fn check_output(bytes: usize) -> Result<(), EvalError> {
    if bytes > OUTPUT_BYTES {
        return Err(EvalError::cost_limit(OUTPUT_BYTES / MIB, "MiB of output"));
    }
    Ok(())
}
