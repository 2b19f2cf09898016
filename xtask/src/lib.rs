//! Runs the examples of `docs/composing.md` as tests. The tasks themselves are in `main.rs`.

#[cfg(doctest)]
#[doc = include_str!("../../docs/composing.md")]
struct Composing;
