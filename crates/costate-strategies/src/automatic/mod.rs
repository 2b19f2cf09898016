//! The trainer that needs no tuning.
