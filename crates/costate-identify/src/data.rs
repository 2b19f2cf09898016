//! The part of a record that a model is fitted to.

use std::ops::Range;

use crate::Record;
use crate::summary::Summary;

/// The rows to refine on.
#[derive(Clone, Copy)]
pub(crate) struct Data<'a> {
    pub record: &'a Record,
    pub summary: &'a Summary,
    pub spans: &'a [Range<usize>],
}
