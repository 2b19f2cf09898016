//! Plant models learned from data.
