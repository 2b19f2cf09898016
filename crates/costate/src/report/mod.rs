//! Reports as self-contained HTML pages.

pub mod chart;
pub mod page;
